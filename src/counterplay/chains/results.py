"""What ranking and fix-first return."""

from typing import Literal

import msgspec

from counterplay.core.arguments import Checked
from counterplay.core.results import Result
from counterplay.knowledge.attack import Tactic, Threat, ThreatLayer

MODEL = 2  # Raise it when the same input gives other figures, so that `diff` can say so.


class Step(msgspec.Struct, frozen=True):
    tactic: str
    technique: str
    name: str
    detection: float
    survival: float  # of the actor's attacks that arrive unseen, the share that pass or skip the stage
    inferred: bool  # ATT&CK does not say that the actor uses it; it is taken to do as others do


class RankedActor(msgspec.Struct, frozen=True):
    id: str
    name: str
    kind: str
    unseen: float
    chain: tuple[str, ...]  # the likeliest unseen technique of each stage
    steps: tuple[Step, ...]
    inferred: tuple[str, ...] = ()  # what novelty added to its repertoire, the likeliest first
    uses: tuple[str, ...] = ()  # of a threat layer, which ATT&CK does not know
    unseen_low: float | None = None
    unseen_high: float | None = None
    platforms: tuple[str, ...] = ()  # of its chain: the main one first

    @property
    def threat(self) -> Threat:
        return ThreatLayer(self.id, self.name, self.uses) if self.kind == "layer" else self.id


class Reach(msgspec.Struct, frozen=True):
    awareness: float
    still_unseen: tuple[float, ...]  # after each stage


class Ranking(Result, frozen=True):
    """The actors by their chance of going unseen.

    Attributes:
        unseen: The share of attacks that raise no alert before exfiltration or impact.
        unseen_low, unseen_high: Its 80% interval, from our doubt about the team's level and the scale.
        awareness, platforms, novelty: The attacker that was assumed.
        stages: The tactics in which an alert counts.
        reach: The share still unseen after each stage, at awareness 0, 0.5 and 1.
        actors: The least seen first, each with its likeliest unseen chain.
        exposure: By stage, the share of unseen attacks that uses each technique there.
        notes: What was assumed or left out.
        model: The edition of the chain model. Results of edition 1 have no intervals.
    """

    unseen: float
    awareness: float
    platforms: tuple[str, ...]
    stages: tuple[Tactic, ...]
    reach: tuple[Reach, ...]
    actors: tuple[RankedActor, ...]
    exposure: dict[str, dict[str, float]]
    notes: tuple[str, ...]
    model: int
    novelty: float = 0.0
    unseen_low: float | None = None
    unseen_high: float | None = None

    _table = "actors"


class Alternative(msgspec.Struct, frozen=True):
    technique: str
    name: str
    unseen_after: float  # of the whole plan, with this in the pick's place


class NamedRule(msgspec.Struct, frozen=True):
    title: str
    file: str


class PickLog(msgspec.Struct, frozen=True):
    """A log that ATT&CK's analytics read for a technique."""

    name: str
    channels: tuple[str, ...]  # such as "EventCode=1"
    is_collected: bool | None  # itself, or the same events from another log; None where no logs were given


class NextLog(msgspec.Struct, frozen=True):
    """What one more log would unlock, were it the only change."""

    log: str
    rules: int  # the dead rules that come alive
    gain: float  # the fall in unseen from those
    picks: tuple[str, ...]  # the picks that wait for it
    picks_gain: float  # the sum of their gains


class Pick(msgspec.Struct, frozen=True):
    technique: str
    name: str
    stages: tuple[str, ...]
    detection_before: float
    detection_after: float
    effort: float
    gain: float  # the fall in unseen that this pick adds to the ones before it
    unseen_after: float  # with this pick and the ones before it
    unseen_without: float  # with every pick but this one
    together_with: tuple[str, ...]  # picks without which this one buys less than half as much
    actors: tuple[str, ...]  # the names of those in the profile that use it, the least seen first
    log_sources: tuple[str, ...]
    strategies: tuple[str, ...]
    alternative: Alternative | None
    inferred_for: tuple[str, ...] = ()  # the names of those taken to use it, as similar actors do
    basis: str = "stated"  # of `detection_after`: the user's word, or else what `reach_basis` says
    platform: str | None = None  # that the two chances are for, where the team's differ by platform
    used_on: dict[str, float] = {}  # the share of its uses on each platform
    rules: tuple[NamedRule, ...] = ()  # to enable, from the library
    own_rules: tuple[NamedRule, ...] = ()  # the team's nearest ones: for it, its parent or its siblings
    logs: tuple[PickLog, ...] = ()  # on the planned platforms, those that the team has first
    needs_logs: tuple[str, ...] = ()  # what the team must start to collect


