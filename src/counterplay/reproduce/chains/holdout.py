"""Techniques hidden from actors and guessed back: our likeness beside its peers, and the default novelty."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import msgspec
import numpy as np

from counterplay.chains import level
from counterplay.chains.build import build_model
from counterplay.chains.profile import AttackerProfile, threat_actors
from counterplay.core.arrays import Floats
from counterplay.core.estimates import Estimate, estimate_of
from counterplay.knowledge.attack import Actor, Attack
from counterplay.knowledge.coverage import coverage_from_scores
from counterplay.knowledge.likeness import likeness_of, newness, usage
from counterplay.reproduce.chains.results import NoveltyError, Recall

HIDDEN, GUESSES, FEWEST_TECHNIQUES, REPEATS = 0.2, 20, 5, 10
NEWEST = 0.25  # the share of the earlier release's actors on which settings are chosen
NOVELTIES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
FOLDS, COVERAGES = 5, 20


class _Quiz(NamedTuple):
    attack: Attack  # what is fitted to
    known: Floats  # its actors' techniques
    actors: list[Actor]
    shown: Floats
    hidden: Floats

    def recall(self, scores: Floats) -> Estimate:
        guesses = np.argsort(np.where(self.shown > 0, np.inf, -scores), kind="stable")[:, :GUESSES]
        found = np.take_along_axis(self.hidden, guesses, 1).sum(1) / self.hidden.sum(1)
        return estimate_of(found.reshape(-1, REPEATS).mean(1))


def hidden_technique_recall(
    earlier: Attack, later: Attack, seed: int, quick: bool
) -> tuple[int, list[Recall]]:
    """Recall@20 on the actors that `later` added, and their number."""
    actors = list(earlier.actors.values())
    is_new = newness(actors) > 1 - NEWEST
    older = {
        actor.id: msgspec.structs.replace(actor, campaigns=())
        for actor, new in zip(actors, is_new, strict=True)
        if not new
    }
    tuning = _quiz(msgspec.structs.replace(earlier, actors=older), actors, seed)
    test = _quiz(earlier, list(later.actors.values()), seed)
    results = []
    for name, (method, grid) in METHODS.items():
        points = [dict(zip(grid, at, strict=True)) for at in product(*grid.values())][: 1 if quick else None]
        tried = [(tuning.recall(method(tuning, **point)), point) for point in points]
        recall, best = max(tried, key=lambda item: item[0].mean)
        results.append(Recall(name, best, recall, test.recall(method(test, **best))))
    return len(test.actors) // REPEATS, results


def novelty_errors(attack: Attack, seed: int) -> list[NoveltyError]:
    """How well each novelty restores the default profile's unseen chances, under random coverages."""
    draw = np.random.default_rng(seed)
    coverages = [
        coverage_from_scores(
            dict(zip(attack.techniques, draw.random(len(attack.techniques)).tolist(), strict=True)),
            attack=attack,
        )
        for _ in range(COVERAGES)
    ]

    def log_unseen(release: Attack, actors: list[str], novelty: float) -> Floats:
        model = build_model(release, AttackerProfile(tuple(actors), novelty=novelty))
        by_level = [model.unseen_by_actor(model.miss(at)) for at in coverages]
        return np.asarray(np.log(np.array(by_level) @ level.WEIGHTS))

    parts = [
        [log_unseen(thinned, actors, novelty) - log_unseen(attack, actors, 0) for novelty in NOVELTIES]
        for thinned, actors in _with_techniques_hidden(attack, draw)
    ]
    return [
        NoveltyError(novelty, estimate_of(errors.mean(0)), estimate_of(np.abs(errors).mean(0)))
        for novelty, errors in zip(NOVELTIES, np.concatenate(parts, 2), strict=True)
    ]


def _with_techniques_hidden(attack: Attack, draw: np.random.Generator) -> Iterator[tuple[Attack, list[str]]]:
    profile = threat_actors(attack, ())
    for fold in range(min(FOLDS, len(profile))):
        thinned = {}
        for actor in profile[fold::FOLDS]:
            uses = draw.permutation(sorted(attack.repertoire(actor))).tolist()
            thinned[actor.id] = msgspec.structs.replace(
                actor, uses=tuple(uses[_to_hide(len(uses)) :]), campaigns=()
            )
        yield msgspec.structs.replace(attack, actors=attack.actors | thinned), list(thinned)


def _to_hide(count: int) -> int:
    return max(round(HIDDEN * count), 1)


def _quiz(fitted: Attack, candidates: Sequence[Actor], seed: int) -> _Quiz:
    """On the candidates that `fitted` lacks. Techniques that it lacks are left out."""
    techniques, draw = list(fitted.techniques), np.random.default_rng(seed)
    actors = [
        actor
        for actor in candidates
        if actor.id not in fitted.actors and len(fitted.techniques.keys() & actor.uses) >= FEWEST_TECHNIQUES
        for _ in range(REPEATS)
    ]
    used = usage(techniques, [actor.uses for actor in actors])
    hidden = np.zeros_like(used)
    for row, own in enumerate(map(np.flatnonzero, used)):
        hidden[row, draw.choice(own, _to_hide(len(own)), replace=False)] = 1
    known = usage(techniques, [actor.uses for actor in fitted.actors.values()])
    return _Quiz(fitted, known, actors, used - hidden, hidden)


def _ease(quiz: _Quiz, ridge: float) -> Floats:
    """Steck's linear model from techniques to techniques."""
    inverse = np.linalg.inv(quiz.known.T @ quiz.known + ridge * np.eye(quiz.known.shape[1]))
    return np.asarray(quiz.shown @ (-inverse / inverse.diagonal()))


def _wals(quiz: _Quiz, rank: int, unused: float, ridge: float) -> Floats:
    """Weighted alternating least squares. A technique that an actor does not use weighs `unused`."""
    fit = partial(weighted_factors, unused=unused, ridge=ridge)
    techniques = np.random.default_rng(0).normal(0, 0.1, (quiz.known.shape[1], rank))
    for _ in range(12):
        techniques = fit(quiz.known.T, fit(quiz.known, techniques))
    return fit(quiz.shown, techniques) @ techniques.T


def weighted_factors(used: Floats, others: Floats, *, unused: float, ridge: float) -> Floats:
    """The factors of each row of `used`, with those of its columns held still."""
    rank = others.shape[1]
    squares = (others[:, :, None] * others[:, None, :]).reshape(len(others), -1)
    normal = ((unused + (1 - unused) * used) @ squares).reshape(-1, rank, rank) + ridge * np.eye(rank)
    return np.asarray(np.linalg.solve(normal, (used @ others)[..., None])[..., 0])


METHODS: dict[str, tuple[Callable[..., Floats], dict[str, tuple[float, ...]]]] = {
    "popularity": (lambda quiz: quiz.known.sum(0), {}),
    "EASE": (_ease, {"ridge": (30, 60, 100, 200, 400)}),
    "WALS": (_wals, {"rank": (4, 8, 16, 32), "unused": (0.01, 0.1, 0.3, 0.6), "ridge": (0.1, 3, 10, 20)}),
    "likeness": (lambda quiz: likeness_of(quiz.attack).of_newcomers(quiz.shown, quiz.actors), {}),
}
