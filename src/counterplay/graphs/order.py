"""Which tactic may follow which: the paper's rule, or an order learned from real incidents."""

from collections.abc import Sequence

import numpy as np

from counterplay.core.arguments import checked
from counterplay.core.arrays import Bools, Floats
from counterplay.core.errors import InputError
from counterplay.core.estimates import ratio_estimate
from counterplay.graphs.results import Incident, LearnedOrder, Order, OrderScore
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.releases import default_attack

FIRST_TACTICS, LONGEST_STEP = 6, 3
# So small that a walk in effect always takes the nearest tactic that it can.
ONE_FURTHER = 1e-9
PRIOR_STEPS = 20.0  # how many steps the general habit counts for, against a tactic's own
KEPT = 0.95  # a learned order allows the likeliest steps from each tactic, up to this chance in all


def matrix_order(attack: Attack) -> Order:
    """The paper's: start in the first six tactics, and go one to three forward."""
    at = np.arange(len(attack.tactics))
    ahead = at - at[:, None]
    steps = np.where((ahead >= 1) & (ahead <= LONGEST_STEP), ONE_FURTHER ** (ahead - 1).clip(0), 0.0)
    return _order(attack, np.vstack([steps, np.where(at < FIRST_TACTICS, ONE_FURTHER**at, 0.0)]))


@checked
def learn_order(incidents: Sequence[Incident], attack: Attack | None = None) -> LearnedOrder:
    """Learn which tactic follows which in real incidents.

    Args:
        incidents: Two or more incidents with steps, as `read_flows` gives them.
        attack: The release of ATT&CK to use; by default the one that `read_attack()` gives.

    Returns:
        The order, scored beside the paper's rule by leaving one incident out at a time.
    """
    attack = attack or default_attack()
    counts = np.array([_step_counts(item, attack) for item in incidents if item.edges])
    notes = tuple(note for item in incidents for note in item.notes)
    if len(counts) < 2:
        raise InputError(f"an order needs two or more incidents with steps; there are {len(counts)}.", *notes)
    total = counts.sum(0)
    chances, steps = _chances(total), total[:-1]
    rule = np.array(matrix_order(attack).steps) > 0
    fits = [_rivals(total - own, rule) for own in counts]
    return LearnedOrder(
        order=_order(attack, chances * _likeliest(chances)),
        incidents=len(counts),
        steps=int(steps.sum()),
        forward=float(np.triu(steps, 1).sum() / steps.sum()),
        backward=float(np.tril(steps, -1).sum() / steps.sum()),
        scores=tuple(_score(name, fits, counts[:, :-1]) for name in fits[0]),
        notes=notes,
    )


def _order(attack: Attack, weights: Floats) -> Order:
    *steps, first = map(tuple, weights.tolist())
    return Order(tuple(tactic.key for tactic in attack.tactics), tuple(steps), first)


def _step_counts(incident: Incident, attack: Attack) -> Floats:
    """[from, to]. The last row counts the starts."""
    position = {tactic.key: at for at, tactic in enumerate(attack.tactics)}
    if strange := {node.tactic for node in incident.nodes} - position.keys():
        raise InputError(f"{incident.name} has the tactic {min(strange)}, which {attack.title} lacks.")
    tactic = [position[node.tactic] for node in incident.nodes]
    counts = np.zeros((len(position) + 1, len(position)))
    for tail, head in incident.edges:
        counts[tactic[tail], tactic[head]] += 1
    for start in {tail for tail, _ in incident.edges} - {head for _, head in incident.edges}:
        counts[-1, tactic[start]] += 1
    return counts


def _chances(counts: Floats) -> Floats:
    """Each tactic's own counts, drawn towards how common the next tactic is and how often attacks stay."""
    steps = counts[:-1]
    common = _shares(steps.sum(0) + 1)
    stay = (np.trace(steps) + 1) / (steps.sum() + 2)
    same = np.eye(len(steps))
    habit = stay * same + (1 - stay) * _shares(common * (1 - same) + 1e-12)
    return _shares(counts + np.vstack([PRIOR_STEPS * habit, common]))


def _likeliest(chances: Floats) -> Bools:
    likelier = (chances[:, None, :] * (chances[:, None, :] > chances[:, :, None])).sum(2)
    return np.asarray(likelier < KEPT)


def _rivals(counts: Floats, rule: Bools) -> dict[str, tuple[Floats, Bools]]:
    """The chances and the allowed steps of each way to order tactics."""
    steps, learned = counts[:-1], _chances(counts)[:-1]
    # The rule gives no chances. Its steps share what they really have, so that a breach is not infinite.
    inside = (steps[rule].sum() + 1) / (steps.sum() + 2)
    reach = rule.sum(1, keepdims=True)
    by_rule = _shares(np.where(rule, inside / reach.clip(1), (1 - inside) / (len(rule) - reach)))
    common = np.tile(_shares(steps.sum(0) + 1), (len(rule), 1))
    return {
        "the paper's rule": (by_rule, rule),
        "common tactics": (common, _likeliest(common)),
        "learned": (learned, _likeliest(learned)),
    }


def _score(name: str, fits: list[dict[str, tuple[Floats, Bools]]], counts: Floats) -> OrderScore:
    bits, learned_bits = (
        (-counts * np.log2([fit[of][0] for fit in fits])).sum((1, 2)) for of in (name, "learned")
    )
    allowed, sizes = np.array([fit[name][1] for fit in fits]), counts.sum((1, 2))
    return OrderScore(
        name=name,
        bits=ratio_estimate(bits, sizes),
        bits_above_learned=ratio_estimate(bits - learned_bits, sizes),
        allowed=ratio_estimate((counts * allowed).sum((1, 2)), sizes),
        pairs_allowed=float(allowed.mean()),
    )


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(-1, keepdims=True))
