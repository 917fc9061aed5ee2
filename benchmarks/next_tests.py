"""What 20 tests do for the advice, on teams that are drawn from the fitted model around a prior.

A team has a level and an effect for each technique, and a technique with a prior of 0 never alerts. A test is
one draw at the technique's true chance. Regret is the true unseen share with the advised plan, less that with
the best plan for the true chances.
"""

import os

import msgspec
import numpy as np
from scipy.special import ndtr, ndtri

import counterplay as cp
from benchmarks.measure import EXAMPLE, heading, row
from counterplay.chains import level
from counterplay.chains.build import build_model
from counterplay.chains.fix import plan_fixes
from counterplay.chains.next_tests import advise
from counterplay.chains.offers import offers_of, reachable_chances
from counterplay.chains.profile import AttackerProfile
from counterplay.core import defaults
from counterplay.core.progress import silent
from counterplay.knowledge.attack import built_in_attack
from counterplay.knowledge.coverage import Evidence, correlations
from counterplay.knowledge.evidence import coverage_of
from counterplay.knowledge.measured import measured, technique_effects
from counterplay.knowledge.outcomes import Outcome
from scripts.detection.estimates import ratio

TESTS, EARLIER_TESTS, RUNS = 20, 10, 5
WAYS = (
    *("None", "Random", "Popular", "next-tests", "next-tests --repeats"),
    *(f"Popular, {RUNS} tests each", f"next-tests, {RUNS} tests each"),
)
TEAMS = int(os.environ.get("TEAMS", 30))
FIRST_SEED = 1000  # The design was chosen on lower seeds.
ATTACK = built_in_attack()


def priors(corpus):
    """The coverages that teams are drawn around. A team has one platform, Windows."""
    found = {"The demo's sheet": cp.read_coverage(EXAMPLE / "coverage.csv").evidence}
    if corpus:
        sigma = cp.read_coverage(corpus / "coverage/rules/sigma.zip").evidence
        anywhere = tuple(
            msgspec.structs.replace(rule, platforms=()) for rule in sigma.rules if rule.runs_on("Windows")
        )
        found["SigmaHQ's rules"] = msgspec.structs.replace(sigma, rules=anywhere)
    found = {name: coverage_of(evidence, ATTACK) for name, evidence in found.items()}
    middle, nothing = ndtri(measured().scales["count"][0]), coverage_of(Evidence(), ATTACK)
    usual = {id_: ndtr(middle + effect) for id_, effect in technique_effects(ATTACK, measured()).items()}
    return found | {"Tests alone": msgspec.structs.replace(nothing, detection=usual)}


class Team:
    """Every way of choosing tests meets the same team, and the same results of the same tests."""

    def __init__(self, prior, model, seed):
        self.model, self.draw, ids = model, np.random.default_rng(seed), list(ATTACK.techniques)
        figures, shared = measured(), np.array(correlations(prior, ids))
        own = (1 - shared) * (figures.repeat - figures.level) / (1 - figures.level)
        skill = ndtri([prior.detection[id_] for id_ in ids]) + shared**0.5 * self.draw.normal()
        chances = ndtr((skill + own**0.5 * self.draw.normal(size=len(ids))) / np.sqrt(1 - shared - own))
        self.truth = msgspec.structs.replace(
            prior, detection=dict(zip(ids, chances.tolist(), strict=True)), doubt=dict.fromkeys(ids, 0.0)
        )
        self.results = dict(zip(ids, self.draw.random((len(ids), TESTS + 1)) < chances[:, None], strict=True))
        self.start = prior
        if not prior.evidence.scores and not prior.evidence.rules:
            self.start = self.tested(prior, self.any_of(EARLIER_TESTS))

    def any_of(self, count):
        return self.draw.choice(self.model.techniques, count, replace=False).tolist()

    def tested(self, coverage, ids):
        outcomes = list(coverage.evidence.outcomes)
        for id_ in ids:
            outcomes.append(
                Outcome(id_, bool(self.results[id_][sum(at.technique == id_ for at in outcomes)]))
            )
        return coverage_of(msgspec.structs.replace(coverage.evidence, outcomes=tuple(outcomes)), ATTACK)

    def plan(self, coverage):
        return plan_fixes(coverage, self.model, defaults.FIX_BUDGET, None, (), silent)

    def unseen(self, plan):
        reach = reachable_chances(self.truth, None, ())
        fixed = self.truth.raised({id_: reach[id_] for id_ in plan.techniques})
        return level.mean(self.model.unseen(self.model.miss(fixed)))


def regrets(team, advice):
    """In the order of `WAYS`. `advice` remembers the plan and the tests for a start that teams share."""
    if id(team.start) not in advice:
        plan, offers = team.plan(team.start), offers_of(team.start, None, (), None, ())
        lists = [advise(plan, offers, team.model, TESTS, repeats=each).techniques for each in (False, True)]
        advice[id(team.start)] = team.start, plan, *lists
    _, plan, distinct, repeated = advice[id(team.start)]
    popular = [id_ for id_ in team.model.techniques if id_ not in ATTACK.children][:TESTS]
    lists = team.any_of(TESTS), popular, distinct, repeated, popular * RUNS, distinct * RUNS
    plans = [plan, *(team.plan(team.tested(team.start, ids)) for ids in lists)]
    return np.array([team.unseen(each) for each in plans]) - team.unseen(team.plan(team.truth))


def run(corpus, _scratch):
    model, found = build_model(ATTACK, AttackerProfile(platforms=("Windows",))), {}
    for number, (name, prior) in enumerate(priors(corpus).items(), 1):
        advice = {}
        teams = (Team(prior, model, FIRST_SEED * number + team) for team in range(TEAMS))
        found[name] = 100 * np.array([regrets(team, advice) for team in teams])
    found["All"] = np.concatenate(list(found.values()))
    heading(f"Regret in percentage points, on {TEAMS} teams for each prior", "Tests", *found)
    for at, way in enumerate(WAYS):
        row(way, *(_mean(each[:, at]) for each in found.values()))
    for above, below in (3, 2), (4, 2), (6, 5):
        row(
            f"{WAYS[above]}, over popular",
            *(_ratio(each[:, above], each[:, below]) for each in found.values()),
        )


def _mean(values):
    return f"{values.mean():.2f} ± {values.std(ddof=1) / len(values) ** 0.5:.2f}"


def _ratio(above, below):
    figure = ratio(above, below, np.arange(len(above)).astype(str))
    return f"{figure.value:.2f} ± {figure.error:.2f}"
