"""How long work reports its progress."""

from collections.abc import Callable

# Called with what is being done, and the share of it that is done (0 to 1).
Progress = Callable[[str, float], None]


def silent(_task: str, _share: float) -> None:
    """The default Progress."""
