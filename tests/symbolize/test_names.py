"""Functions, lines and inlined calls, whatever built the program."""

import re

import pytest

from support.symbols import (
    SOURCES,
    SYMBOLIZE,
    ask,
    build,
    chain,
    inlined_chain,
    run_probed,
    symbol_address,
)
from support.tools import ARCH, compile_program, line_of, need, run
from support.traces import text, trace

GC = "-ffunction-sections -Wl,--gc-sections"
CALL, LANDING_PADS = {
    "x86_64": ("call +", "-fcf-protection -Wl,-z,ibtplt"),
    "aarch64": (r"\tbl\t", "-mbranch-protection=standard -Wl,-z,pac-plt"),
}[ARCH]
BUILDS = [
    "gcc -O0",
    "gcc -O3",
    "gcc -gdwarf-2",
    "gcc -gdwarf-4",
    "gcc -gdwarf64",
    "gcc -g1",
    "gcc -flto",
    "gcc -no-pie",
    "gcc -static",
    f"gcc {GC}",
    f"gcc -gdwarf-4 {GC} -fuse-ld=gold",
    "clang",
    "clang -gdwarf-4",
    "clang -gline-tables-only",
    "clang -flto=thin -fuse-ld=lld",
    f"clang {GC} -fuse-ld=lld",
]


@pytest.mark.parametrize("command", BUILDS)
def test_c(command, tmp_path):
    compiler, *flags = command.replace("-g1", "-g0 -g1").split()
    program = build("calls.c", tmp_path / "calls", *flags, compiler=compiler)
    assert chain(program.path, program.call("inlined")) == inlined_chain()
    for label, function, marker in [
        ("cold", "has_cold_part", "cold"),
        ("clone", "specialized", "specialized"),
        ("main", "main", "main"),
    ]:
        line = line_of(SOURCES / "calls.c", marker)
        file = str(SOURCES / "calls.c")
        frames = [{"function": function, "file": file, "line": line}]
        assert ask(program.path, [program.call(label)]) == ([frames], "")


def test_units_from_both_compilers_in_one_program(tmp_path):
    run(need("clang"), "-g", "-O2", "-c", SOURCES / "calls.c", cwd=tmp_path)
    run("gcc", "-g", "-D_GNU_SOURCE", SOURCES / "probe.c", "calls.o", cwd=tmp_path)
    program = run_probed(tmp_path / "a.out")
    assert chain(program.path, program.call("inlined")) == inlined_chain()
    assert chain(program.path, symbol_address(program.path, "probe"))[0][1] is not None


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_discarded_function_names_nothing(compiler, tmp_path):
    program = build("calls.c", tmp_path / "calls", *GC.split(), compiler=compiler)
    assert "never_called" not in run("nm", program.path).stdout
    answers, _ = ask(program.path, range(0x4000))
    frames = [frame for answer in answers for frame in answer]
    assert "never_called" not in {frame["function"] for frame in frames}
    assert {frame["line"] for frame in frames if frame["function"] == "_start"} == {None}
    assert {answer[0]["file"] for answer in answers[: symbol_address(program.path, "_init")]} == {
        None
    }


@pytest.mark.parametrize("linker", ["gold", "lld"])
@pytest.mark.parametrize("command", ["gcc -fno-ipa-icf", "clang"])
def test_folded_functions_give_a_name_and_its_own_line(command, linker, tmp_path):
    compiler, *flags = command.split()
    flags += ["-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"]
    program = build("folded.c", tmp_path / "folded", *flags, compiler=compiler)
    assert program.call("first") == program.call("second")
    ((name, line),) = chain(program.path, program.call("first"))
    assert line == line_of(SOURCES / "folded.c", name)
    assert_both_are_named(program)


def assert_both_are_named(program):
    ([frame],), _ = ask(program.path, [program.call("first")])
    assert {frame["function"], frame["folded_with"]} == {"first", "second"}
    shown = run(SYMBOLIZE, "-e", program.path, hex(program.call("first"))).stdout
    assert f" [or {frame['folded_with']}, which has the same code]" in shown


