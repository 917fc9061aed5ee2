"""What a coverage score means as a chance of detection. docs/evidence.md says where the figures come from."""

from typing import Literal

import msgspec

from counterplay.core.errors import InputError, did_you_mean, quoted, require_range
from counterplay.knowledge.measured import measured

DEFAULT_FIGURES: dict[str, tuple[float, ...]] = {
    "probability": (),
    "percent": (),
    "count": measured().scales["count"],
    "dettect": (0.15, 0.35, 0.6, 0.8, 0.9),
    "presence": measured().scales["presence"],
    "legend": (0.15, 0.45, 0.75),
}
LEGEND_LEVELS = ("minimal", "partial", "significant")


class Scale(msgspec.Struct, frozen=True):
    name: str
    figures: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> Scale:
        """Read "presence", or "presence=0.5" to replace the scale's default figures."""
        name, _, given = (part.strip() for part in text.casefold().partition("="))
        if name not in DEFAULT_FIGURES:
            raise InputError(
                f"there is no scale {quoted(name)}.{did_you_mean(name, DEFAULT_FIGURES)} "
                f"The scales are {', '.join(DEFAULT_FIGURES)}."
            )
        default = cls(name, DEFAULT_FIGURES[name])
        if not given:
            return default
        try:
            figures = tuple(float(figure) for figure in given.split(","))
        except ValueError:
            figures = ()
        if not figures or len(figures) != len(default.figures):
            raise InputError(f"the scale {quoted(text)} must be written like {default}.")
        for figure in figures:
            require_range(f"a figure of the scale {name}", figure, 0, 1)
        if name != "count" and list(figures) != sorted(figures):
            raise InputError(f"the figures of the scale {name} must rise, as in {default}.")
        return cls(name, figures)

    def __str__(self) -> str:
        return f"{self.name}={','.join(f'{figure:g}' for figure in self.figures)}".removesuffix("=")

    @property
    def is_chance(self) -> bool:
        return self.name in ("probability", "percent")

    @property
    def is_rating(self) -> bool:
        """A rating judges a whole technique, sub-techniques included."""
        return self.name in ("probability", "percent", "dettect")

    @property
    def is_tally(self) -> bool:
        """A tally says only that rules exist, so a sub-technique's rules also serve its parent."""
        return self.name in ("count", "presence")

    @property
    def basis(self) -> Literal["measured", "assumed", "stated"]:
        """Where the chances come from. "stated" means from the user, as scores or as the scale's figures."""
        if not self.figures or self.figures != DEFAULT_FIGURES[self.name]:
            return "stated"
        return "measured" if self.name in measured().scales else "assumed"

    @property
    def meaning(self) -> str:
        origin = {
            "measured": "measured on a lab's tests of Sigma rules",
            "assumed": "assumed, not measured",
            "stated": "your own figures",
        }
        return f"{self._formula} ({origin[self.basis]})"

    @property
    def _formula(self) -> str:
        figures = ", ".join(f"{figure:g}" for figure in self.figures)
        match self.name:
            case "count":
                return "n rules detect with chance {:g} x (1 - {:g}^n)".format(*self.figures)
            case "dettect":
                return f"DeTT&CT scores 1 to 5 detect with chances {figures}; -1 and 0 never do"
            case "presence":
                return f"a listed technique is detected with chance {figures}"
            case "legend":
                return f"Detect Minimal, Partial and Significant are {figures}; Protect and Respond are 0"
        return f"each score is the chance of detection, from 0 to {100 if self.name == 'percent' else 1}"

    def check(self, score: float) -> None:
        highest = {"probability": 1, "percent": 100, "dettect": 5, "legend": 3}.get(self.name, float("inf"))
        require_range(f"the score (scale {self.name})", score, -1 if self.name == "dettect" else 0, highest)
        if self.name in ("count", "dettect", "legend") and score != int(score):
            raise InputError(f"the score is {score:g}, but the scale {self.name} takes whole numbers.")

    def chance_of_rules(self, count: float) -> float:
        """On a tally. A part of a rule earns that part of `presence`, where any score would earn it all."""
        return self.chance(count) * (min(count, 1) if self.name == "presence" else 1)

    def chance(self, score: float) -> float:
        if score <= 0:
            return 0.0
        match self.name:
            case "probability":
                return score
            case "percent":
                return score / 100
            case "count":
                top, miss = self.figures
                return float(top * (1 - miss**score))
            case "presence":
                return self.figures[0]
        return self.figures[int(score) - 1]


TESTS_ALONE = Scale("tests", ())  # Of a coverage with no scores and no rules. No file is read on it.
