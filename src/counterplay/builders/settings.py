"""The assumptions behind a built net."""

from counterplay.core import defaults
from counterplay.core.arguments import Checked
from counterplay.core.errors import require_range


class PlaySettings(Checked, frozen=True):
    """What ATT&CK does not say about how an attack plays out. Each is an assumption.

    Attributes:
        branches: The techniques on offer at a stage. 0 keeps them all.
        success: The chance that an attempt works, if it is not blocked.
        give_up: The rate of giving up. The attempts at a stage have rate 1 in all.
        block: The chance that an alert ends the attack.
    """

    branches: int = defaults.BRANCHES
    success: float = defaults.SUCCESS
    give_up: float = defaults.GIVE_UP
    block: float = defaults.BLOCK

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("the number of branches", self.branches, 0)
        require_range("the chance of success", self.success, 0, 1)
        require_range("the give-up rate", self.give_up, 0)
        require_range("the chance that an alert blocks", self.block, 0, 1)

    def __str__(self) -> str:
        offered = f"up to {self.branches} of its techniques" if self.branches else "all of its techniques"
        return (
            f"At each stage the attacker has {offered}, and never retries one that failed. "
            f"An attempt works with chance {self.success:g}, an alert ends the attack with chance "
            f"{self.block:g}, and giving up has rate {self.give_up:g} against 1 for all attempts together."
        )


DEFAULT_PLAY = PlaySettings()
