"""A batch of episodes that agents step through, and one agent's view of it in Gymnasium's terms."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Bools, starts_of
from counterplay.core.chunks import run_each, worker_count
from counterplay.core.errors import InputError, require_choice, require_range
from counterplay.core.jit import specialised
from counterplay.nets.envs.stepping import EPISODE, RESTART, STEP, BatchArrays, Rollouts, step_batch
from counterplay.nets.model.actions import Actions, Weights, names_of
from counterplay.nets.model.match import AnyStrategy, Match, facing
from counterplay.nets.model.net import Aim, ChangeCost, Net, Strategy
from counterplay.nets.simulation import firing
from counterplay.nets.simulation.episodes import new_tally
from counterplay.nets.simulation.packed import pack

# What the roll-out reward measures: the whole step, as in the paper, or the action without the firing's luck.
Credit = Literal["step", "action"]

MAX_EPISODES = 1_000_000
ROLLOUTS_WORTH_A_THREAD = 4096

ABSOLUTE_RATES = Actions()
MOST_TOKENS_SEEN = np.finfo(np.float32).max


class EpisodeBatch:
    """Write into `arrays.actions`, call `step`, and read `arrays`. An agent replaces a strategy."""

    def __init__(
        self,
        match: Match,
        agents: Mapping[str, Actions],
        count: int,
        *,
        rollouts: int = 0,
        credit: Credit = "step",
        max_steps: int = defaults.MAX_STEPS,
        workers: int | None = None,
    ) -> None:
        require_range("the number of environments", count, 1, MAX_EPISODES)
        require_range("the number of roll-outs", rollouts, 0, 1e6)
        require_range("the step limit", max_steps, 1, 1e9)
        require_choice("credit", credit, get_args(Credit))
        for name in agents:
            match = match.playing(Strategy(name))
        self.net, self.agents, self.rollouts = match.net, agents, rollouts
        packed, _ = pack(match, agents)
        playing = [player for player in self.net.players if player.name in agents]
        controls = [self.net.controlled_by(player.name) for player in playing]
        seen = starts_of([*player.observes, *own] for player, own in zip(playing, controls, strict=True))
        done = starts_of(
            own[:1] if agents[player.name].is_discrete else own
            for player, own in zip(playing, controls, strict=True)
        )
        self.observed = {player.name: slice(*seen[at : at + 2]) for at, player in enumerate(playing)}
        self.acted = {player.name: slice(*done[at : at + 2]) for at, player in enumerate(playing)}

        state = firing.new_state(packed)
        self.arrays = BatchArrays(
            episodes=np.zeros(count, EPISODE),
            markings=np.tile(state.marking, (count, 1)),
            rates=np.tile(state.rates, (count, 1)),
            keys=np.tile(state.keys, (count, 1)),
            slots=np.tile(state.slot, (count, 1)),
            actions=np.zeros((count, done[-1]), np.float32),
            observations=np.zeros((count, seen[-1]), np.float32),
            rewards=np.zeros((count, len(state.rewards))),
            endings=np.full(count, firing.STUCK, np.int8),
        )
        skips_to_cues = bool(agents) and all(actions.cued for actions in agents.values())
        threads = max(1, min(worker_count(workers), count, count * rollouts // ROLLOUTS_WORTH_A_THREAD))
        expected = np.zeros_like(self.arrays.rewards)
        self._shares: list[tuple[Any, ...]] = []  # the kernel's arguments for each thread
        for first, end in pairwise(np.linspace(0, count, threads + 1).astype(int).tolist()):
            room = firing.new_state(packed), new_tally(packed), np.zeros(1, np.bool_)
            ahead = Rollouts(int(rollouts), credit == "action", expected, *room) if rollouts else None
            model = packed, firing.start_of(packed), firing.new_state(packed)
            self._shares.append((*model, self.arrays, ahead, first, end, int(max_steps), skips_to_cues))
        self._kernel = self._find_kernel()

    def __getstate__(self) -> dict[str, Any]:
        """Machine code cannot be pickled, so a copy looks it up again."""
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._kernel = self._find_kernel()

    def reset(self, random: np.random.Generator) -> None:
        self.arrays.episodes["stream"] = random.bit_generator.random_raw(len(self.arrays.episodes))
        self.arrays.endings[:] = firing.STUCK
        self.restart_ended()

    def restart_ended(self) -> None:
        self._run(RESTART)

    def step(self, *, restarting: bool = False) -> None:
        """Step the running episodes. With `restarting`, those that had ended start again meanwhile."""
        if not self._run(STEP | RESTART if restarting else STEP):
            raise InputError("an action is not in the action space: it is NaN, or no action has that number.")

    def ends(self) -> tuple[Bools, Bools]:
        """Which episodes are terminated, and which truncated."""
        return self.arrays.endings < firing.TRUNCATED, self.arrays.endings == firing.TRUNCATED

    def _find_kernel(self) -> Callable[..., bool]:
        return specialised(step_batch, *self._shares[0], STEP)

    def _run(self, job: int) -> bool:
        if len(self._shares) == 1:
            return self._kernel(*self._shares[0], job)
        shares = self._shares
        results = list(run_each(lambda share, _stop: self._kernel(*share, job), shares, workers=len(shares)))
        return all(results)


class AgentView:
    """One agent's spaces, and its columns of a batch's actions, observations and rewards."""

    def __init__(self, batch: EpisodeBatch, player: str) -> None:
        net, self.actions = batch.net, batch.agents[player]
        self.batch, self.player, self.index = batch, player, net.player_index(player)
        self.observes = net.players[self.index].observes
        self.controls = names_of(net.controlled_by(player))
        self._observed, self._acted = batch.observed[player], batch.acted[player]
        bounds = {place.name: place.bound or MOST_TOKENS_SEEN for place in net.places}
        most = np.array([item.max_rate for item in net.controlled_by(player)], np.float32)
        highest = np.array([*(bounds[place] for place in self.observes), *most], np.float32)
        self.observation_space = spaces.Box(np.zeros_like(highest), highest)
        self.action_space: spaces.Space[Any] = (
            spaces.Discrete(self.actions.count(len(most)))
            if self.actions.is_discrete
            else spaces.Box(-most if self.actions.kind == "changes" else np.zeros_like(most), most)
        )
        self._action_count = len(batch.arrays.actions) * (self._acted.stop - self._acted.start)

    def choose(self, actions: ArrayLike) -> None:
        given = np.asarray(actions)
        if given.size != self._action_count:
            raise InputError(f"the action has the size {given.size:,}; it must have {self._action_count:,}.")
        self.batch.arrays.actions[:, self._acted] = given.reshape(len(self.batch.arrays.actions), -1)

    def observations(self) -> Weights:
        return self.batch.arrays.observations[:, self._observed].copy()

    def observation(self) -> Weights:
        return self.batch.arrays.observations[0, self._observed].copy()

    def rewards(self) -> NDArray[np.float64]:
        return self.batch.arrays.rewards[:, self.index].copy()

    def reward(self) -> float:
        return self.batch.arrays.rewards.item(0, self.index)


@checked
def single_agent(
    net: Net,
    player: str,
    count: int,
    *,
    actions: Actions = ABSOLUTE_RATES,
    opponents: Iterable[AnyStrategy] = (),
    cost: ChangeCost | None = None,
    aim: Aim | None = None,
    rollouts: int = 0,
    credit: Credit = "step",
    max_steps: int = defaults.MAX_STEPS,
    workers: int | None = None,
) -> AgentView:
    """The view of the only agent in a new batch of `count` episodes."""
    match, player = facing(net, player, opponents, cost, aim)
    agents = {player: actions}
    batch = EpisodeBatch(
        match, agents, count, rollouts=rollouts, credit=credit, max_steps=max_steps, workers=workers
    )
    return AgentView(batch, player)


class Seeded:
    """A copy goes on with the episodes under way, whose streams are in the batch, but resets by itself.

    Libraries make a batch by copying one environment, and the copies would all play the same episodes.
    """

    # These are Gymnasium's names, so that its `np_random` is the same generator.
    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_np_random": None, "_np_random_seed": None}

    def _generator(self, seed: int | None) -> np.random.Generator:
        if seed is not None or self._np_random is None:
            self._np_random = np.random.default_rng(seed)
        return self._np_random
