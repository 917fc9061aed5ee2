"""What changed between two assessments, and why."""

import math
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from counterplay.assess.lost import GoneRule, Lost, carried, chances_on, gone_rules, lost_coverage
from counterplay.assess.refit import on_later_scales
from counterplay.assess.results import Assessment
from counterplay.chains import level
from counterplay.chains.build import build_model
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.results import MODEL, FixPlan, Pick
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError
from counterplay.core.results import Result
from counterplay.knowledge.attack import Attack, built_in_attack
from counterplay.knowledge.coverage import CoverageSummary
from counterplay.knowledge.releases import default_attack
from counterplay.knowledge.scales import Scale

PRICES = ("spend", "detection_cost", "decoy_cost")
MODEL_CHANGED = (
    "The model changed between these assessments, and its default scales with it. That alone moves the "
    "figures and the advice, so no part of the difference is put down to a detection."
)
RULES_NOT_COMPARED = "The rules were not compared. To see what changed, assess the old ones again."


class Change(msgspec.Struct, frozen=True):
    name: str
    old: Any
    new: Any


class TechniqueChange(msgspec.Struct, frozen=True):
    technique: str
    name: str
    old: float
    new: float
    effect: float | None  # on the unseen chance, if this were the last of the changes


class Diff(Result, frozen=True):
    """What changed between two assessments. Each effect is exact, and below 0 where the defender gains.

    Attributes:
        unseen_old, unseen_new: The unseen shares.
        old_low, old_high, new_low, new_high: Their 80% intervals.
        model_changed: Whether different chain models made the two. Then their figures cannot be compared, no
            effect is given, and each old chance is put on the new scale.
        is_worse: Whether any technique lost coverage or, under one model, more attacks go unseen.
        lost: Each technique that is detected worse on a platform, the largest fall first.
        rules_gone: The rules that counted before, and no longer do for some or all of their techniques.
        by_coverage: The part of the change that detections made.
        by_assumptions: The part that the settings and the release made.
        techniques: Each changed chance, the largest effect first.
        settings, inputs, losses: The options, the files' hashes and the network's losses that differ.
        actors: The unseen chances that differ, the largest move first.
        last_line: The unseen share of the last line of defence, if it differs.
        fixes_done: The old advice that is now detected as well as it asked.
        fixes_dropped: The old advice that is neither done nor still advised.
        fixes_new: The advice that is new.
        notes: Why an effect is missing.
    """

    unseen_old: float
    unseen_new: float
    old_low: float | None
    old_high: float | None
    new_low: float | None
    new_high: float | None
    model_changed: bool
    is_worse: bool
    lost: tuple[Lost, ...]
    rules_gone: tuple[GoneRule, ...]
    by_coverage: float | None
    by_assumptions: float | None
    techniques: tuple[TechniqueChange, ...]
    settings: tuple[Change, ...]
    inputs: tuple[Change, ...]
    actors: tuple[Change, ...]
    last_line: Change | None
    fixes_done: tuple[str, ...]
    fixes_dropped: tuple[str, ...]
    fixes_new: tuple[str, ...]
    losses: tuple[Change, ...]
    notes: tuple[str, ...]

    _table = "techniques"