class FixPlan(Result, frozen=True):
    """The detections to add, and what they buy.

    Attributes:
        unseen_before, unseen_after: The unseen share without and with the plan.
        gap: No plan within the budget beats `unseen_after` by more than this.
        unseen_greedy: What taking the best single pick each time would reach.
        techniques: The IDs, in the order to do them.
        picks: The same, each with its gain, its log sources and the next best choice.
        reach_after: As `Ranking.reach`, with the plan in place.
        budget, to, excluded: What was asked for.
        notes: What was assumed or left out.
        before_low, before_high, after_low, after_high: The 80% intervals of the two unseen shares.
        last_line: A plan of its own for exfiltration and impact, outside the budget.
        next_logs: The logs to collect next, the best first. There are none unless the team's logs are known.
    """

    unseen_before: float
    unseen_after: float
    gap: float
    unseen_greedy: float
    techniques: tuple[str, ...]
    picks: tuple[Pick, ...]
    reach_after: tuple[Reach, ...]
    budget: float
    to: float | None
    excluded: tuple[str, ...]
    notes: tuple[str, ...]
    before_low: float | None = None
    before_high: float | None = None
    after_low: float | None = None
    after_high: float | None = None
    last_line: FixPlan | None = None
    next_logs: tuple[NextLog, ...] = ()

    _table = "picks"

    @property
    def chances(self) -> dict[str, float]:
        """What each pick's technique is raised to."""
        return {pick.technique: pick.detection_after for pick in self.picks}


class NextTest(msgspec.Struct, frozen=True):
    technique: str
    name: str
    detection: float
    if_alerts: float  # its chance after one more test
    if_misses: float
    is_pick: bool
    value: float  # the share of the plan's unseen attacks that it should remove, given the tests before it
    reason: str


class NextTests(Result, frozen=True):
    """The tests that would most improve the plan.

    Attributes:
        techniques: The IDs, the most worth testing first.
        tests: The same, each with its reason and what either result would do to its chance.
        plan: The picks of today's plan.
        notes: What was assumed or left out.
    """

    techniques: tuple[str, ...]
    tests: tuple[NextTest, ...]
    plan: tuple[str, ...]
    notes: tuple[str, ...]

    _table = "tests"


class Intrusion(Checked, frozen=True):
    """One attack to replay.

    Attributes:
        name: What the results call it.
        techniques: The IDs of those that it used, of any release.
        is_real: False for an emulation plan, which is scored only where its set has no real intrusion.
    """

    name: str
    techniques: tuple[str, ...]
    is_real: bool = True


class IntrusionSet(Checked, Result, frozen=True):
    """Intrusions that are scored together, from `read_intrusions` or built by hand.

    Attributes:
        name: What the results call the set.
        intrusions: Its members.
        notes: What was assumed or passed over in reading them.
    """

    name: str
    intrusions: tuple[Intrusion, ...]
    notes: tuple[str, ...] = ()

    _table = "intrusions"


class Passing(msgspec.Struct, frozen=True):
    """The chance of raising no alert, under dependent misses, and its 80% interval."""

    unseen: float
    low: float
    high: float


class Replayed(msgspec.Struct, frozen=True):
    name: str
    techniques: tuple[str, ...]  # the scored ones
    is_scored: bool  # whether it counts in its set's figures
    today: Passing
    after_ours: Passing
    after_popular: Passing
    meets_ours: tuple[str, ...]  # the picks that it uses, or may mean by a bare parent
    meets_popular: tuple[str, ...]


Verdict = Literal["ours", "popular", "noise", "too few"]


class SetScore(msgspec.Struct, frozen=True):
    name: str
    attacks: int  # those that are scored
    ours: float  # what is missed after the plan, over what is missed today
    popular: float
    stderr: float | None  # of ours - popular; one attack gives none
    verdict: Verdict
    effective_attacks: float  # how many attacks of equal weight the scores are worth
    today: Passing  # of an attack drawn from the set
    after_ours: Passing
    after_popular: Passing
    intrusions: tuple[Replayed, ...]  # the least seen today first


class Raised(msgspec.Struct, frozen=True):
    technique: str
    name: str
    detection_before: float
    detection_after: float


class Backtest(Result, frozen=True):
    """How the plan would have done on real intrusions, beside a list of the most popular techniques.

    Attributes:
        sets: The scores of each set of intrusions, and what would have become of each intrusion.
        plan, popularity_list: The two sets of new detections that were compared.
        without_campaigns: Whether both were chosen as if ATT&CK had recorded no campaign.
        notes: What was assumed or left out.
    """

    sets: tuple[SetScore, ...]
    plan: tuple[Raised, ...]
    popularity_list: tuple[Raised, ...]
    without_campaigns: bool
    notes: tuple[str, ...]

    _table = "sets"
