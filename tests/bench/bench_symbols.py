#!/usr/bin/python3
"""Names 10,000 addresses in a large library, beside other symbolizers.

Takes libraries as arguments. The default is two of Debian's: the optimized libpython, whose
separate and compressed debug file is in python3.X-dbg, and the debugging build in
libpython3.X-dbg.
"""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.agreement import LLVM, Symbols, as_input, compare, sample_addresses
from support.stopwatch import Contender, race
from support.symbols import SYMBOLIZE
from support.tools import need

ADDRESSES = 10_000


def default_libraries():
    debugging = sorted(Path("/usr/lib/x86_64-linux-gnu").glob("libpython3*d.so.1.0"))
    if not debugging:
        sys.exit("needs libpython3-dbg, or a library as an argument")
    return [Path(str(debugging[-1]).replace("d.so", ".so")), debugging[-1]]


def measure(library, directory):
    addresses = sample_addresses(library, ADDRESSES)
    _, unexplained = compare(library, addresses)
    assert not unexplained, f"llvm-symbolizer disagrees: {unexplained[0]}"
    ours = Contender("shstk-symbolize", [SYMBOLIZE, "-e", library, "--json"])
    llvm = Contender(LLVM, [need(LLVM), "-e", library])
    gnu = Contender("addr2line", [need("addr2line"), "-fiC", "-e", library], rounds=3)
    # It exits with 1 if it could not name the last address.
    elfutils = Contender(
        "eu-addr2line", [need("eu-addr2line"), "-fiC", "-e", library], (0, 1), rounds=1
    )
    contenders = [ours, llvm, gnu, elfutils]
    race(contenders, directory, as_input(addresses))
    for contender in contenders:
        assert contender.output.count("\n") >= len(addresses), f"{contender.name} stopped short"
        print(f"| {library.name} | {contender.name} | {contender.row(ours)} |")


def main():
    os.environ["DEBUGINFOD_URLS"] = ""
    libraries = [Path(argument) for argument in sys.argv[1:]] or default_libraries()
    for library in libraries:
        if not Symbols(library).starts:
            sys.exit(
                f"{library} is stripped, and /usr/lib/debug has no debug file of its build; "
                "for libpython, install python3-dbg of the same version"
            )
    print(
        f"{ADDRESSES:,} random addresses; whole process, best run; frames checked against LLVM's.\n"
    )
    print("| Library | Tool | ms | Times ours | Peak MiB |")
    print("|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for library in libraries:
            measure(library, Path(directory))


if __name__ == "__main__":
    main()
