"""How much work a solver may still do."""

import math
import time

# A tick is about a nanosecond on a recent core.
TICKS_A_SECOND = 1e9
WORK_SECONDS = 20.0


class WorkBudget:
    """Counts work rather than time, so that every run stops at the same point, unless `by_clock` is set."""

    def __init__(self, seconds: float, *, by_clock: bool = False) -> None:
        self._ticks = seconds * TICKS_A_SECOND
        self._spent = 0.0
        self._started = time.perf_counter() if by_clock else None

    def spend(self, ticks: float) -> None:
        self._spent += ticks

    @property
    def seconds_used(self) -> float:
        return self._spent / TICKS_A_SECOND if self._started is None else time.perf_counter() - self._started

    @property
    def used(self) -> float:
        """The share that is gone; above 1 once it is overdrawn."""
        return self.seconds_used * TICKS_A_SECOND / self._ticks if self._ticks else math.inf

    def portion(self, share: float, most_seconds: float) -> int:
        """The ticks that one step may take."""
        return int(min(share * self._ticks, most_seconds * TICKS_A_SECOND))

    @property
    def clock_left(self) -> float:
        """Seconds, for a solver that cannot count ticks."""
        return (
            math.inf if self._started is None else max(self._ticks / TICKS_A_SECOND - self.seconds_used, 0.0)
        )

    def part(self, share: float) -> WorkBudget:
        """A fresh work budget of the same kind."""
        return WorkBudget(share * self._ticks / TICKS_A_SECOND, by_clock=self._started is not None)


def work_budget_for(work: float, time_limit: float | None) -> WorkBudget:
    return WorkBudget(work) if time_limit is None else WorkBudget(time_limit, by_clock=True)
