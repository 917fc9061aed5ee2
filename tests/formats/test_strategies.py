import dataclasses
import pickle

import msgspec
import numpy as np
import pytest
from safetensors.numpy import save

import counterplay as cp
from tests.support.nets import race

POLICY = cp.Policy("A", ("start",), ("win",), cp.Actions("update", per_firing=2), (np.ones((3, 5), "f4"),))
TABLE = cp.Strategy("A", (cp.Rule({"win": 2.5}, {"start": 1}), cp.Rule({})), ("start",), ("win",))


def test_a_table_comes_back_whole(tmp_path):
    cp.write_strategy(TABLE, tmp_path / "s")
    assert cp.read_strategy(tmp_path / "s", race()) == TABLE


def test_a_policy_comes_back_whole(tmp_path):
    cp.write_strategy(POLICY, tmp_path / "s")
    loaded = cp.read_strategy(tmp_path / "s", race())
    assert (loaded.actions, loaded.layers[0].tolist()) == (POLICY.actions, POLICY.layers[0].tolist())


@pytest.mark.parametrize("strategy", [TABLE, POLICY])
def test_it_refuses_a_net_that_it_does_not_fit_but_not_new_rates(tmp_path, strategy):
    cp.write_strategy(strategy, tmp_path / "s")
    assert cp.read_strategy(tmp_path / "s", race(rate=7)).player == "A"
    both = tuple(msgspec.structs.replace(item, player="A") for item in race().transitions)
    for other in (race().with_player("A", observes=()), msgspec.structs.replace(race(), transitions=both)):
        with pytest.raises(cp.InputError, match="made for another net"):
            cp.read_strategy(tmp_path / "s", other)


@pytest.mark.parametrize(
    "layers", [(), (np.ones((2, 5)),), (np.ones((3, 4)),), (np.full((3, 5), np.nan),), (np.ones(3),)]
)
def test_damaged_weights_never_reach_the_kernel(tmp_path, layers):
    cp.write_strategy(dataclasses.replace(POLICY, layers=layers), tmp_path / "s")
    with pytest.raises(cp.InputError, match="damaged"):
        cp.read_strategy(tmp_path / "s", race())


def test_other_binary_files_are_named(tmp_path, write):
    cp.write_strategy(POLICY, tmp_path / "s")
    for content, cause in (
        ((tmp_path / "s").read_bytes()[:-9], "truncated"),
        (pickle.dumps({"a": 1}), "pickle"),
        (save({"x": np.ones(2)}), "not a counterplay-policy"),
    ):
        with pytest.raises(cp.InputError, match=cause):
            cp.read_strategy(write(content), race())


def test_a_policy_cannot_be_solved_exactly():
    with pytest.raises(cp.InputError, match=r"neural network.*net simulate"):
        cp.solve(race(), strategies=[POLICY])
