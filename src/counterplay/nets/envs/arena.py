"""A batch of episodes that agents step through. Every environment is a view of one."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np

from counterplay.core import defaults
from counterplay.core.arrays import Bools, starts_of
from counterplay.core.chunks import worker_count
from counterplay.core.errors import InputError, require_choice, require_range
from counterplay.core.jit import specialised
from counterplay.nets.envs.stepping import EPISODE, RESTART, STEP, Batch, Rollouts, step_batch
from counterplay.nets.model.actions import Actions
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Strategy
from counterplay.nets.simulation import firing
from counterplay.nets.simulation.episodes import new_tally
from counterplay.nets.simulation.packed import pack

# What the roll-out reward measures: the whole step, as in the paper, or the action without the firing's luck.
Credit = Literal["step", "action"]

MAX_EPISODES = 1_000_000
ROLLOUTS_WORTH_A_THREAD = 4096


class Arena:
    """Write into `batch.actions`, call `step`, and read the batch. An agent replaces a strategy."""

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
        self.batch = Batch(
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
        skips = bool(agents) and all(actions.cued for actions in agents.values())
        threads = max(1, min(worker_count(workers), count, count * rollouts // ROLLOUTS_WORTH_A_THREAD))
        outlooks = np.zeros_like(self.batch.rewards)
        self._shares: list[tuple[Any, ...]] = []
        for first, end in pairwise(np.linspace(0, count, threads + 1).astype(int).tolist()):
            room = firing.new_state(packed), new_tally(packed), np.zeros(1, np.bool_)
            ahead = Rollouts(int(rollouts), credit == "action", outlooks, *room) if rollouts else None
            model = packed, firing.start_of(packed), firing.new_state(packed)
            self._shares.append((*model, self.batch, ahead, first, end, int(max_steps), skips))
        self._kernel = self._find_kernel()

    def __getstate__(self) -> dict[str, Any]:
        """Machine code cannot be pickled, so a copy looks it up again."""
        return {name: value for name, value in vars(self).items() if name != "_kernel"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._kernel = self._find_kernel()

    def reset(self, random: np.random.Generator) -> None:
        self.batch.episodes["stream"] = random.bit_generator.random_raw(len(self.batch.episodes))
        self.batch.endings[:] = firing.STUCK
        self.restart_ended()

    def restart_ended(self) -> None:
        self._run(RESTART)

    def step(self, *, restarting: bool = False) -> None:
        """Step the running episodes. With `restarting`, those that had ended start again meanwhile."""
        if not self._run(STEP | RESTART if restarting else STEP):
            raise InputError("an action is not in the action space: it is NaN, or no action has that number.")

    def ends(self) -> tuple[Bools, Bools]:
        """Which episodes are terminated, and which truncated."""
        return self.batch.endings < firing.TRUNCATED, self.batch.endings == firing.TRUNCATED

    def _find_kernel(self) -> Callable[..., bool]:
        return specialised(step_batch, *self._shares[0], STEP)

    def _run(self, job: int) -> bool:
        if len(self._shares) == 1:
            return self._kernel(*self._shares[0], job)
        with ThreadPoolExecutor(len(self._shares)) as pool:
            return all(pool.map(lambda share: self._kernel(*share, job), self._shares))
