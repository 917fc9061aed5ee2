"""Which intrusions a backtest may score: the protocol's rules, and nothing that the plan was made from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from counterplay.chains.profile import threat_actors
from counterplay.chains.results import Intrusion, IntrusionSet
from counterplay.core.errors import InputError
from counterplay.knowledge.attack import (
    UNSCORED_TACTICS,
    Actor,
    Attack,
    Threat,
    built_in_attack,
    technique_ids_in,
    without_campaigns,
)
from counterplay.knowledge.habits import fingerprint, fitted_habits
from counterplay.knowledge.intrusion import techniques_of
from counterplay.knowledge.remap import live_ids, why_not_live

CAMPAIGNS = "ATT&CK's campaigns"
FEWEST_IN_A_CAMPAIGN, FEWEST_IN_AN_INCIDENT = 5, 3


class Case(NamedTuple):
    name: str
    techniques: frozenset[str]
    is_scored: bool


def scored_techniques(attack: Attack, ids: Iterable[str]) -> frozenset[str]:
    return techniques_of(attack, ids, UNSCORED_TACTICS)


def campaigns_of(attack: Attack) -> IntrusionSet:
    campaigns, short = [], []
    for actor in attack.actors.values():
        if actor.kind == "campaign":
            if len(scored_techniques(attack, actor.uses)) >= FEWEST_IN_A_CAMPAIGN:
                campaigns.append(Intrusion(actor.name, actor.uses))
            else:
                short.append(actor.name)
    if not campaigns:
        raise InputError(
            f"{attack.title} has no campaign with {FEWEST_IN_A_CAMPAIGN} scored techniques or more, so there "
            "is nothing to replay. Give your own intrusions with `intrusions=`."
        )
    note = f"Left out, with fewer than {FEWEST_IN_A_CAMPAIGN} scored techniques: {', '.join(short)}."
    return IntrusionSet(CAMPAIGNS, tuple(campaigns), (note,) * bool(short))


def blind_to_campaigns(attack: Attack, threats: Sequence[Threat]) -> Attack:
    """The release to plan on. A campaign that the user names stays in it, and so cannot be scored."""
    blind = without_campaigns(attack)
    if threats:
        named = {actor.id: actor for actor in threat_actors(attack, threats) if actor.kind == "campaign"}
        return msgspec.structs.replace(blind, actors=blind.actors | named)
    try:
        threat_actors(blind, ())
    except InputError:
        raise InputError(
            f"the campaigns of {attack.title} are the test, and without them no group is documented well "
            "enough to plan for. Name the threats with `threats=`, or give your own intrusions with "
            "`intrusions=`."
        ) from None
    return blind


def cases_of(given: IntrusionSet, attack: Attack, profile: Iterable[Actor]) -> tuple[list[Case], list[str]]:
    """What to replay, and notes that name the rest. `attack` is the release that the plan was made on."""
    known = {
        scored_techniques(attack, ids): actor.name
        for actor in profile
        for ids in (actor.uses, attack.repertoire(actor))
    }
    kept: dict[frozenset[str], Intrusion] = {}
    remarks: dict[str, list[str]] = defaultdict(list)
    for intrusion in sorted(given.intrusions, key=lambda intrusion: not intrusion.is_real):
        name, ids = intrusion.name, [at for text in intrusion.techniques for at in _ids_in(text)]
        for id_ in ids:
            if not (live := live_ids(attack, id_)):
                remarks[f"IDs not used ({why_not_live(attack, id_)})"].append(f"{id_} in {name}")
            elif live != (id_,):
                remarks["IDs of another release, moved"].append(f"{id_} -> {' + '.join(live)}")
        if not (techniques := scored_techniques(attack, ids)):
            remarks["Left out, with no technique between initial access and exfiltration"].append(name)
        elif techniques in known:
            why = "Left out, as the plan was made for an actor with just these techniques"
            remarks[why].append(name if name == known[techniques] else f"{name} (as {known[techniques]})")
        elif fingerprint(scored_techniques(built_in_attack(), ids)) in fitted_habits().fitted_to:
            remarks["Left out, as the attacker's habits were fitted to the same techniques"].append(name)
        elif techniques in kept:
            remarks["Left out, as repeats"].append(f"{name} (as {kept[techniques].name})")
        else:
            kept[techniques] = intrusion

    doubts = {techniques: _doubt(intrusion, techniques) for techniques, intrusion in kept.items()}
    # Someone who brings only such intrusions still wants an answer.
    nothing_better = all(doubts.values())
    fate = "scored only as the set has no others" if nothing_better else "replayed but not scored"
    for techniques, doubt in doubts.items():
        if doubt:
            remarks[f"{doubt}, {fate}"].append(kept[techniques].name)
    notes = [*given.notes, *(f"{why}: {', '.join(dict.fromkeys(at))}." for why, at in remarks.items())]
    notes = [f"{given.name}: {note}" for note in notes]
    if not kept:
        raise InputError(f"{given.name}: no intrusion is left to replay.", *notes)
    return [Case(item.name, at, nothing_better or not doubts[at]) for at, item in kept.items()], notes


def _ids_in(text: str) -> list[str]:
    """Text with no ID stays, so that a note can name it."""
    return technique_ids_in(text) or [text]


def _doubt(intrusion: Intrusion, techniques: frozenset[str]) -> str:
    """A fragment is so often missed that it would outweigh whole intrusions."""
    if not intrusion.is_real:
        return "Emulation plans"
    is_short = len(techniques) < FEWEST_IN_AN_INCIDENT
    return f"Intrusions with fewer than {FEWEST_IN_AN_INCIDENT} scored techniques" if is_short else ""