@checked
def diff_assessments(old: Assessment, new: Assessment, attack: Attack | None = None) -> Diff:
    """Explain what changed between two assessments.

    Args:
        old: The earlier assessment.
        new: The later one.
        attack: The later one's ATT&CK release, where that is neither built in nor downloaded.
    """
    releases = [attack] if attack else [default_attack(), built_in_attack()]
    release = next(
        (item for item in releases if item.techniques.keys() == new.coverage.detection.keys()), None
    )
    now = new.coverage.detection
    before = _as_viewed(old.coverage, new.coverage, release)
    if not before.keys() & now.keys():
        raise InputError(f"{old.coverage.attack} and {new.coverage.attack} share no technique to compare.")
    model_changed, settings = old.chains.model != new.chains.model, _changes(_settings(old), _settings(new))
    if model_changed:
        before, now = _on_one_scale(old, before, new)
    changed = {
        id_: chance for id_, chance in before.items() if not math.isclose(chance, now.get(id_, chance))
    }
    # A saved chance does not say how much of it is the score's and how much the scale's.
    is_rescaled = old.coverage.scale == new.coverage.scale and any(item.name == "scale" for item in settings)
    effects, notes = None, []
    if model_changed:
        notes = [MODEL_CHANGED, *[RULES_NOT_COMPARED] * bool(new.coverage.rules)]
    elif new.chains.model != MODEL:
        notes = ["Another model made the new assessment. To see each change's effect, assess both again."]
    elif is_rescaled:
        notes = ["To see each change's effect, use the same `scale=` in both."]
    elif not (
        effects := release and _effects(new, _undone(old.coverage, new.coverage, changed, release), release)
    ):
        notes = [f"To see each change's effect, pass {new.coverage.attack} with `attack=`."]
    total = new.chains.unseen - old.chains.unseen
    by_coverage = effects[""] if effects else None
    techniques = [
        TechniqueChange(
            id_,
            release.full_name(id_) if release else "",
            chance,
            now[id_],
            effects.get(id_, 0.0) if effects else None,
        )
        for id_, chance in changed.items()
    ]
    if model_changed:
        lost = tuple(Lost(at.technique, None, at.old, at.new) for at in techniques if at.new < at.old)
    else:
        lost = () if is_rescaled else lost_coverage(old.coverage, new.coverage, old.chains.platforms, release)
    gone = tuple(gone_rules(old.coverage, new.coverage))
    # A first rule for another platform brings that platform's attacks into the plan, and is no loss.
    rise = total if by_coverage is None or old.chains.platforms == new.chains.platforms else by_coverage
    advised = {
        id_: chances_on(new.coverage, pick.platform or "", None).get(id_, 0) >= pick.detection_after - 1e-9
        for id_, pick in _advice(old.fixes).items()
    }
    advice = _advice(new.fixes)

    def moves(figures: Callable[[Assessment], dict[str, float]]) -> list[Change]:
        found = () if model_changed else _changes(figures(old), figures(new))
        return [item for item in found if None not in (item.old, item.new)]

    return Diff(
        unseen_old=old.chains.unseen,
        unseen_new=new.chains.unseen,
        old_low=old.chains.unseen_low,
        old_high=old.chains.unseen_high,
        new_low=new.chains.unseen_low,
        new_high=new.chains.unseen_high,
        model_changed=model_changed,
        is_worse=bool(lost or (is_rescaled and gone))
        or (not model_changed and rise > 1e-9 * old.chains.unseen),
        lost=lost,
        rules_gone=gone,
        by_coverage=by_coverage,
        by_assumptions=None if by_coverage is None else _rounded(total - by_coverage, new.chains.unseen),
        techniques=tuple(sorted(techniques, key=lambda at: (-abs(at.effect or 0), -abs(at.new - at.old)))),
        settings=settings,
        inputs=_changes(_hashes(old), _hashes(new)) if old.inputs and new.inputs else (),
        actors=tuple(sorted(moves(_unseen_by_actor), key=lambda item: -abs(item.new - item.old))),
        last_line=next(iter(moves(_last_line)), None),
        fixes_done=tuple(id_ for id_, is_done in advised.items() if is_done),
        fixes_dropped=tuple(id_ for id_, is_done in advised.items() if not (is_done or id_ in advice)),
        fixes_new=tuple(id_ for id_ in advice if id_ not in advised),
        losses=_changes(_losses(old), _losses(new)),
        notes=tuple(notes),
    )


def _on_one_scale(
    old: Assessment, before: dict[str, float], new: Assessment
) -> tuple[dict[str, float], dict[str, float]]:
    """The old and the new chances, with those of the first model moved to the other's scales."""
    now = new.coverage.detection
    hashes = [[each.sha256 for each in item.inputs if each.option == "coverage"] for item in (old, new)]
    if hashes[0] == hashes[1] != [] and None not in hashes[0]:
        return now, now  # The files are the same, however differently each release reads them.
    if old.chains.model == 1 and new.coverage.rules:
        return now, now  # The first model counted every rule on every platform, and kept no list of them.
    if old.chains.model == 1:
        return on_later_scales(old.coverage, before, new.coverage), now
    if new.chains.model == 1:
        return before, on_later_scales(new.coverage, now, old.coverage)
    return before, now


def _as_viewed(old: CoverageSummary, new: CoverageSummary, attack: Attack | None) -> dict[str, float]:
    """The old chances, on the platforms that the new ones are for."""
    if not (attack and old.by_platform and new.platforms):
        return carried(old.detection, attack)
    there = {name: chances_on(old, name, attack) for name in new.platforms}
    return {
        id_: there[attack.techniques[id_].first_of(new.platforms)][id_] for id_ in there[new.platforms[0]]
    }


