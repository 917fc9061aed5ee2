"""A directory's objects and the links between them, kept small enough for tens of millions."""

from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from counterplay.core.arrays import Bools, Ints
from counterplay.core.errors import InputError
from counterplay.decoys.graph import reachable
from counterplay.formats.networks.bloodhound.kinds import NOT_TRAVERSABLE, TRAVERSABLE

# A link is one number: its source, its target and its kind.
SOURCE_SHIFT, TARGET_SHIFT = 39, 15
MAX_OBJECTS, MAX_KINDS, MAX_LINKS = 2**24, 2**15, 200_000_000


class _Numbers(dict[str, int]):
    """Numbers each ID on first sight. BloodHound compares IDs in any letter case."""

    def __init__(self, what: str, most: int, known: Iterable[str] = ()) -> None:
        self.what, self.most, self.ids = what, most, list(known)
        self._by_upper = {id_.upper(): at for at, id_ in enumerate(self.ids)}

    def __missing__(self, id_: str) -> int:
        upper = id_.strip().upper()
        number = self[id_] = self._by_upper.setdefault(id_ if upper == id_ else upper, len(self.ids))
        if number == len(self.ids):
            if number == self.most:
                raise InputError(f"it holds more than the limit of {self.most:,} {self.what}.")
            self.ids.append(id_.strip())
        return number

    def find(self, id_: str) -> int | None:
        return self._by_upper.get(id_.upper())


class Directory:
    def __init__(self) -> None:
        self.objects = _Numbers("objects", MAX_OBJECTS)
        self.kinds = _Numbers("kinds of edge", MAX_KINDS, [*TRAVERSABLE, *sorted(NOT_TRAVERSABLE)])
        self.links = array("q")
        self.names: dict[int, str] = {}
        self.types: dict[int, str] = {}  # of those with a record, as "users" or "gpos"
        self.domains: dict[str, str] = {}  # names by SID
        self.enabled: dict[int, bool] = {}
        self.deleted: set[int] = set()
        self.tagged_tier_zero: set[int] = set()
        self.with_sessions: set[int] = set()  # computers whose sessions were collected
        self.with_local_groups: set[int] = set()
        self.trusts: set[tuple[str, str, bool]] = (
            set()
        )  # the trusted SID, the trusting, and whether in a forest
        self.own_kinds: set[int] = set()  # OpenGraph's, which are crossed although we do not know them
        self.passed_over = Counter[str]()
        self.notes: list[str] = []

    def link(self, source: int, target: int, kind: str) -> None:
        self.links.append(source << SOURCE_SHIFT | target << TARGET_SHIFT | self.kinds[kind])

    def link_all(self, sources: Iterable[int], targets: Iterable[int], kind: str) -> None:
        tails, heads = np.fromiter(sources, np.int64), np.fromiter(targets, np.int64)
        self.require_room(len(tails) * len(heads))
        self.links.frombytes(
            (tails[:, None] << SOURCE_SHIFT | heads << TARGET_SHIFT | self.kinds[kind]).tobytes()
        )

    def require_room(self, more: int = 0) -> None:
        if len(self.links) + more > MAX_LINKS:
            raise InputError(f"it holds more than the limit of {MAX_LINKS:,} links.")

    def of_kind(self, kind: str) -> tuple[Ints, Ints]:
        """Sources and targets."""
        links = np.frombuffer(self.links, np.int64)
        return ends_of(self.without_deleted(links[kinds_of(links) == self.kinds[kind]]))

    def without_deleted(self, links: Ints) -> Ints:
        if not self.deleted:
            return links
        (sources, targets), is_deleted = ends_of(links), self.mask(self.deleted)
        return links[~(is_deleted[sources] | is_deleted[targets])]

    def mask(self, objects: Iterable[int]) -> Bools:
        marked = np.zeros(len(self.objects.ids), np.bool_)
        marked[np.fromiter(objects, np.int64)] = True
        return marked

    def with_members(self, groups: Iterable[int]) -> Bools:
        members, holders = self.of_kind("MemberOf")
        return reachable(holders, members, self.mask(groups))

    def of_type(self, name: str) -> list[int]:
        return [at for at, type_ in self.types.items() if type_ == name and at not in self.deleted]


def ends_of(links: Ints) -> tuple[Ints, Ints]:
    return links >> SOURCE_SHIFT, (links >> TARGET_SHIFT) & (MAX_OBJECTS - 1)


def kinds_of(links: Ints) -> Ints:
    return links & (MAX_KINDS - 1)
