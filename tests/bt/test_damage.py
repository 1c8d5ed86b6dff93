"""Overwritten stacks: the true chain, each wrong slot, and the suspect."""

import re
import shutil

import pytest

from support.cores import SI_KERNEL, Core
from support.crashes import (
    HARDWARE,
    SOFTWARE,
    WITH_FRAME_POINTERS,
    Crash,
    has_slots_below_locals,
    marked_lines,
    with_essentials,
)
from support.tools import ARCH
from support.traces import assert_chain, functions, text, trace

EVERY = HARDWARE + SOFTWARE
LINE = "crash_here overflow_outwards"

# The chain below main, the functions whose return addresses are lost, and the suspect.
SCENARIOS = {
    "text_overflow": ("read_name? text_overflow", "read_name", "name"),
    "zero_overflow": (
        "clear_table? reset_tables zero_overflow",
        "clear_table reset_tables zero_overflow",
        "table",
    ),
    "counter_overflow": ("crash_here number_rows counter_overflow", "number_rows", "rows"),
    "binary_overflow": (
        "crash_here read_packet binary_overflow",
        "read_packet binary_overflow",
        "packet",
    ),
    "lower_overflow": ("crash_here two_buffers lower_overflow", "two_buffers", "as printed"),
    "upper_overflow": ("crash_here two_buffers upper_overflow", "two_buffers", "as printed"),
    "beside_a_full_buffer": (
        "crash_here two_buffers beside_a_full_buffer",
        "two_buffers",
        "as printed",
    ),
    "realigned_overflow": (
        "crash_here realigned_owner realigned_overflow",
        "realigned_owner",
        "vector",
    ),
    "noise_overflow": ("crash_here read_cipher noise_overflow", "read_cipher", "block"),
    "inlined_overflow": (
        "crash_here inlined_owner holds_inlined inlined_overflow",
        "holds_inlined inlined_overflow",
        "scratch",
    ),
    "exploit": ("take_exploit? exploit", "take_exploit", "field"),
    "overflow_through_alloca": (
        f"{LINE} variable_frame overflow_through_alloca",
        "overflow_outwards variable_frame",
        "line",
    ),
    "overflow_in_recursion": (
        f"{LINE} descend@descend_last {'descend ' * 9} overflow_in_recursion",
        f"overflow_outwards {'descend ' * 4}",
        "line",
    ),
    "handler_after_overflow": (
        "crash_here last_words read_name? handler_after_overflow",
        "read_name",
        "name",
    ),
    "overflow_through_realigned": (
        f"{LINE} realigned_bystander above_realigned overflow_through_realigned",
        "overflow_outwards realigned_bystander above_realigned",
        "line",
    ),
    "realigned_return": ("realigned_returner? realigned_return", "realigned_returner", "lanes"),
    "structure_overflow": ("crash_here tokenize structure_overflow", "tokenize", "tokens"),
    "variable_array_overflow": (
        "crash_here fill_variable_array variable_array_overflow",
        "fill_variable_array",
        "sized",
    ),
    "alloca_overflow": ("crash_here fill_allocated alloca_overflow", "fill_allocated", None),
    "overflow_after_jump": ("land_and_overflow? overflow_after_jump", "land_and_overflow", "reply"),
    "overflow_over_jump": (
        "crash_here overflow_to_landing go_deeper land_and_call overflow_over_jump",
        "overflow_to_landing go_deeper land_and_call overflow_over_jump",
        "query",
    ),
    "one_byte": ("flip_bit? one_byte", "flip_bit", None),
    "valid_address": ("crash_here swap_caller valid_address", "swap_caller", None),
    "own_chain": ("return_to_grandparent? parent own_chain", "return_to_grandparent", None),
}

# Their damage starts beneath the frame's own slot, or is aimed at it.
REACH_ANY_SLOT = "variable_array_overflow alloca_overflow one_byte valid_address own_chain"
# In these a slot may follow a buffer at once, with no frame pointer between. One word of noise or
# of a structure then proves nothing.
SLOT_ALONE = ["gcc-O2", "clang-lld", "soft-signed"] if ARCH == "aarch64" else []
NEED_TWO_WORDS = "binary_overflow noise_overflow structure_overflow exploit handler_after_overflow"
# The builds in which an overflow reaches its own function's slot. One of them is optimized.
SLOT_ABOVE = [build for build in EVERY if not has_slots_below_locals(build)]
OPTIMIZED, OPTIMIZED_SOFT = (
    ("clang-lld", "soft-clang") if ARCH == "aarch64" else ("gcc-O2", "soft-O2")
)


def expected(scenario, build):
    """A row of SCENARIOS for the build's layout of frames, with the suspects that will do."""
    chain, lost, variable = SCENARIOS[scenario]
    chain, lost, variables = chain.split(), lost.split(), {variable}
    if has_slots_below_locals(build) and scenario not in REACH_ANY_SLOT.split():
        owner = lost[0]
        lost = lost[1:] or [chain[-1]]
        # Unless its canary stops it, or a hidden jump, the owner returns before the crash.
        stopped = build == "gcc-hardened" or (
            scenario == "overflow_after_jump" and build in HARDWARE
        )
        if f"{owner}?" in chain and not stopped:
            at = chain.index(f"{owner}?")
            chain[at : at + 2] = [f"{chain[at + 1]}?"]
        # A realigned buffer is found by a register, which its callee need not have kept.
        if scenario in ("realigned_overflow", "realigned_return"):
            variables.add(None)
    if build in SLOT_ALONE and scenario in NEED_TWO_WORDS.split():
        variables.add(None)
    return " ".join(chain), lost, variables


