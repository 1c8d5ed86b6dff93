"""What a signature passes over: the runtimes, and what the user names, but nothing else."""

import json

import pytest

from support.bugs import build_bugs, crash
from support.tools import PROGRAMS, READERS, ROOT, compile_program, need, run
from support.traces import SHSTK_BT, trace

STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
RUSTC = "/rustc/0123abcd/library/core/src/option.rs"
# Each is a function and its source file.
THE_PROGRAMS = [
    (f"{STRING} parse<int>(int*)", "a.cc"),
    (f"{STRING} (anonymous namespace)::parse<int>(int*)", None),
    ("std::function<void (int)> make<int>()", None),
    ("std::enable_if<((1)>(0)), int>::type pick<1>()", None),
    ("std::cooperator<int> run<int>()", None),
    ("std::byte (*table<int>())(int)", None),
    ("decltype (std::declval<int>()) get<int>()", None),
    ("std::ostream& operator<< <int>(std::ostream&, Box<int>)", None),
    ("app::Box::operator std::byte() const", None),
    ("app::std::copy(char*)", None),
    ("sort_by(std::less<int>) const::{lambda(int)#1}::operator()(int) const", None),
    ("core::Engine::start()", None),
    ("core::start", "engine.cc"),
    ("my__asan_hook", None),
    ("__asan_hook", "hook.c"),
    ("printf_common", "format.c"),
    ("operator new(unsigned long)", "heap.cc"),
    ("app::core::run", "main.rs"),
    ("<app::Table as core::fmt::Display>::fmt", "main.rs"),
    ("<&mut app::Table as core::fmt::Write>::write_str", None),
    ("<alloc::vec::Vec<T> as app::Store>::put", None),
    ("<u32 as app::Store>::put", None),
    ("main.(*Table).runtime", "main.go"),
    ("runtime", "clock.c"),
]
THE_SYSTEMS = [
    ("std::terminate()", None),
    ("app::Box* std::copy<app::Box*>(app::Box*)", None),
    ("decltype (app::f()) std::invoke<int>(int)", None),
    ("bool std::operator< <int>(int, int)", None),
    ("std::vector<int, std::allocator<int> >::operator[](unsigned long)", None),
    ("__asan::ReportGenericError(unsigned long)", None),
    ("__interceptor_strcpy", None),
    ("printf_common", "../../src/libsanitizer/sanitizer_common/format.inc"),
    ("__ubsan_handle_add_overflow_abort", None),
    ("core::option::Option<T>::unwrap", RUSTC),
    ("alloc::raw_vec::capacity_overflow", None),
    ("<alloc::vec::Vec<T,A> as core::ops::index::Index<I>>::index", None),
    ("<usize as core::slice::index::SliceIndex<[T]>>::index", RUSTC),
    ("<&T as core::fmt::Display>::fmt", None),
    ("<core::option::Option<app::Table>>::unwrap", None),
    ("__rustc::rust_begin_unwind", None),
    ("runtime.(*mheap).alloc", "/usr/lib/go/src/runtime/mheap.go"),
]


def sign_again(calls, *options):
    """The signature that shstk-symbolize gives a report with these frames."""
    frames = [{"function": function, "file": file} for function, file in calls]
    report = {"schema": 1, "executable": None, "signature": "SIGABRT", "modules": []}
    report["threads"] = [{"frames": frames}]
    output = run(READERS / "shstk-symbolize", *options, input=json.dumps(report)).stdout
    return json.loads(output)["signature"]


def signature(core, *options):
    return trace("-n1", *options, core)["signature"]


def test_the_qualified_name_decides():
    assert [call for call in THE_PROGRAMS if sign_again([call]) != f"SIGABRT in {call[0]}"] == []
    assert [call for call in THE_SYSTEMS if sign_again([call]) != "SIGABRT"] == []


def test_only_a_compilers_suffix_is_cut():
    names = ["parse.part.0.cold", "main.(*Table).put", "github.com/a/b.Parse.func1"]
    assert sign_again([(name, None) for name in names]) == (
        "SIGABRT in parse < main.(*Table).put < github.com/a/b.Parse.func1"
    )


