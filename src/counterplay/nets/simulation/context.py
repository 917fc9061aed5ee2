"""The limits, random numbers and progress callback that every step of one long job shares."""

from dataclasses import dataclass, field

import numpy as np

from counterplay.core import defaults
from counterplay.core.chunks import worker_count
from counterplay.core.errors import require_range, require_seed
from counterplay.core.progress import Progress, silent
from counterplay.nets.model.match import Match
from counterplay.nets.results import Simulation
from counterplay.nets.simulation.simulate import play_match


@dataclass
class RunContext:
    first_seed: int = defaults.SEED
    workers: int | None = None
    max_steps: int = defaults.MAX_STEPS
    max_states: int = defaults.MAX_STATES
    progress: Progress = silent
    random: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        require_seed(self.first_seed)
        require_range("the step limit", self.max_steps, 1, 1e9)
        require_range("the limit on states", self.max_states, 1, 1e8)
        self.workers, self.max_steps = worker_count(self.workers), int(self.max_steps)
        self.random = np.random.default_rng(self.first_seed)

    def play(self, match: Match, episodes: int) -> Simulation:
        """On fresh episodes."""
        return play_match(
            match,
            episodes,
            max_steps=self.max_steps,
            seed=self.seed(),
            workers=self.workers,
            progress=self.progress,
        )

    def seed(self) -> int:
        """A seed that no other step has."""
        return int(self.random.integers(2**63))