def checked(crash, thread=0):
    """A damaged thread, each of whose listed slots holds what the report says."""
    found = trace("--check", crash.core, status=3)["threads"][thread]
    assert found["check"]["verdict"] == "damaged"
    core = Core.read(crash.core)
    for slot in found["check"]["damage"]:
        assert core.word(int(slot["slot"], 16)) == int(slot["found"], 16)
        assert slot["found"] != slot["expected"]
    return found


def damaged_functions(thread, kind):
    slots = [slot for slot in thread["check"]["damage"] if slot["kind"] == kind]
    return functions(thread["frames"][slot["frame"]] for slot in slots)


def suspect(thread):
    return (thread["check"]["suspect"] or {}).get("variable")


@pytest.mark.parametrize("build", with_essentials(EVERY))
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_chain_slots_and_suspect(crashes, scenario, build):
    chain, lost, variables = expected(scenario, build)
    crash = crashes(scenario, build)
    thread = checked(crash)
    assert thread["complete"]
    assert thread["shadow_stack"]["kind"] == ("software" if build in SOFTWARE else "hardware")
    assert_chain(thread["frames"], f"{chain} main")
    assert damaged_functions(thread, "return-address") == lost
    assert suspect(thread) in ({crash.output} if "as printed" in variables else variables)


def suspects(thread):
    check = thread["check"]
    return [each["variable"] for each in [check["suspect"], *check["other_suspects"]] if each]


@pytest.mark.parametrize("build", EVERY)
@pytest.mark.parametrize(
    "scenario",
    [
        *("full_neighbour", "reused_neighbour", "split_text"),
        "upper_overflow",
        *("plain_structure_overflow", "overflow_before_tail_call"),
    ],
)
def test_the_guilty_variable_is_among_the_suspects(crashes, scenario, build):
    crash = crashes(scenario, build)
    found = suspects(checked(crash))
    may_lack = scenario == "split_text" or (
        scenario == "overflow_before_tail_call" and has_slots_below_locals(build)
    )
    assert crash.output in found or (may_lack and not found)


@pytest.mark.parametrize("build", EVERY)
@pytest.mark.parametrize("scenario", ["short_neighbour", "structure_overflow"])
def test_a_buffer_is_named_alone_where_nothing_else_fits(crashes, scenario, build):
    crash = crashes(scenario, build)
    may_lack = build in SLOT_ALONE and scenario in NEED_TWO_WORDS.split()
    assert suspects(checked(crash)) in ([crash.output], *[[]] * may_lack)


def test_the_text_lists_every_suspect(crashes):
    shown = text(crashes("full_neighbour").core)
    assert "The evidence fits 2 variables." in shown
    assert sorted(re.findall(r"^(?:Suspect|Or else): (\w+) ", shown, re.M)) == ["from", "to"]


def test_a_variable_length_array_has_no_size(crashes):
    crash = crashes("variable_array_overflow")
    found = checked(crash)["check"]["suspect"]
    assert (found["type"], found["address"], found["size"]) == ("char[]", None, None)
    assert "sized (char[], of variable length)" in text(crash.core)


@pytest.mark.parametrize("build", EVERY)
def test_ended_calls_are_known_with_no_slot_intact(crashes, build):
    frames = checked(crashes("nothing_left_after_jump", build))["frames"]
    chain = "crash_here overflow_to_the_top go_deeper land_and_call nothing_left_after_jump main"
    assert_chain(frames, chain)


@pytest.mark.parametrize("build", [build for build in SLOT_ABOVE if build != "gcc-hardened"])
def test_ended_calls_are_not_where_a_return_should_have_gone(crashes, build):
    refused = checked(crashes("overflow_after_jump", build))["refused_return"]
    assert refused["cause"] == "overwritten"
    assert refused["expected"]["function"] == "overflow_after_jump"


@pytest.mark.only("x86_64")
def test_a_general_protection_fault_at_a_return(crashes, tmp_path):
    """A real processor may raise this for a target that is not canonical. The emulator does not."""
    crash = crashes("overflow_after_jump")
    core = Core.read(crash.core)
    core.signal_code = SI_KERNEL
    report = trace(core.write(tmp_path / "refused"))
    assert report["signal"]["code"] == "SI_KERNEL"
    assert report["threads"] == trace(crash.core)["threads"]

    core = Core.read(crashes("text_overflow").core)
    core.signal_code = SI_KERNEL
    core.set_word(core.register("rsp"), core.word(core.shadow_pointer))
    assert trace(core.write(tmp_path / "sound"))["threads"][0]["refused_return"] is None

    core = Core.read(crashes("counter_overflow").core)
    core.signal_code = SI_KERNEL
    core.set_word(core.register("rsp"), 1 << 62)
    assert trace(core.write(tmp_path / "elsewhere"))["threads"][0]["refused_return"] is None


