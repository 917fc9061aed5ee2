"""Which platforms a team has, and which of them fit together in one attack."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import Attack, find_platforms
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.evidence import evidence_of
from counterplay.knowledge.logs import names_a_log

_CLOUD = ("Identity Provider", "Office Suite", "IaaS", "SaaS")
_OFFICE = ("Office Suite", "Identity Provider", "SaaS")
# Where else an attack on each platform may reach. The commonest platforms come first.
COMPANIONS: dict[str, tuple[str, ...]] = {
    "Windows": _OFFICE,
    "Linux": ("Containers", "IaaS"),
    **dict.fromkeys(_CLOUD, _CLOUD),
    "macOS": _OFFICE,
    "Containers": ("Linux", "IaaS"),
    "ESXi": (),
    "Network Devices": (),
}
FEWEST_SCORES = 2  # One score could be a stray row, and each further platform changes every figure.
AS_COMPANION = 0.25  # how well a technique of a companion speaks for a setting, beside one of its own
# A technique speaks more for a setting that has few. At 1, small settings would claim the common techniques.
NARROWNESS = 0.7
SMALLEST_SHARE = 0.15

Setting = tuple[str, ...]  # a platform and its companions; none for an attack that may go anywhere


def commonest_first(platforms: Iterable[str]) -> tuple[str, ...]:
    order = list(COMPANIONS)
    return tuple(
        sorted(platforms, key=lambda name: (order.index(name) if name in order else len(order), name))
    )


def settings_of(platforms: Collection[str]) -> list[Setting]:
    return [
        (name, *(other for other in COMPANIONS.get(name, ()) if other != name and other in platforms))
        for name in commonest_first(platforms)
    ] or [()]


def shown_by(coverage: Coverage) -> tuple[str, ...]:
    """The platforms that a team's files show. With nothing to go by, they are all of them."""
    attack, evidence = coverage.attack, evidence_of(coverage)
    if coverage.platforms:
        return coverage.platforms
    if "Windows" not in attack.platforms or attack.domain != "enterprise-attack":
        return ()
    shown = set(evidence.logs.platforms if evidence.logs else ())
    shown.update(at.platform for at in evidence.outcomes if at.platform)
    # Beside a list of logs, a rule that names none may well be one that came with the product.
    rules = [rule for rule in coverage.rules if not evidence.logs or names_a_log(rule)]
    shown |= _needed([rule.platforms for rule in rules], set(), 1)
    scored = {id_ for source in evidence.scores for id_ in source.listed if source.detection[id_]}
    if ids := scored.union(at.technique for at in evidence.outcomes):
        # A score does not say where it holds, so it is taken to be for the commonest platform.
        shown = _needed(
            [attack.techniques[id_].platforms for id_ in ids], shown or {"Windows"}, FEWEST_SCORES
        )
    return tuple(sorted(shown.intersection(attack.platforms) or set(attack.platforms) - {"PRE"}))


def on_main_platforms(coverage: Coverage, platforms: Iterable[str] = ()) -> Coverage:
    """For a step that does not say where it happens: each technique on the commonest platform that it can."""
    if named := find_platforms(coverage.attack, platforms):
        return coverage.on(commonest_first(named))
    return coverage if coverage.platforms else coverage.on(commonest_first(shown_by(coverage)))


def _needed(places: Sequence[Collection[str]], known: set[str], fewest: int) -> set[str]:
    """A few platforms that account for the items, each of which is on one or more of its `places`."""
    left = [set(each) - {"PRE"} for each in places]
    while left := [each for each in left if each and each.isdisjoint(known)]:
        # What can be in only one place settles more than what can be in many.
        narrowest = min(map(len, left))
        counts = Counter(name for each in left if len(each) == narrowest for name in each)
        name = max(commonest_first(counts), key=counts.__getitem__)
        if sum(name in each for each in left) >= fewest:
            known = known | {name}
        else:
            left = [each - {name} for each in left]
    return known


def shares_of(
    attack: Attack, repertoires: Floats, techniques: Sequence[str], settings: list[Setting]
) -> Floats:
    """[actor, setting]: the share of its attacks there, as the mixture that best explains its repertoire."""
    if len(settings) == 1:
        return np.ones((len(repertoires), 1))
    places = [attack.techniques[id_] for id_ in techniques]
    fits = np.array(
        [[max(at.runs_on(each[:1]), AS_COMPANION * at.runs_on(each)) for at in places] for each in settings]
    )

    def fitted(uses: Floats, fits: Floats, prior: Floats) -> Floats:
        """By expectation maximisation, with one more technique that is spread as `prior` is."""
        shares = np.tile(prior, (len(uses), 1))
        for _ in range(30):
            shares = prior + shares * (uses / (shares @ fits + 1e-300) @ fits.T)
            shares /= shares.sum(axis=1, keepdims=True)
        return shares

    used = fits.any(axis=0)
    everyone = np.array([[attack.prevalence[id_] for id_ in techniques]]) * used
    overall = fitted(everyone, fits, np.full(len(settings), 1 / len(settings)))[0]
    shares = fitted(repertoires * used, fits / (fits @ everyone.T) ** NARROWNESS, overall)
    # Small shares would multiply the work, and rest on a technique or two.
    shares *= shares >= np.minimum(shares.max(axis=1, keepdims=True), SMALLEST_SHARE)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
