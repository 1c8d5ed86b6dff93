"""Running a program under heaptrack, and reading the stacks that it has recorded."""

import os
import re

from support.tools import need, run


def record(command, name, preload=""):
    """Returns the recording."""
    environment = {**os.environ, "LD_PRELOAD": str(preload)}
    run(need("heaptrack"), "-o", name, *command, env=environment, timeout=600)
    (path,) = name.parent.glob(f"{name.name}.*")
    return path


def stacks(recording):
    """Each stack of function names, with the number of its allocations."""
    folded = recording.with_name("folded")
    options = ["--flamegraph-cost-type=allocations", f"--print-flamegraph={folded}"]
    run(need("heaptrack_print"), *options, recording, timeout=600)
    # An address with no name differs from run to run.
    return sorted(re.sub(r"0x\w+", "??", folded.read_text()).splitlines())
