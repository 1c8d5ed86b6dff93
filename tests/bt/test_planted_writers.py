"""The suspects and writers of overflows planted in real programs, held to AddressSanitizer's.

The held-out programs are left to the benchmark, so that no failure here leads to tuning on them.
"""

import pytest

from support import planted, planted_score

pytestmark = [pytest.mark.slow, pytest.mark.only("x86_64", "the bugs are planted for its frames")]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("writers")
    found = []
    for program in planted.TUNING:
        planted_score.prepare(program, folder)
        for build in planted_score.BUILDS:
            found += planted_score.cases(program, build, folder)
    assert planted_score.total(found)["Cores"] >= 0.8 * len(found)
    return found


@pytest.mark.parametrize("fault", ["Lone suspect wrong", "Lone writer wrong"])
def test_a_lone_answer_is_right(cases, fault):
    wrong = [case.describe() for case in cases if case.score()[fault]]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("measure", "floor"), [("First suspect right", 0.9), ("Writer in first three", 0.8)]
)
def test_most_answers_are_right(cases, measure, floor):
    score = planted_score.total(cases)
    assert score[measure] >= floor * score["Cores"]
