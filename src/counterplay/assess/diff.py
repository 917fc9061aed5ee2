"""What changed between two assessments, and why."""

import math
from typing import Any

import msgspec

from counterplay.assess.results import Assessment
from counterplay.chains import level
from counterplay.chains.model import build_model
from counterplay.chains.profile import AttackerProfile
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError
from counterplay.core.results import Result
from counterplay.knowledge.attack import Attack, built_in_attack
from counterplay.knowledge.releases import default_attack
from counterplay.knowledge.remap import live_ids
from counterplay.knowledge.scales import Scale

PRICES = ("spend", "detection_cost", "decoy_cost")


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
        by_coverage: The part of the change that detections made.
        by_assumptions: The part that the settings and the release made.
        techniques: Each changed chance, the largest effect first.
        settings, inputs, losses: The options, the files' hashes and the network's losses that differ.
        actors: The unseen chances that differ, the largest move first.
        fixes_done: The old advice that is now detected as well as it asked.
        fixes_dropped: The old advice that is neither done nor still advised.
        fixes_new: The advice that is new.
        notes: Why an effect is missing.
    """

    unseen_old: float
    unseen_new: float
    by_coverage: float | None
    by_assumptions: float | None
    techniques: tuple[TechniqueChange, ...]
    settings: tuple[Change, ...]
    inputs: tuple[Change, ...]
    actors: tuple[Change, ...]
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
    before = _carried(old.coverage.detection, release) if release else old.coverage.detection
    if not before.keys() & now.keys():
        raise InputError(f"{old.coverage.attack} and {new.coverage.attack} share no technique to compare.")
    changed = {
        id_: chance for id_, chance in before.items() if not math.isclose(chance, now.get(id_, chance))
    }
    settings = _changes(_settings(old), _settings(new))
    # A saved chance does not say how much of it is the score's and how much the scale's.
    is_rescaled = old.coverage.scale == new.coverage.scale and any(item.name == "scale" for item in settings)
    effects = _effects(new, changed, release) if release and not is_rescaled else None
    why = "use the same `scale=` in both" if is_rescaled else f"pass {new.coverage.attack} with `attack=`"
    total = new.chains.unseen - old.chains.unseen
    by_coverage = effects[""] if effects else None
    techniques = [
        TechniqueChange(
            id_,
            release.full_name(id_) if release else "",
            chance,
            now[id_],
            effects[id_] if effects else None,
        )
        for id_, chance in changed.items()
    ]
    advised = {id_: now.get(id_, 0) >= chance - 1e-9 for id_, chance in old.fixes.chances.items()}
    actors = [
        item for item in _changes(*map(_unseen_by_actor, (old, new))) if None not in (item.old, item.new)
    ]
    return Diff(
        unseen_old=old.chains.unseen,
        unseen_new=new.chains.unseen,
        by_coverage=by_coverage,
        by_assumptions=None if by_coverage is None else _rounded(total - by_coverage, new.chains.unseen),
        techniques=tuple(sorted(techniques, key=lambda at: (-abs(at.effect or 0), -abs(at.new - at.old)))),
        settings=settings,
        inputs=_changes(_hashes(old), _hashes(new)) if old.inputs and new.inputs else (),
        actors=tuple(sorted(actors, key=lambda item: -abs(item.new - item.old))),
        fixes_done=tuple(id_ for id_, is_done in advised.items() if is_done),
        fixes_dropped=tuple(
            id_ for id_, is_done in advised.items() if not (is_done or id_ in new.fixes.techniques)
        ),
        fixes_new=tuple(id_ for id_ in new.fixes.techniques if id_ not in advised),
        losses=_changes(_losses(old), _losses(new)),
        notes=() if effects else (f"To see each change's effect, {why}.",),
    )


def _carried(detection: dict[str, float], attack: Attack) -> dict[str, float]:
    """Under the IDs of another release."""
    carried: dict[str, float] = {}
    for id_, chance in detection.items():
        carried |= {live: max(chance, carried.get(live, 0)) for live in live_ids(attack, id_)}
    return carried


def _effects(new: Assessment, changed: dict[str, float], attack: Attack) -> dict[str, float] | None:
    """Of each change, and under "" of all. None where `attack` does not give the assessment's own figure."""
    chains, now = new.chains, new.coverage.detection
    try:
        threats = tuple(actor.threat for actor in chains.actors)
        model = build_model(
            attack, AttackerProfile(threats, chains.platforms, chains.awareness, chains.novelty)
        )
    except InputError:
        return None

    def unseen_with(detection: dict[str, float]) -> float:
        coverage = msgspec.structs.replace(new.coverage, detection=detection)
        return level.mean(model.unseen(level.misses(coverage, model.techniques)))

    if not math.isclose(unseen := unseen_with(now), chains.unseen, rel_tol=1e-6):
        return None
    undone = {"": changed} | {id_: {id_: chance} for id_, chance in changed.items()}
    return {key: unseen - unseen_with(now | old) for key, old in undone.items()}


def _rounded(difference: float, size: float) -> float:
    return difference if abs(difference) > 1e-9 * size else 0.0


def _changes(old: dict[str, Any], new: dict[str, Any]) -> tuple[Change, ...]:
    pairs = ((name, old.get(name), new.get(name)) for name in old | new)
    return tuple(Change(name, before, after) for name, before, after in pairs if before != after)


def _settings(item: Assessment) -> dict[str, object]:
    roles = ("entry", "target", "undirected")
    return {
        "counterplay": item.counterplay,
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


def _losses(item: Assessment) -> dict[str, float]:
    plan = item.decoys.plan if item.decoys else None
    losses = {"with no new decoys": plan.undefended, "with the decoys": plan.value} if plan else {}
    losses |= {"with the shared budget": item.spending.best.loss} if item.spending else {}
    return {name: float(f"{loss:.6g}") for name, loss in losses.items()}
