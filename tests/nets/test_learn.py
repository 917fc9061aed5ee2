import numpy as np
import pytest
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecCheckNan, VecMonitor

import counterplay as cp
from tests.support.nets import race, sketch

TWO_DOORS = sketch(
    "go-left 1: start > left",
    "go-right 1: start > right",
    "open-left 2 A: left > goal",
    "quit-left 3: left > out",
    "trap-right 4 A: right > out",
    "walk-right 1: right > goal",
    players=[cp.Player("A", ("left", "right"), ("goal",))],
)


@pytest.mark.filterwarnings("error", "ignore:.*symmetric and normalized")
@pytest.mark.parametrize("kind", ["rates", "changes", "update", "pair"])
def test_the_environment_passes_the_checker(kind):
    check_env(cp.NetEnv(TWO_DOORS, "A", actions=cp.Actions(kind)))


@pytest.mark.parametrize(
    "net", [race(), sketch("win 1 A: start > start", players=[cp.Player("A", ("start",))])]
)
def test_the_vec_env_steps_as_the_librarys_own_does(net):
    ours = VecCheckNan(VecMonitor(cp.NetVecEnv(net, "A", 1, max_steps=2)), raise_exception=True)
    theirs = VecMonitor(DummyVecEnv([lambda: cp.NetEnv(net, "A", max_steps=2)]))
    for env in (ours, theirs):
        env.seed(4)
    assert ours.reset().tolist() == theirs.reset().tolist()
    for _ in range(2 if net.players[0].goals == () else 1):
        (*mine, (info,)), (*expected, (wanted,)) = (env.step(np.array([[3.0]])) for env in (ours, theirs))
        assert [array.tolist() for array in mine] == [array.tolist() for array in expected]
    assert info["terminal_observation"].tolist() == wanted["terminal_observation"].tolist()
    assert info["TimeLimit.truncated"] == wanted["TimeLimit.truncated"]


@pytest.mark.parametrize("method", ["ppo", "dqn"])
def test_an_agent_learns_and_its_file_plays_the_same(method, tmp_path):
    found = cp.optimize(TWO_DOORS, "A", method=method, steps=300_000, episodes=50_000)
    assert found.static_reward == pytest.approx(30)
    assert 80 < found.reward < found.bound + 4 * found.stderr
    cp.write_strategy(found.strategy, tmp_path / "agent")
    loaded = cp.read_strategy(tmp_path / "agent", TWO_DOORS)
    played = [
        cp.simulate(TWO_DOORS, strategies=[each], episodes=999).players for each in (found.strategy, loaded)
    ]
    assert played[0] == played[1]
