"""One thread that costs too much does not spoil the traces of the others."""

from support.cores import Core, Segment, thread_notes
from support.tools import ARCH
from support.traces import trace

STACK, SHADOW, MIB = 0x2000_0000, 0x4000_0000, 1 << 20


def with_threads_before(crash, count, depth, path):
    """Adds threads whose shadow entries are nowhere on their ordinary stack."""
    core = Core.read(crash.core)
    entries = core.word(core.shadow_pointer).to_bytes(8, "little") * depth
    size = len(entries) + -len(entries) % MIB
    core.segments += [
        Segment(STACK, 4 * MIB, hole=4 * MIB - 8, data=bytes(8)),
        Segment(SHADOW, size, hole=size - len(entries), data=entries),
    ]
    pointer = SHADOW + size - len(entries)
    added = (thread_notes(90_000 + n, STACK, STACK, pointer) for n in range(count))
    core.notes[:0] = [note for notes in added for note in notes]
    return core.write(path)


def findings(thread):
    return thread["frames"], thread["complete"], thread["check"]


def test_searches_that_reach_the_limit_on_effort(crashes, tmp_path):
    crash = crashes("generated_code" if ARCH == "x86_64" else "wrong_rules")
    (alone,) = trace(crash.core)["threads"]
    assert alone["check"]["verdict"] == "intact"
    core = with_threads_before(crash, 3, 100, tmp_path / "core")
    report = trace(core)
    *costly, last = report["threads"]
    assert findings(last) == findings(alone)
    for thread in costly:
        assert thread["check"]["verdict"] == "unknown"
        (warning,) = (each for each in report["warnings"] if f"thread {thread['tid']} " in each)
        assert "limit on effort" in warning
        assert "-t" in warning
    chosen = trace("-t", str(alone["tid"]), core)
    assert (findings(chosen["threads"][0]), chosen["warnings"]) == (findings(alone), [])
