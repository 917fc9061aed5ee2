"""From the rows of a coverage file to d(t), the chance that one use of a technique raises an alert."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from statistics import fmean

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, Problems, listed, require_range
from counterplay.core.results import Result, html_table
from counterplay.knowledge.attack import Attack, find_platforms, parent_of, technique_ids_in
from counterplay.knowledge.logs import DeadRule, Logs
from counterplay.knowledge.measured import measured
from counterplay.knowledge.outcomes import Outcome
from counterplay.knowledge.releases import default_attack
from counterplay.knowledge.remap import live_ids, why_not_live
from counterplay.knowledge.rules import Rule
from counterplay.knowledge.scales import Scale

_Targets = dict[str, tuple[str, ...]]  # the live techniques that each ID stands for


class Row(msgspec.Struct, frozen=True):
    """What a file says of one technique ID."""

    place: str
    technique: str
    score: float | None = None  # on the file's scale
    chance: float | None = None  # stated outright, whatever the scale
    ceiling: float | None = None
    effort: float | None = None
    is_rule: bool = False  # whether it rates one of the technique's rules, and not the technique


class Tested(msgspec.Struct, frozen=True):
    runs: int
    alerts: int


class CoverageSummary(Result, frozen=True):
    """What we understood of a coverage file, as it is printed and saved."""

    source: str | None
    attack: str
    scale: str
    scale_figures: tuple[float, ...]
    detection: dict[str, float]
    listed: tuple[str, ...]
    ceiling: dict[str, float]
    effort: dict[str, float]
    remapped: dict[str, tuple[str, ...]]
    not_understood: dict[str, str]
    notes: tuple[str, ...]
    scaled: tuple[str, ...] = ()
    tested: dict[str, Tested] = msgspec.field(default_factory=dict)
    estimated: tuple[str, ...] = ()
    doubt: dict[str, float] = msgspec.field(default_factory=dict)
    # Only the chances that differ from `detection`.
    by_platform: dict[str, dict[str, float]] = msgspec.field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    dead_rules: tuple[DeadRule, ...] = ()
    platforms: tuple[str, ...] = ()


class Evidence(msgspec.Struct, frozen=True):
    """All that a coverage is worked out from."""

    scores: tuple[Coverage, ...] = ()  # of each layer or sheet
    rules: tuple[Rule, ...] = ()
    scale: Scale = Scale.parse("count")  # of the rules
    rule_source: str | None = None
    rule_notes: tuple[str, ...] = ()
    logs: Logs | None = None  # None where the team has not said what it collects
    outcomes: tuple[Outcome, ...] = ()
    notes: tuple[str, ...] = ()  # on the logs and the tests
    test_source: str | None = None


class Coverage(msgspec.Struct, frozen=True):
    """A team's chance of an alert for each technique, from `read_coverage` or `coverage_from_scores`.

    Attributes:
        attack: The ATT&CK release that the IDs belong to.
        scale: How the scores became chances.
        detection: The chance for every live technique.
        listed: The techniques with a value of their own.
        ceiling: The best chance that a new detection can reach, where that is limited.
        effort: What a new detection costs, where that is not 1.
        remapped: Each old ID, and the live ones that took its score.
        not_understood: Each ID that was not used, and why.
        notes: What was assumed or passed over.
        source: The file's name.
        scaled: The techniques whose chance rests on a scale, which adds to our doubt about it.
        stated: The techniques that a row gives a chance outright, whatever the scale.
        tested: For each technique with tests of its own, their number and how many alerted.
        estimated: The untested techniques whose chance was estimated or moved by the tests of others.
        doubt: Where tests have narrowed it, each technique's correlation through the team's level.
        by_platform: The chances on each platform, where rules or tests make them differ. `detection` counts
            a rule wherever it runs.
        rules, dead_rules: The rules that count, and those whose logs are not collected.
        evidence: What it was worked out from, where it was read from files.
        platforms: Those that `detection` is for, after `on`.
    """

    attack: Attack
    scale: Scale
    detection: dict[str, float]
    listed: frozenset[str]
    ceiling: dict[str, float]
    effort: dict[str, float]
    remapped: dict[str, tuple[str, ...]]
    not_understood: dict[str, str]
    notes: tuple[str, ...]
    source: str | None = None
    scaled: frozenset[str] = frozenset()
    stated: frozenset[str] = frozenset()
    tested: dict[str, Tested] = {}
    estimated: frozenset[str] = frozenset()
    doubt: dict[str, float] = {}
    by_platform: dict[str, dict[str, float]] = {}
    rules: tuple[Rule, ...] = ()
    dead_rules: tuple[DeadRule, ...] = ()
    evidence: Evidence | None = None
    platforms: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Coverage of {len(self.listed)} techniques, scale {self.scale}, {self.attack.title}>"

    def _repr_html_(self) -> str:
        return html_table({id_: self.detection[id_] for id_ in sorted(self.listed)})

    def raised(self, chances: Mapping[str, float]) -> Coverage:
        """With better detections of just these IDs."""

        def better(detection: dict[str, float]) -> dict[str, float]:
            return detection | {
                id_: chance for id_, chance in chances.items() if chance > detection.get(id_, 1)
            }

        by_platform = {name: better(detection) for name, detection in self.by_platform.items()}
        return msgspec.structs.replace(self, detection=better(self.detection), by_platform=by_platform)

    def on(self, platforms: Iterable[str]) -> Coverage:
        """With `detection` as it is on the first of `platforms` that each technique runs on."""
        names = tuple(
            name
            for given in ([platforms] if isinstance(platforms, str) else platforms)
            for name in find_platforms(self.attack, [given])
        )
        if not names or not self.by_platform:
            return msgspec.structs.replace(self, platforms=names or self.platforms)
        techniques = self.attack.techniques
        detection = {id_: self.by_platform[item.first_of(names)][id_] for id_, item in techniques.items()}
        return msgspec.structs.replace(self, detection=detection, platforms=names)

    def summary(self) -> CoverageSummary:
        return CoverageSummary(
            source=self.source,
            attack=self.attack.title,
            scale=self.scale.name,
            scale_figures=self.scale.figures,
            detection=self.detection,
            listed=tuple(sorted(self.listed)),
            ceiling=self.ceiling,
            effort=self.effort,
            remapped=self.remapped,
            not_understood=self.not_understood,
            notes=self.notes,
            scaled=tuple(sorted(self.scaled)),
            tested=self.tested,
            estimated=tuple(sorted(self.estimated)),
            doubt=self.doubt,
            by_platform={
                name: {id_: chance for id_, chance in there.items() if chance != self.detection[id_]}
                for name, there in self.by_platform.items()
            },
            rules=self.rules,
            dead_rules=self.dead_rules,
            platforms=self.platforms,
        )


def correlations(coverage: Coverage | CoverageSummary, techniques: Iterable[str]) -> list[float]:
    """How strongly a miss of each goes with other misses, through the team's unknown level."""
    scaled = set(coverage.scaled)
    return [coverage.doubt.get(id_, measured().correlation(id_ in scaled)) for id_ in techniques]


