import json
from collections import Counter

import numpy as np
import pytest

import counterplay as cp
from counterplay.chains.next_tests import Stakes, most_informative


@pytest.mark.parametrize("seed", range(10))
def test_the_first_test_is_the_best_by_brute_force(seed):
    draw, size, budget = np.random.default_rng(seed), 8, 3
    chance, gains = draw.uniform(0.1, 0.9, size), np.sort(draw.random((2, size)), axis=0)[::-1]
    expected = (1 - chance) * gains[0] + chance * gains[1]

    def best_plan(at, gain):
        return np.sort(np.where(np.arange(size) == at, gain, expected))[-budget:].sum()

    values = [
        (1 - chance[at]) * best_plan(at, gains[0])
        + chance[at] * best_plan(at, gains[1])
        - best_plan(at, expected)
        for at in range(size)
    ]
    stakes = Stakes.of(np.broadcast_to(chance, (2, 2, size)), gains, np.ones(size))
    ((chosen, value),) = most_informative(stakes, budget, 1)
    assert [values[chosen], value] == pytest.approx([max(values)] * 2)


def test_a_pick_that_no_result_could_dislodge_is_not_worth_a_test():
    gains = np.array([[19, 4, 3], [8, 0, 1.0]])
    chosen = most_informative(Stakes.of(np.full((2, 2, 3), 0.5), gains, np.ones(3)), 2, 5)
    assert chosen[0] == (1, 1.0)


def test_a_well_tested_or_excluded_technique_is_not_listed(write):
    text = "technique,detected\nT1046,yes\nT1046,no\n"
    first = cp.next_tests(cp.read_coverage(tests=write(text)), count=5, budget=3, threats=["APT29"])
    settled, excluded = first.techniques[:2]
    assert len(set(first.techniques)) == 5
    assert all(test.if_misses < test.detection < test.if_alerts and test.value > 0 for test in first.tests)

    coverage = cp.read_coverage(tests=write(text + f"{settled},yes\n{settled},no\n{settled},no\n" * 30))
    then = cp.next_tests(coverage, count=5, budget=3, threats=["APT29"], exclude=[excluded])
    assert {settled, excluded}.isdisjoint(then.techniques)


@pytest.mark.parametrize(("scores", "options"), [({}, {}), ({"T1105": 0.5}, {"budget": 0}), ({}, {"to": 0})])
def test_with_nothing_to_learn_no_test_claims_a_value(scores, options):
    found = cp.next_tests(cp.coverage_from_scores(scores), threats=["APT29"], **options)
    assert not any(test.value for test in found.tests)
    assert len(found.tests) == 10 or "Fewer tests" in found.notes[-1]


def test_the_command_lists_a_technique_again_only_when_asked(cli):
    command = "coverage next-tests --tests examples/tests.csv --threat APT29 --budget 2 --count 12 --json"
    for option, most in ("", {1}), ("--repeats", {2, 3}):
        found = json.loads(cli(f"{command} {option}")[1])
        assert found["techniques"] == [test["technique"] for test in found["tests"]]
        assert len(found["techniques"]) == 12
        assert max(Counter(found["techniques"]).values()) in most


def test_with_a_library_only_techniques_that_it_has_rules_for_are_listed(cli):
    command = "coverage next-tests --tests examples/tests.csv --library examples/sigma --threat APT29 --json"
    found = json.loads(cli(f"{command} examples/coverage.csv")[1])
    assert set() < set(found["techniques"]) <= {"T1059.001", "T1027.010", "T1053.005"}
    code, _, message = cli(command)
    assert (code, "name those too, with --coverage" in message) == (2, True)
