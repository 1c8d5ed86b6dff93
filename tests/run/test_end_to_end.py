"""An unmodified interpreter works under shstk-run, is smashed, and leaves a core that reads true.

Each script survives errors, which is a long jump in bash and Perl, starts other programs, and then
loads the plugin from within a few calls.
"""

import hashlib
import signal

import pytest

from support.tools import BUILD, compile_program
from support.traces import functions, trace

WORDS = "".join(sorted(str(number * number) for number in range(100)))
DIGEST = hashlib.sha256(WORDS.encode()).hexdigest()

BASH = """
    square() { ((squares[$1] = $1 * $1)); return 0; }
    load() { if (($1)); then load $(($1 - 1)); else enable -f ./plugin.so plugin; fi; }
    for n in {0..99}; do eval 'echo $((n / 0))' 2>/dev/null; square $n; done
    printf '%s\\n' "${squares[@]}" | sort | tr -d '\\n' | sha256sum
    load 3
"""
PERL = """
    require DynaLoader;
    my @squares = map { my $n = $_; eval { die [$n * $n] }; $@->[0] } 0 .. 99;
    open my $digest, "|-", "sha256sum" or die;
    print $digest sort @squares;
    close $digest;
    my @never = sort { DynaLoader::dl_load_file("./plugin.so", 0) } 1, 2;
"""
PYTHON = """if True:
    import ctypes, subprocess, threading
    squares = []
    def work():
        squares.extend(str(n * n) for n in range(100))
    worker = threading.Thread(target=work)
    worker.start()
    worker.join()
    try:
        ctypes.CDLL("./absent.so")
    except OSError:
        subprocess.run("sha256sum", input="".join(sorted(squares)).encode())
    sorted(["./plugin.so"], key=ctypes.CDLL)
"""
SCRIPTS = {"bash": BASH, "perl": PERL, "python3": PYTHON}


@pytest.mark.essential
@pytest.mark.slow  # under Bochs
@pytest.mark.parametrize("interpreter", SCRIPTS)
def test_work_and_then_a_smash(machine, tmp_path, interpreter):
    flags = ["-shared", "-fPIC", "-fno-stack-protector"]
    compile_program("run/smashing_plugin.c", tmp_path / "plugin.so", *flags)
    (tmp_path / "script").write_text(SCRIPTS[interpreter])
    result = machine.run(f"SHSTK_SYMBOLIZER= {BUILD}/shstk-run {interpreter} script", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (128 + signal.SIGSEGV, f"{DIGEST}  -\n")
    assert "was overwritten with" in result.stderr

    (thread,) = trace("--check", tmp_path / "core", status=3)["threads"]
    assert thread["complete"] and thread["shadow_stack"]["kind"] == "hardware"
    truth = [int(word, 16) for word in (tmp_path / "truth").read_text().split()]
    # Where locals lie above their own frame's return address, it is the caller that cannot return.
    outer = thread["frames"][functions(thread["frames"]).index("start_plugin") + 1 :]
    called = [frame for frame in outer if not frame["inlined"]]
    assert [int(frame["pc"], 16) for frame in called] == truth
    assert functions(thread["frames"][: -len(outer)]) in (
        ["copy_name", "start_plugin"],
        ["start_plugin"],
    )