@pytest.mark.parametrize("build", EVERY)
def test_damage_in_a_thread_that_did_not_crash(crashes, build):
    crash = crashes("other_thread", build)
    first = trace(crash.core)["threads"][0]
    assert first["crashed"]
    assert first["check"]["verdict"] == "intact"
    second = checked(crash, 1)
    assert not second["crashed"]
    assert_chain(second["frames"], "await_message receiver")
    assert suspect(second) == "message"


@pytest.mark.parametrize("build", SLOT_ABOVE)
def test_an_overwritten_signal_context_is_a_gap(crashes, build):
    thread = checked(crashes("overflow_in_handler", build))
    # The interrupted leaf has no software entry, so only the context led to its caller.
    outer = ["overflow_in_handler", "main"][build in SOFTWARE :]
    assert_chain(thread["frames"], f"crash_here smashing_handler {' '.join(outer)}")
    assert functions(f for f in thread["frames"] if f["gap_before"]) == outer[:1]
    assert suspect(thread) == "note"


@pytest.mark.parametrize("build", WITH_FRAME_POINTERS)
def test_only_a_saved_frame_pointer(crashes, build):
    thread = checked(crashes("saved_rbp", build))
    assert_chain(thread["frames"], "crash_here spoil_saved_rbp saved_rbp main")
    assert damaged_functions(thread, "frame-pointer") == [
        "saved_rbp" if has_slots_below_locals(build) else "spoil_saved_rbp"
    ]
    assert damaged_functions(thread, "return-address") == []
    assert suspect(thread) == "key"


@pytest.mark.parametrize("build", [b for b in WITH_FRAME_POINTERS if b in HARDWARE])
def test_a_frame_pointer_that_was_popped_already(crashes, build):
    thread = checked(crashes("popped_rbp", build))
    assert [slot["text"] for slot in thread["check"]["damage"]] == ["KKKKKKKK"]


@pytest.mark.parametrize("build", WITH_FRAME_POINTERS)
def test_a_return_from_the_wrong_place(crashes, build):
    thread = checked(crashes("wrong_stack_pointer", build))
    assert_chain(thread["frames"], "leave_by_wrong_rbp? wrong_stack_pointer main")
    assert thread["refused_return"]["cause"] == "stack-pointer"
    assert len(thread["check"]["damage"]) == 1


def test_only_the_canary(crashes):
    thread = checked(crashes("canary_only", "gcc-hardened"))
    assert_chain(thread["frames"], "spoil_canary? canary_only main")
    assert damaged_functions(thread, "canary") == ["spoil_canary"]
    assert thread["check"]["suspect"]["variable"] == "digits"
    # A byte of the random canary may happen to equal the one that was written over it.
    (damage,) = thread["check"]["damage"]
    changed = ((int(damage["expected"], 16) ^ int(damage["found"], 16)).bit_length() + 7) // 8
    assert thread["check"]["suspect"]["overrun"] == changed <= 4


def test_the_suspect_is_described(crashes):
    check = checked(crashes("text_overflow"))["check"]
    found = check["suspect"]
    assert (found["function"], found["type"], found["size"]) == ("read_name", "char[24]", 24)
    assert found["line"] == marked_lines()["name"][1]
    past_end = int(check["damage"][-1]["slot"], 16) + 8 - int(found["address"], 16) - 24
    assert past_end - 2 <= found["overrun"] <= past_end  # the terminator changed no byte


def test_no_suspect_without_debug_information(crashes, tmp_path):
    crash = crashes("text_overflow")
    stripped = crash.stripped(tmp_path)
    check = trace("-e", stripped, crash.core)["threads"][0]["check"]
    assert (check["verdict"], check["suspect"]) == ("damaged", None)


@pytest.mark.parametrize("build", [OPTIMIZED, OPTIMIZED_SOFT])
def test_a_refused_return_is_explained(crashes, build):
    crash = crashes("exploit", build)
    refused = trace(crash.core)["threads"][0]["refused_return"]
    assert refused["cause"] == "overwritten"
    assert functions([refused["expected"], refused["found"]]) == ["exploit", "crash_here"]
    lines = text(crash.core).splitlines()
    assert any("stopped take_exploit as it was returning" in line for line in lines)
    assert any("should have gone to" in line and "in exploit at" in line for line in lines)
    assert any("tried to go to" in line and "in crash_here at" in line for line in lines)


def test_a_wrong_return_that_the_exit_hook_let_through(crashes, machine, tmp_path):
    shutil.copy(crashes("zero_overflow", OPTIMIZED_SOFT).program, tmp_path)
    machine.run("ulimit -s 256; SHSTK_SOFT_CHECK=0 ./crash zero_overflow", cwd=tmp_path)
    thread = checked(Crash(tmp_path / "crash", tmp_path / "core"))
    assert thread["frames"][0]["pc"] == "0x0"
    assert thread["frames"][1]["gap_before"]
    assert_chain(thread["frames"], "reset_tables zero_overflow main")