@pytest.mark.native
def test_folded_functions_without_dwarf_and_in_a_core(dump, tmp_path):
    flags = ["-g0", "-fno-ipa-icf", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all"]
    assert_both_are_named(build("folded.c", tmp_path / "folded", *flags))
    crashing = ["-O2", *flags, tmp_path / "fault.c"]
    crashing[-1].write_text("int sink; void probe(void) { *(volatile int *)8 = 0; }")
    core = dump(compile_program(SOURCES / "folded.c", tmp_path / "crashing", *crashing))
    frames = trace(core)["threads"][0]["frames"]
    assert {frames[1]["function"], frames[1]["folded_with"]} == {"first", "second"}
    assert sum("folded_with" in frame for frame in frames) == 1
    assert text(core, status=None).count(", which has the same code]") == 1


def test_aliases_are_not_taken_for_folded_functions(tmp_path):
    program = build("calls.c", tmp_path / "calls", "-static").path
    addresses = [symbol_address(program, name) for name in ("free", "raise", "malloc", "open")]
    assert [set(frame) for (frame,) in ask(program, addresses)[0]] == [
        {"function", "file", "line"}
    ] * 4


CXX_CHAINS = {
    "method": [
        (r"shop::Basket::weigh\(int\) const", "method"),
        (r"shop::Basket::pay\(long\)", "pay"),
    ],
    "template": [(r"void shop::wrap<int>\(int\)", "template")],
    "hidden": [
        (r"shop::\(anonymous namespace\)::Till::ring(\(\))?", "ring"),
        (r"shop::\(anonymous namespace\)::open_till\(int\)", "open_till"),
    ],
    "inlined lambda": [
        (r"shop::visit\(int\)::[^:]+::operator\(\)(\(\) const)?", "inlined_lambda"),
        (r"shop::visit\(int\)", "visit"),
    ],
    "lambda": [(r"shop::visit\(int\)::[^:]+::operator\(\)\(int\) const", "lambda")],
    "local class": [(r"shop::visit\(int\)::Local::run\(int\)", "local")],
}


@pytest.mark.parametrize(
    "command",
    [
        "g++",
        "g++ -O0",
        "g++ -gdwarf-4 -fdebug-types-section",
        "g++ -fdebug-types-section",
        "g++ -flto",
        "g++ -gsplit-dwarf",
        "clang++",
        "clang++ -gdwarf-4",
    ],
)
def test_cxx(command, tmp_path):
    compiler, *flags = command.split()
    program = build("names.cc", tmp_path / "names", *flags, compiler=compiler)
    for label, expected in CXX_CHAINS.items():
        found = chain(program.path, program.call(label))
        assert [line for _, line in found] == [
            line_of(SOURCES / "names.cc", marker) for _, marker in expected
        ]
        for (name, _), (pattern, _) in zip(found, expected, strict=True):
            assert re.fullmatch(pattern, name)


def test_symbols_lose_the_compilers_suffixes(tmp_path):
    program = build("calls.c", tmp_path / "calls", "-g0")
    symbols = run("nm", program.path).stdout
    assert "has_cold_part.cold" in symbols or ARCH == "aarch64"  # where GCC makes none
    assert "specialized.constprop" in symbols
    assert chain(program.path, program.call("cold")) == [("has_cold_part", None)]
    assert chain(program.path, program.call("clone")) == [("specialized", None)]


def test_symbols_are_demangled(tmp_path):
    program = build("names.cc", tmp_path / "names", "-g0")
    assert chain(program.path, program.call("method")) == [("shop::Basket::pay(long)", None)]


def test_long_mangled_name(tmp_path):
    name = "f" * 3000
    (tmp_path / "long.cc").write_text(f"void {name}(int) {{}}\n")
    run(need("g++"), "-shared", "long.cc", cwd=tmp_path)
    address = symbol_address(tmp_path / "a.out", f"_Z3000{name}i")
    assert chain(tmp_path / "a.out", address) == [(f"{name}(int)", None)]


@pytest.fixture
def assembly(tmp_path):
    return build("symbols.c", tmp_path / "symbols", "-O0", "-rdynamic")


def test_assembly_does_not_borrow_a_line(assembly):
    assert chain(assembly.path, assembly.call("sized")) == [("sized", None)]
    assert chain(assembly.path, assembly.call("sizeless")) == [("sizeless", None)]


def test_public_alias_is_preferred(assembly):
    run("strip", "--strip-debug", assembly.path)
    assert chain(assembly.path, assembly.call("alias")) == [("public_name", None)]


@pytest.mark.parametrize(
    "how", [["--strip-all"], ["--strip-debug", "--discard-all"], ["--strip-debug", "-Nunlisted"]]
)
def test_stripped_function_does_not_borrow_a_name(assembly, how):
    run("strip", *how, assembly.path)
    assert chain(assembly.path, assembly.call("unlisted")) == [(None, None)]
    assert chain(assembly.path, assembly.call("before")) == [("before_assembly", None)]


def test_program_without_section_headers(assembly):
    contents = bytearray(assembly.path.read_bytes())
    contents[0x28:0x30] = bytes(8)  # e_shoff
    contents[0x3C:0x40] = bytes(4)  # e_shnum and e_shstrndx
    assembly.path.write_bytes(contents)
    assert chain(assembly.path, assembly.call("before")) == [("before_assembly", None)]


@pytest.mark.parametrize(
    "flags",
    ["", "-Wl,-z,now", LANDING_PADS, "-no-pie", "-fuse-ld=lld", "-fuse-ld=gold"],
)
def test_plt_stubs(flags, tmp_path):
    # It is not run, for glibc does not sign the slots that pac-plt's stubs authenticate.
    flags = ["-O2", *flags.split(), SOURCES / "probe.c"]
    program = compile_program(SOURCES / "calls.c", tmp_path / "calls", *flags)
    listing = run(need("objdump"), "-d", program).stdout
    stubs = dict(re.findall(rf"{CALL}(\w+) <(\w+@plt)>", listing))
    assert "printf@plt" in stubs.values()
    for address, name in stubs.items():
        assert chain(program, int(address, 16) + 5) == [(name, None)]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("kind", ["-pie", "-static"])
def test_plt_stubs_of_each_linker(linker, kind, tmp_path):
    need(f"ld.{linker}")
    program = build("stubs.c", tmp_path / "stubs", f"-fuse-ld={linker}", "-fno-builtin", kind)
    listing = run(need("objdump"), "-d", "--disassemble=main", program.path).stdout
    calls = [int(address, 16) for address in re.findall(rf"{CALL}(\w+) <", listing)]
    names = [chain(program.path, address + 5)[0][0] for address in calls]
    aliases = {"__strlen@plt": "strlen@plt"} if ARCH == "aarch64" else {}
    assert [aliases.get(name, name) for name in names] == ["strlen@plt", "own@plt"]


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_an_ifunc_and_its_resolver_keep_their_own_names(linker, tmp_path):
    """The resolver's name is the shorter and is exported, so among aliases it would win."""
    flags = "-g0", "-Dstatic=", "-Dresolve_own=pick", "-Down=own_function", f"-fuse-ld={linker}"
    source = tmp_path / "stubs.c"
    source.write_text((SOURCES / "stubs.c").read_text().replace('"resolve_own"', '"pick"'))
    program = compile_program(source, tmp_path / "stubs", "-O2", *flags)
    listing = run(need("objdump"), "-d", "--disassemble=main", program).stdout
    stub = int(re.findall(rf"{CALL}(\w+) <", listing)[-1], 16)
    assert chain(program, stub + 5) == [("own_function@plt", None)]
    assert chain(program, symbol_address(program, "pick")) == [("pick", None)]


@pytest.mark.parametrize("address", [0, 1 << 40, (1 << 64) - 1])
def test_address_outside_the_code(assembly, address):
    assert ask(assembly.path, [address]) == ([[{"function": None, "file": None, "line": None}]], "")