def test_a_long_return_type_leaves_room_for_the_name():
    function = f"std::tuple<{', '.join([STRING] * 4)} > parse<int>(int*)"
    assert sign_again([(function, None)]) == "SIGABRT in parse<int>(int*)"


@pytest.mark.parametrize(
    ("pattern", "is_passed"),
    [("log::Sink::fail", True), ("log::*", True), ("fail", False), ("std::*", False)],
)
def test_a_pattern_fits_the_qualified_name(pattern, is_passed):
    calls = [("std::byte log::Sink<int>::fail[abi:cxx11]<char>(char) const", None), ("main", None)]
    assert (sign_again(calls, "--ignore", pattern) == "SIGABRT in main") == is_passed


def test_every_front_end_takes_patterns(dump, tmp_path):
    program = build_bugs("soft-O2", tmp_path)
    core, expected = crash(dump, program, "null"), "bad-access in look_up < main"
    assert signature(core, "--ignore", "sto*") == expected
    assert signature(core, "--ignore=absent", "--ignore=bugs") == "bad-access"
    groups = json.loads(run(SHSTK_BT, "--group", "--json", "--ignore=store", core).stdout)
    assert [group["signature"] for group in groups["groups"]] == [expected]
    script = "import shstk, sys; print(shstk.open_core(sys.argv[1], ignore=['store']).signature)"
    settings = {"PYTHONPATH": ROOT / "coredump/python", "SHSTK_BUILD": READERS}
    assert run("/usr/bin/python3", "-c", script, core, env=settings).stdout == f"{expected}\n"


@pytest.mark.native
def test_in_gdb(dump, tmp_path):
    program = build_bugs("soft-O2", tmp_path)
    steps = [f"source {ROOT}/gdb/shstk-gdb.py", "set shstk-ignore absent sto*", "info shstk-bt"]
    command = [need("gdb"), "-nx", "-batch", *(f"-ex={step}" for step in steps)]
    output = run(*command, program, crash(dump, program, "null")).stdout
    assert "\nSignature: bad-access in look_up < main\n" in output


def test_a_saved_report_keeps_its_patterns(dump, tmp_path):
    program = build_bugs("soft-O2", tmp_path / "symbols")
    run(need("strip"), program, "-o", tmp_path / "bugs")
    saved = json.dumps(trace("--ignore=store", crash(dump, tmp_path / "bugs", "null")))
    command = [READERS / "shstk-symbolize", "--debug-dir", program.parent]
    named = run(*command, input=saved).stdout
    assert json.loads(named)["signature"] == "bad-access in look_up < main"
    more = json.loads(run(*command, "--ignore=look_up", "--ignore=store", input=named).stdout)
    assert more["signature"] == "bad-access in main"
    assert more["signature_basis"]["ignore"] == ["store", "look_up"]


def gdb_signature(program, *arguments):
    """A sanitized program's core would have terabytes of shadow memory, so GDB holds it instead."""
    steps = [f"source {ROOT}/gdb/shstk-gdb.py", "run", "info shstk-bt 1"]
    command = [need("gdb"), "-nx", "-batch", "--readnever", *(f"-ex={step}" for step in steps)]
    output = run(*command, "--args", program, *arguments).stdout
    return output.partition("\nSignature: ")[2].partition("\n")[0]


@pytest.mark.native
@pytest.mark.parametrize("build", ["gcc", "gcc -static-libasan", "clang", "clang -g0"])
def test_sanitizers(build, tmp_path):
    compiler, *flags = build.split()
    flags += ["-O1", "-fno-builtin", "-fsanitize=address"]
    program = compile_program("triage/sanitized.c", tmp_path / "bugs", *flags, compiler=compiler)
    for name in ("load", "copy", "print", "compare", "release"):
        assert gdb_signature(program, name) == f"SIGABRT in {name} < main"


@pytest.mark.native
@pytest.mark.parametrize("flags", ["-g", "-O"])
def test_rust(flags, dump, tmp_path):
    program = tmp_path / "panics"
    run(need("rustc"), "-Cpanic=abort", flags, PROGRAMS / "triage/panics.rs", "-o", program)
    assert signature(dump(program, "parse")).startswith("SIGABRT in panics::parse < panics::main")
    assert signature(dump(program, "display")).startswith(
        "SIGABRT in <panics::Table as core::fmt::Display>::fmt < panics::main"
    )
