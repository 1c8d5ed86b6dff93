"""Live processes that print "ready", and run until their input ends."""

import contextlib
import os
import subprocess
from pathlib import Path

IN_GUEST = """
    start() {
      rm -f in out; mkfifo in out
      "$@" <in >out &
      pid=$!; exec 3>in 4<out; read -r line <&4
    }
    finish() { exec 3>&-; wait $pid; echo "ended $?"; exec 4<&-; }
"""


@contextlib.contextmanager
def running(*command):
    """On leaving, the process must still be able to end by itself. Its last line is kept."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            yield child
            child.last_words = child.communicate(timeout=60)[0]
            assert child.returncode == 0
        finally:
            child.kill()


def status_of(pid, field):
    text = Path(f"/proc/{pid}/status").read_text()
    return f"\n{text}".partition(f"\n{field}:")[2].split()[0]


def wait_for_state(pid, state):
    while status_of(pid, "State") != state:
        os.sched_yield()
