"""From ATT&CK and a profile to the attacker's model: its stages, and what each actor can do in them."""

import numpy as np

from counterplay.chains.model import AttackerModel
from counterplay.chains.profile import AttackerProfile, inferred_techniques, threat_actors, threat_notes
from counterplay.core.errors import InputError, listed
from counterplay.knowledge.attack import LATE_TACTICS, UNSCORED_TACTICS, Attack, find_platforms
from counterplay.knowledge.habits import Habits, fitted_habits
from counterplay.knowledge.likeness import usage
from counterplay.knowledge.platforms import settings_of, shares_of


class NoStages(InputError):
    pass


def build_model(
    attack: Attack, profile: AttackerProfile, *, late: bool = False, habits: Habits | None = None
) -> AttackerModel:
    """Of the stages up to the attacker's goal or, with `late`, of exfiltration and impact."""
    habits, actors = habits or fitted_habits(), threat_actors(attack, profile.threats)
    chosen = find_platforms(attack, profile.platforms)
    tactics = [
        tactic
        for tactic in attack.tactics
        if (tactic.key in LATE_TACTICS if late else tactic.key not in UNSCORED_TACTICS)
    ]
    # A layer may name a technique that no actor is documented to use.
    users = {id_: 1 for actor in actors for id_ in actor.uses} | attack.prevalence
    in_use = {id_: attack.techniques[id_] for id_ in users if attack.techniques[id_].runs_on(chosen)}
    keys = {key for id_ in in_use if id_ in attack.prevalence for key in in_use[id_].tactics}
    if not (stages := [tactic for tactic in tactics if tactic.key in keys]):
        raise NoStages(f"no actor uses a technique on {listed(chosen) or 'any platform'} in a scored stage.")
    keys = {stage.key for stage in stages}
    techniques = [id_ for id_ in in_use if not keys.isdisjoint(in_use[id_].tactics)]
    techniques.sort(key=lambda id_: (-users[id_], id_))
    serves = usage([stage.key for stage in stages], [in_use[id_].tactics for id_ in techniques]).T > 0

    by_anyone = usage(techniques, [attack.prevalence])[0] > 0
    runs = {each: np.array([in_use[id_].runs_on(each) for id_ in techniques]) for each in settings_of(chosen)}
    settings = [each for each, there in runs.items() if (there & by_anyone).any()]
    repertoires = [attack.repertoire(actor) for actor in actors]
    shares = shares_of(attack, usage(list(in_use), repertoires), list(in_use), settings)
    actor_of, setting_of = np.nonzero(shares)
    there = np.array([runs[each] for each in settings])[setting_of]

    known = (usage(techniques, [_spelt_out(attack, each) for each in repertoires]) > 0)[actor_of] & there
    inferred = ~(known @ serves.T)
    weight = np.array([users[id_] * habits.lift.get(id_, 1.0) for id_ in techniques])
    habit = (np.where(inferred[:, :, None], (by_anyone & there)[:, None], known[:, None]) & serves) * weight
    total = habit.sum(axis=2, keepdims=True)

    # Guesses are common techniques, which teams detect best. As habits they would flatter the defender.
    likely = inferred_techniques(attack, actors, profile.novelty)
    guessed = (usage(techniques, likely) > 0)[actor_of] & there & ~known & ~(inferred @ serves)
    gained = {(actor_of[row], techniques[at]) for row, at in np.argwhere(guessed).tolist()}
    widened = [tuple(id_ for id_ in ids if (actor, id_) in gained) for actor, ids in enumerate(likely)]
    empty = [tactic.name for tactic in tactics if tactic not in stages]
    unused = [actor.name for at, actor in enumerate(actors) if not known[actor_of == at].any()]
    notes = [
        (
            profile.are_platforms_shown,
            f"Planned for the platforms that your files show: {', '.join(chosen)}. Name others with "
            "`platforms=`.",
        ),
        (
            profile.threats and unused,
            f"Threats with no technique that counts here, so taken to do as others do: {listed(unused)}.",
        ),
        (empty, f"Stages left out, as no actor has a technique there: {listed(empty)}."),
        (
            any(widened),
            f"Repertoires are {profile.novelty:.0%} wider than documented, with techniques inferred from "
            "similar actors. `novelty=0` leaves those out.",
        ),
        (
            attack.domain != "enterprise-attack",
            "The lengths of attacks and the spread of teams' levels were measured in the Enterprise domain.",
        ),
    ]
    return AttackerModel(
        awareness=profile.awareness,
        novelty=profile.novelty,
        actors=actors,
        stages=stages,
        platforms=chosen,
        techniques=techniques,
        settings=settings,
        platform_of=[[in_use[id_].first_of(each) for each in settings] for id_ in techniques],
        actor_of=actor_of,
        setting_of=setting_of,
        weight=shares[actor_of, setting_of],
        shares=habits.shares,
        steps=habits.steps(stages),
        serves=serves,
        habit=np.divide(habit, total, out=habit, where=total > 0),
        inferred=inferred,
        offered=known | guessed,
        widened=widened,
        notes=(*threat_notes(attack, profile.threats), *(note for applies, note in notes if applies)),
    )


def _spelt_out(attack: Attack, repertoire: set[str]) -> set[str]:
    """A parent that is named without any of its sub-techniques may stand for any of them."""
    families = (attack.children[id_] for id_ in repertoire & attack.children.keys())
    return repertoire.union(*(family for family in families if repertoire.isdisjoint(family)))