@checked
def coverage_from_scores(
    scores: Mapping[str, float], *, scale: str = "probability", attack: Attack | None = None
) -> Coverage:
    """Build coverage without a file, by the rules that apply to files.

    Args:
        scores: A score for each technique ID, such as `{"T1059.001": 0.6}`.
        scale: What the scores mean: "probability", "percent", "count", "dettect" or "presence".
        attack: The ATT&CK release, from `read_attack`. By default, the one that every command uses.
    """
    rows = [Row(key, id_, score) for key, score in scores.items() for id_ in technique_ids_in(key) or [key]]
    return build_coverage(rows, Scale.parse(scale), attack or default_attack())


def build_coverage(rows: Sequence[Row], scale: Scale, attack: Attack, notes: Iterable[str] = ()) -> Coverage:
    _check(rows, scale)
    targets = {row.technique: live_ids(attack, row.technique) for row in rows}
    if targets and not any(targets.values()):
        raise InputError(
            f"none of its IDs ({listed(targets, 5)}) is a live technique of {attack.title}. "
            "For another domain or release, pass its STIX bundle with `attack=`."
        )

    doubts: list[str] = []

    def settled(
        what: str, values: dict[str, list[float]], worst: Callable[[list[float]], float]
    ) -> dict[str, float]:
        """Doubt never counts in the defender's favour."""
        if uneven := sorted(id_ for id_, found in values.items() if len(set(found)) > 1):
            which = "lowest" if worst is min else "highest"
            doubts.append(f"{what} that disagree, where the {which} counts: {', '.join(uneven)}.")
        return {id_: worst(found) for id_, found in values.items()}

    own = settled("Scores", _chances(rows, scale, targets), min)
    ceiling = settled("Ceilings", _values(rows, "ceiling", targets), min)
    effort = settled("Efforts", _values(rows, "effort", targets), max)
    remapped = {id_: live for id_, live in sorted(targets.items()) if live and live != (id_,)}
    lost = {id_: why_not_live(attack, id_) for id_, live in sorted(targets.items()) if not live}
    return Coverage(
        attack=attack,
        scale=scale,
        detection=_spread(own, scale, attack),
        listed=frozenset(own),
        ceiling=_inherited(ceiling, attack),
        effort=_inherited(effort, attack),
        remapped=remapped,
        not_understood=lost,
        notes=(f"Scale {scale.name}: {scale.meaning}.", *notes, *doubts, *id_notes(remapped, lost, attack)),
        scaled=frozenset(() if scale.is_chance else attack.techniques),
        stated=frozenset(
            id_ for row in rows for id_ in targets[row.technique] if row.chance == own.get(id_, -1)
        ),
    )


