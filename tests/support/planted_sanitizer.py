"""What AddressSanitizer says of a planted bug: the buffer, and the calls that led to the write."""

import re
from pathlib import Path

from support import planted
from support.tools import need

# Without optimization, nothing is inlined, so the report names the function that declares a buffer.
FLAGS = ["-g", "-O0", "-w", "-fsanitize=address", "-fno-builtin", *planted.NO_HARDENING]
# The sanitizer checks fread and its like once they have written. With the locals on its own stack
# for use after return, the real stack can still be unwound then.
OPTIONS = "detect_leaks=0:detect_stack_use_after_return=1:log_path=report:stack_trace_format="
OPTIONS += '"frame %f %s:%l"'


def parse(report):
    """`write` runs from the innermost function out to the one that declares the buffer."""
    assert "stack-buffer-overflow" in report, report
    assert "\nWRITE of size" in report, report
    stack, _, place = report.partition("is located in stack of thread")
    owner = re.search(r"^frame (\S+)", place, re.M)[1]
    # The report may call a long write an underflow of the next variable, so its offset decides.
    offset = int(re.search(r"at offset (\d+)", place)[1])
    starts = re.findall(r"^ +\[(\d+), \d+\) '(\w+)'", place, re.M)
    variable = [name for start, name in starts if int(start) <= offset][-1]
    frames = [
        {"function": function, "file": Path(file).name, "line": int(line)}
        for function, file, line in re.findall(r"^frame (\S+) (\S+):([1-9]\d*)$", stack, re.M)
        if "libsanitizer" not in file
    ]
    del frames[[frame["function"] for frame in frames].index(owner) + 1 :]
    callees = re.findall(r"^frame __interceptor_(\w+)", stack, re.M)
    return {
        "variable": variable,
        "function": owner,
        "callee": (callees or [None])[-1],
        "write": frames,
    }


def truths(program, files, folder):
    """Builds the planted `files` in `folder`, and gives each bug's truth by its name."""
    command = [need("gcc"), *FLAGS]
    objects = planted.compile_with(command, program, files, folder)
    planted.link_with(command, program, objects, folder)
    found = {}
    for bug in planted.ALL[program].bugs:
        planted.run_bug(program, bug, folder, f"export ASAN_OPTIONS='{OPTIONS}';")
        reports = list(folder.glob("report.*"))
        assert len(reports) == 1, f"{bug.name} gave {len(reports)} reports"
        report = reports[0].rename(folder / f"{bug.name}.report")
        found[bug.name] = parse(report.read_text(errors="replace"))
        assert found[bug.name]["variable"] == bug.variable, (bug.name, found[bug.name])
    return found
