"""The exact solver beside Storm, the environments, and the commands that find strategies."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np

import counterplay as cp
from benchmarks import storm
from benchmarks.measure import COUNTERPLAY, heading, process, row, spread, timed
from benchmarks.nets import chain, published

RUNS = 5
PHISHING = Path(__file__).parents[1] / "examples/phishing.toml"


def run_exact(corpus, scratch):
    columns = (
        "States",
        "`solve`",
        "Storm's states",
        "Storm",
        "Ratio",
        "Command",
        "Peak MB",
        "Storm's process",
        "Peak MB",
    )
    heading("Exact solving, seconds", "Net", *columns)
    for name, path in published(corpus).items():
        net, model = cp.read_net(path), scratch / "model.sm"
        model.write_text(storm.reduced_model(net))
        solution, (chance, states) = cp.solve(net), storm.check(model)
        if abs(solution.players["Attacker"].goal_probability - chance) > 1e-5:
            raise RuntimeError(f"Storm disagrees on {name}: {chance}")
        ours = [timed(lambda net=net: cp.solve(net))[0] for _ in range(RUNS)]
        theirs = [timed(lambda model=model: storm.check(model))[0] for _ in range(RUNS)]
        ratio = statistics.median(theirs) / statistics.median(ours)
        whole = (
            *process([COUNTERPLAY, "net", "solve", path]),
            *process([sys.executable, storm.__file__, model]),
        )
        row(
            name,
            f"{solution.states:,}",
            spread(ours, 3),
            f"{states:,}",
            spread(theirs),
            f"{ratio:.0f}",
            *whole,
        )


def run_environments(corpus, _scratch):
    heading(
        "Environments, thousand steps a second",
        "Environment",
        "Copies",
        "Roll-outs",
        "capec63" if corpus else "phishing",
    )
    path = published(corpus).get("capec63", PHISHING)
    net, name = cp.read_net(path), "counterplay.gym:counterplay/Net-v0"
    cases = [
        ("`gymnasium.make`", 1, 0, lambda: gymnasium.make(name, net=net, player="Attacker")),
        ("`gymnasium.make`", 1, 64, lambda: gymnasium.make(name, net=net, player="Attacker", rollouts=64)),
        ("`NetParallelEnv`", 1, 0, lambda: cp.NetParallelEnv(net)),
    ]
    for kind in (cp.NetVectorEnv, cp.NetVecEnv):
        for count, rollouts in ((64, 0), (1024, 0), (1024, 64)):
            build = lambda k=kind, n=count, r=rollouts: k(net, "Attacker", n, rollouts=r)  # noqa: E731
            cases.append((f"`{kind.__name__}`", count, rollouts, build))
    for title, count, rollouts, build in cases:
        env, calls = build(), max(20, (20_000 if rollouts else 50_000 * count**0.5) // count)
        speeds = [
            count * calls / timed(lambda e=env, c=calls: stepping(e, int(c)))[0] / 1e3 for _ in range(RUNS)
        ]
        row(title, count, rollouts, spread(speeds, 0))


def stepping(env, calls):
    """With random actions, drawn beforehand, and with the resets."""
    env.reset()
    if isinstance(env, cp.NetParallelEnv):
        actions = [{agent: env.action_space(agent).sample() for agent in env.agents} for _ in range(4)]
    else:
        actions = [env.action_space.sample() for _ in range(4)]
    if isinstance(env, cp.NetVecEnv):
        actions = [np.tile(action, (env.num_envs, 1)) for action in actions]
    is_single, is_parallel = isinstance(env, gymnasium.Env), isinstance(env, cp.NetParallelEnv)
    for call in range(calls):
        outcome = env.step(actions[call % 4])
        if (is_single and (outcome[2] or outcome[3])) or (is_parallel and not env.agents):
            env.reset()


def run_search(corpus, scratch):
    cp.write_net(chain(), scratch / "chain.toml")
    nets = published(corpus) | {"APT29's chain": scratch / "chain.toml"}
    heading(
        "`net optimize`, whole process",
        "Net",
        "Player",
        "Cost",
        "Static",
        "Reward",
        "Exactly",
        "Bound",
        "Seconds",
    )

    def answer(*arguments):
        command = [COUNTERPLAY, "net", *arguments, "--json"]
        seconds, ended = timed(lambda: subprocess.run(command, capture_output=True, check=True))
        return json.loads(ended.stdout), f"{seconds:.1f}"

    def figure(value):
        return "" if value is None else f"{value:.3f}"

    out = "--out", scratch / "strategy.toml"
    answer("optimize", PHISHING, "--player", "Attacker", *out)
    for name, path in nets.items():
        for player, cost in (("Attacker", "linear"), ("Attacker", "exponential"), ("Defender", "linear")):
            found, seconds = answer("optimize", path, "--player", player, "--cost", cost, *out)
            reward = f"{found['reward']:.2f} ± {found['stderr']:.2f}"
            row(
                name,
                player,
                cost,
                figure(found["static_reward"]),
                reward,
                figure(found["exact_reward"]),
                figure(found["bound"]),
                seconds,
            )
    command = [COUNTERPLAY, "net", "optimize", next(iter(nets.values())), "--player", "Attacker", *out]
    heading("The first of those", "Run", "Seconds", "Peak MB")
    row("Compiled", *process(command, runs=1, warm=False))
    row("First run", *process(command, runs=1, warm=False, NUMBA_CACHE_DIR=str(scratch / "cache")))

    heading(
        "`net equilibrium`, whole process",
        "Net",
        "Player",
        "Reward",
        "Best response gains",
        "At most",
        "Seconds",
    )
    for name, path in published(corpus).items():
        found, seconds = answer("equilibrium", path)
        for player, side in found["players"].items():
            reward = f"{side['reward']:.2f} ± {side['stderr']:.2f}"
            row(name, player, reward, figure(side["gain"]), figure(side["gain_bound"]), seconds)
