"""make bench: runs the named benchmarks, or all, one at a time, and prints one Markdown page."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from vm.machine import has_shadow_stack


def describe_machine():
    information = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", information)[1]
    place = "a virtual machine" if "hypervisor" in information.split() else "bare metal"
    stack = "with" if has_shadow_stack() else "without"
    return (
        f"{model}, {os.cpu_count()} CPUs, {place}, {stack} a hardware shadow stack; "
        f"glibc {platform.libc_ver()[1]}; load average {os.getloadavg()[0]:.1f}."
    )


def main(names):
    scripts = sorted(Path(__file__).parent.glob("bench_*.py"))
    known = {script.stem.removeprefix("bench_"): script for script in scripts}
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"bench: there is no {', '.join(unknown)}; choose from {' '.join(known)}")
    print(f"# Benchmarks\n\n{describe_machine()}")
    failed = []
    for name in names or known:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, known[name]], check=False).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"bench: failed: {' '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
