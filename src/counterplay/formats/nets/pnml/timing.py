"""When a PNML transition fires: its rate or weight, and its priority."""

from collections.abc import Mapping
from typing import NamedTuple

from counterplay.core.errors import InputError, quoted, require_range
from counterplay.formats.nets.pnml.labels import Labels, number, text_of, whole_number
from counterplay.formats.nets.pnml.pages import woped_setting
from counterplay.formats.tables import cells

RATE_NOT_MEAN = "The parameter of an exponential law is read as its rate, as pm4py writes it, not its mean."


class Timing(NamedTuple):
    rate: float | None  # or weight; None where the file gives none
    is_immediate: bool
    priority: int  # as the file counts it
    has_many_servers: bool = False
    note: str = ""


def timing_of(labels: Labels, parameters: Mapping[str, str]) -> Timing:
    """`parameters` are PIPE's named rates."""
    if (service := woped_setting(labels.tool("WoPeD"), "time")) and number("WoPeD's time", service):
        raise _other_law(f"WoPeD's service time of {quoted(service)}")
    if labels.is_true("urgent"):
        raise _other_law("TAPAAL's urgency")
    if (law := labels.text("distribution")) and cells.folded(law) != "exponential":
        raise _other_law(f"the delay law {quoted(law)}")
    properties = {
        cells.folded(item.get("key")): text_of(item)
        for block in labels.tool("StochasticPetriNet")
        for item in block
    }
    if properties:
        return _from_properties(properties)
    rate = labels.text("rate")
    rate = parameters.get(labels.text("parameter") or rate, rate)
    return Timing(
        number("rate", rate) if rate else None,
        not cells.yes_or_no("timed", labels.text("timed") or "yes"),
        _priority(labels.text("priority")),
        labels.is_true("infiniteserver"),
    )


def _from_properties(properties: dict[str, str]) -> Timing:
    law, priority = properties.get("distributiontype", ""), _priority(properties.get("priority", ""))
    if cells.folded(law) == "immediate":
        weight = properties.get("weight")
        return Timing(number("weight", weight) if weight else None, True, priority)
    if cells.folded(law) != "exponential":
        raise _other_law(f"the delay law {quoted(law)}")
    rate = number("distributionParameters", properties.get("distributionparameters", ""))
    return Timing(rate, False, priority, note=RATE_NOT_MEAN)


def _priority(text: str) -> int:
    priority = whole_number("priority", text or "0")
    require_range("priority", priority, 0)
    return priority


def _other_law(what: str) -> InputError:
    return InputError(f"{what} cannot be represented. Make the transition exponential or immediate.")