def _undone(
    old: CoverageSummary, new: CoverageSummary, changed: dict[str, float], attack: Attack
) -> CoverageSummary:
    """The new coverage with the changes taken back. How sure we are of a chance is part of a change."""
    ids = old.detection.keys() if old.scale == new.scale else changed.keys()
    were_scaled = carried(dict.fromkeys(old.scaled, 1.0), attack)
    return msgspec.structs.replace(
        new,
        detection=new.detection | changed,
        scaled=tuple((set(new.scaled) - ids) | (were_scaled.keys() & ids)),
        doubt=carried(old.doubt, attack),
        by_platform={name: chances_on(old, name, attack) for name in old.by_platform | new.by_platform},
    )


def _effects(new: Assessment, undone: CoverageSummary, attack: Attack) -> dict[str, float] | None:
    """Of each change, and under "" of all. None where `attack` does not give the assessment's own figure."""
    chains = new.chains
    try:
        threats = tuple(actor.threat for actor in chains.actors)
        model = build_model(
            attack, AttackerProfile(threats, chains.platforms, chains.awareness, chains.novelty)
        )
    except InputError:
        return None
    now, then = (model.miss(coverage) for coverage in (new.coverage, undone))
    if not math.isclose(unseen := level.mean(model.unseen(now)), chains.unseen, rel_tol=1e-6):
        return None
    moved = np.flatnonzero((now != then).any(axis=(1, 2)))
    without = zip(
        (model.techniques[at] for at in moved), model.unseen_with_each(now, then, moved), strict=True
    )
    return {
        key: _rounded(unseen - level.mean(by_level), unseen)
        for key, by_level in (("", model.unseen(then)), *without)
    }


def _advice(plan: FixPlan) -> dict[str, Pick]:
    return {pick.technique: pick for pick in (*plan.picks, *(plan.last_line.picks if plan.last_line else ()))}


def _rounded(difference: float, size: float) -> float:
    return difference if abs(difference) > 1e-9 * size else 0.0


def _changes(old: dict[str, Any], new: dict[str, Any]) -> tuple[Change, ...]:
    pairs = ((name, old.get(name), new.get(name)) for name in old | new)
    return tuple(Change(name, before, after) for name, before, after in pairs if before != after)


def _settings(item: Assessment) -> dict[str, object]:
    roles = ("entry", "target", "undirected")
    return {
        "counterplay": item.counterplay,
        "model": item.chains.model,
        "attack": item.coverage.attack,
        "scale": (item.recipe.scale or "combined")
        if item.coverage.scale == "combined" and item.recipe
        else str(Scale(item.coverage.scale, item.coverage.scale_figures)),
        "threat": sorted(item.settings.threats),
        "platform": item.chains.platforms,
        "awareness": item.chains.awareness,
        "novelty": item.chains.novelty,
        "budget": item.fixes.budget,
        "to": item.fixes.to,
        "exclude": item.fixes.excluded,
        **msgspec.structs.asdict(item.settings.play),
        "monitoring": item.adaptation.budget if item.adaptation else None,
        "decoys": item.decoys.plan.decoys if item.decoys else None,
        **{name: (item.recipe and getattr(item.recipe, name)) or None for name in roles},
        **dict(
            zip(PRICES, msgspec.structs.astuple(item.spending.prices) if item.spending else (), strict=False)
        ),
    }


def _hashes(item: Assessment) -> dict[str, object]:
    """By option, since a file is often renamed from one quarter to the next."""
    options = dict.fromkeys(each.option for each in item.inputs)
    return {
        option: sorted(str(each.sha256) for each in item.inputs if each.option == option)
        for option in options
    }


def _unseen_by_actor(item: Assessment) -> dict[str, float]:
    return {f"{actor.name} ({actor.id})": float(f"{actor.unseen:.9g}") for actor in item.chains.actors}


def _last_line(item: Assessment) -> dict[str, float]:
    plan = item.fixes.last_line
    return {"unseen": float(f"{plan.unseen_before:.9g}")} if plan else {}


def _losses(item: Assessment) -> dict[str, float]:
    plan = item.decoys.plan if item.decoys else None
    losses = {"with no new decoys": plan.undefended, "with the decoys": plan.value} if plan else {}
    losses |= {"with the shared budget": item.spending.best.loss} if item.spending else {}
    return {name: float(f"{loss:.6g}") for name, loss in losses.items()}
