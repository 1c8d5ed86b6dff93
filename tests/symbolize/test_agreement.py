"""A small share of what tests/bench/bench_symbol_agreement.py compares."""

import pytest

from support.agreement import SAME, UNEXPLAINED, Frame, compare, explain, sample_addresses
from support.symbols import SYMBOLIZE, build
from support.tools import run


@pytest.mark.parametrize(
    "subject", ["our own code", pytest.param("libc", marks=pytest.mark.native), "g++", "clang++"]
)
def test_llvm_symbolizer_agrees(subject, tmp_path):
    if subject == "libc":
        path = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    elif subject.endswith("++"):
        path = build("names.cc", tmp_path / "names", compiler=subject).path
    else:
        path = SYMBOLIZE
    kinds, unexplained = compare(path, sample_addresses(path, 3000))
    assert not unexplained
    assert kinds[SAME] > 100


@pytest.mark.parametrize(
    "wrong",
    [
        [Frame("g", "a.c", 1)],
        [Frame("n::fg", "a.c", 1)],
        [Frame(None, "a.c", 1)],
        [Frame("f", "b.c", 1)],
        [Frame("f", "a.c", 2)],
        [Frame("f", None, None)],
        [Frame("f", "a.c", 1)] * 2,
    ],
)
def test_the_comparison_notices_a_wrong_answer(wrong):
    right = [Frame("f", "a.c", 1)]
    assert explain(wrong, right, right, {"f"}) == UNEXPLAINED
