"""The chain model's figures in words, so that the page, the terminal and the exports agree."""

from typing import TYPE_CHECKING

from counterplay.core.errors import listed
from counterplay.core.text import counted, estimate, percent, rough

if TYPE_CHECKING:
    from counterplay.chains.results import FixPlan, NextLog, Pick, RankedActor, Ranking

BASES = {
    "technique": "this technique",
    "parent": "related techniques",
    "tactic": "others of its tactic",
    "overall": "other techniques",
}


def unseen(result: Ranking | RankedActor) -> str:
    return estimate(result.unseen, result.unseen_low, result.unseen_high)


def before(plan: FixPlan) -> str:
    return estimate(plan.unseen_before, plan.before_low, plan.before_high)


def after(plan: FixPlan) -> str:
    return estimate(plan.unseen_after, plan.after_low, plan.after_high)


def removed(plan: FixPlan, unseen_after: float) -> str:
    """The share of today's unseen attacks that is gone once only `unseen_after` is left."""
    return part(plan, plan.unseen_before - unseen_after)


def part(plan: FixPlan, fall: float) -> str:
    """As a share of today's unseen attacks. In points, most picks would vanish in the rounding."""
    return rough(fall / plan.unseen_before)


def proof(plan: FixPlan) -> str:
    proved = f"no plan removes over {part(plan, plan.gap)} more" if plan.gap else "proved best"
    return proved + ", by each pick's own technique" * any(pick.rules for pick in plan.picks)


def rise(pick: Pick) -> str:
    """The chance to reach is shown as it is to be entered, with what it rests on."""
    basis = f" (a target from tests of {BASES[pick.basis]})" if pick.basis in BASES else ""
    where = f" on {pick.platform}" if pick.platform else ""
    was, then = percent(pick.detection_before), percent(pick.detection_after)
    if pick.rules or not where or len(pick.used_on) < 2:
        return f"from {was} to {then}{where}{basis}"
    return f"from {was}{where} to {then} on all your platforms{basis}"


def needs(pick: Pick) -> str:
    """Empty where the team has a log for it, or has not said."""
    logs = pick.needs_logs
    return f"Needs {'new logs' if logs[1:] else 'a new log'}: {listed(logs)}" if logs else ""


def unlocks(plan: FixPlan, log: NextLog) -> str:
    share = f"{part(plan, log.gain)} of today's unseen attacks"
    rules = f"revives {counted(log.rules, 'dead rule')}, removing {share}"
    picks = (
        f"is needed by {counted(len(log.picks), 'pick')} ({listed(log.picks, 5)}), "
        f"worth {part(plan, log.picks_gain)}{'' if log.gain > 0 else ' of those unseen today'}"
    )
    return ", and ".join([rules] * (log.gain > 0) + [picks] * bool(log.picks))