def combine(sources: Sequence[Coverage]) -> Coverage:
    """Each technique's highest chance. Two sources may describe the same rule, so chances do not add up."""
    if len(sources) == 1:
        return sources[0]

    def highest(tables: Iterable[dict[str, float]]) -> dict[str, float]:
        best: dict[str, float] = {}
        for table in tables:
            best |= {id_: max(value, best.get(id_, value)) for id_, value in table.items()}
        return best

    attack, detection = sources[0].attack, highest(source.detection for source in sources)
    rated = {id_ for source in sources if not source.scale.is_tally for id_ in source.listed}
    # More doubt would let a further source make the result worse, so a stated chance keeps its own.
    stated = {
        id_ for at in sources for id_, chance in at.detection.items() if chance and id_ not in at.scaled
    }
    return Coverage(
        attack=attack,
        scale=Scale("combined", ()),
        detection=with_parents(detection, attack, rated),
        listed=frozenset(id_ for source in sources for id_ in source.listed),
        ceiling=highest(source.ceiling for source in sources),
        effort=highest(source.effort for source in sources),
        remapped={id_: live for source in sources for id_, live in source.remapped.items()},
        not_understood={id_: why for source in sources for id_, why in source.not_understood.items()},
        notes=(
            f"Each technique takes its highest chance in the {len(sources)} sources.",
            *(f"{source.source}: {note}" for source in sources for note in source.notes),
        ),
        source=" + ".join(str(source.source) for source in sources),
        scaled=frozenset().union(*(source.scaled for source in sources)) - stated,
    )


def _check(rows: Sequence[Row], scale: Scale) -> None:
    with Problems() as problems:
        for row in rows:
            with problems.at(row.place):
                if row.score is not None:
                    scale.check(row.score)
                require_range("the chance of detection", row.chance or 0, 0, 1)
                require_range("the ceiling", row.ceiling or 0, 0, 1)
                require_range("the effort", row.effort or 0, 0)


def _chances(rows: Sequence[Row], scale: Scale, targets: _Targets) -> dict[str, list[float]]:
    """Every chance that the rows give each live technique. Of its rules, only the best speaks for it."""

    def chance_of(row: Row) -> float:
        return max(row.chance or 0.0, scale.chance(row.score or 0))

    landed: dict[str, dict[str, list[Row]]] = defaultdict(dict)  # then by the ID as written
    for row in rows:
        for target in targets[row.technique] if (row.score, row.chance) != (None, None) else ():
            landed[target].setdefault(row.technique, []).append(row)
    chances: dict[str, list[float]] = {}
    for target, by_id in landed.items():
        own = [row for group in by_id.values() for row in group]
        are_rules, stated = all(row.is_rule for row in own), any(row.chance is not None for row in own)
        if stated and not are_rules and not scale.is_chance:
            # A stated chance records a finished detection, so it outweighs what a scale only assumes.
            chances[target] = [chance_of(row) for row in own if row.chance is not None or not chance_of(row)]
            continue
        chances[target] = []
        for pick in (max,) if are_rules else (min, max):
            picked = [pick(group, key=chance_of) for group in by_id.values()]
            if scale.name == "count":  # Rules under an old ID add to those under the new.
                total = scale.chance(sum(row.score or 0 for row in picked))
                chances[target].append(max(total, *map(chance_of, picked)))
            else:
                chances[target].append(pick(map(chance_of, picked)))
    return chances


def _values(rows: Sequence[Row], field: str, targets: _Targets) -> dict[str, list[float]]:
    values = defaultdict(list)
    for row in rows:
        if (value := getattr(row, field)) is not None:
            for target in targets[row.technique]:
                values[target].append(value)
    return values


def _spread(own: dict[str, float], scale: Scale, attack: Attack) -> dict[str, float]:
    """Fill in the parents and sub-techniques that the file does not list."""
    known = _inherited(own, attack) if scale.is_rating else own
    detection = {technique: known.get(technique, 0.0) for technique in attack.techniques}
    return with_parents(detection, attack, () if scale.is_tally else own)


def with_parents(detection: dict[str, float], attack: Attack, rated: Container[str]) -> dict[str, float]:
    for parent, children in attack.children.items():
        if parent not in rated:
            detection[parent] = max(detection[parent], fmean(detection[child] for child in children))
    return detection


def _inherited(own: dict[str, float], attack: Attack) -> dict[str, float]:
    return {id_: own[parent_of(id_)] for id_ in attack.techniques if parent_of(id_) in own} | own


def id_notes(remapped: dict[str, tuple[str, ...]], lost: dict[str, str], attack: Attack) -> list[str]:
    groups: dict[str, list[str]] = {}
    for id_, live in remapped.items():
        why = "Revoked IDs, read as their successors" if id_ in attack.revoked else "v19 IDs, carried back"
        groups.setdefault(why, []).append(f"{id_} -> {' + '.join(live)}")
    for id_, why in lost.items():
        groups.setdefault(f"IDs not used ({why})", []).append(id_)
    return [f"{why}: {', '.join(ids)}." for why, ids in groups.items()]
