"""A directory's objects and the links between them, kept small enough for tens of millions.

The functions add what BloodHound works out after ingest, and so is in no file.
"""

import re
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
DOMAIN_USERS, DOMAIN_COMPUTERS = "513", "515"
AUTHENTICATED_USERS, EVERYONE = "S-1-5-11", "S-1-1-0"
IN_A_DOMAIN = re.compile(r"(S-1-5-21(?:-\d+){3})-(?:500|512|516|518|519|526|527)", re.IGNORECASE)
BUILT_IN = ("S-1-5-9", "S-1-5-32-544")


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


def derive_links(directory: Directory) -> None:
    for at in directory.of_type("domains"):
        if at in directory.names:
            directory.domains[directory.objects.ids[at].upper()] = directory.names[at].upper()
    _everyone(directory)
    _dcsync(directory)


def _everyone(directory: Directory) -> None:
    """Each account of a domain is among its Authenticated Users, and among those of domains that trust it."""
    objects = directory.objects

    def named(id_: str, name: str, sid: str) -> int:
        directory.names.setdefault(objects[id_], f"{name}@{directory.domains[sid]}")
        return objects[id_]

    def authenticated(sid: str) -> int:
        return named(f"{directory.domains[sid]}-{AUTHENTICATED_USERS}", "AUTHENTICATED USERS", sid)

    def accounts(sid: str) -> list[int]:
        return [
            at for rid in (DOMAIN_USERS, DOMAIN_COMPUTERS) if (at := objects.find(f"{sid}-{rid}")) is not None
        ]

    members, groups = directory.of_kind("MemberOf")
    usual = [at for sid in directory.domains for at in accounts(sid)]
    in_usual = directory.mask(members[np.isin(groups, usual)])
    for at in directory.of_type("users") + directory.of_type("computers"):
        if not in_usual[at] and (sid := objects.ids[at].upper().rpartition("-")[0]) in directory.domains:
            directory.link(at, authenticated(sid), "MemberOf")
    for sid, name in directory.domains.items():
        directory.link_all(accounts(sid), [authenticated(sid)], "MemberOf")
        directory.link(authenticated(sid), named(f"{name}-{EVERYONE}", "EVERYONE", sid), "MemberOf")
    for trusted, trusting, in_forest in sorted(directory.trusts):
        if in_forest:
            directory.link(objects[trusted], objects[trusting], "SameForestTrust")
        if {trusted, trusting} <= directory.domains.keys():
            # Only inside a forest does trust pass on to a third domain.
            sources = [authenticated(trusted)] if in_forest else accounts(trusted)
            directory.link_all(sources, [authenticated(trusting)], "MemberOf")


def _dcsync(directory: Directory) -> None:
    """It takes two rights, which may come through different groups."""
    rights = [directory.of_kind(kind) for kind in ("GetChanges", "GetChangesAll")]
    for domain in np.intersect1d(rights[0][1], rights[1][1]).tolist():
        first, second = (directory.with_members(holders[on == domain]) for holders, on in rights)
        directory.link_all(np.flatnonzero(first & second), [domain], "DCSync")


def tier_zero(directory: Directory) -> Bools:
    def is_root(at: int, id_: str) -> bool:
        if found := IN_A_DOMAIN.fullmatch(id_):  # A computer's own accounts have such numbers too.
            return at in directory.types or found[1].upper() in directory.domains
        return id_.upper().endswith(BUILT_IN) or id_.upper() in directory.domains

    roots = [at for at, id_ in enumerate(directory.objects.ids) if is_root(at, id_)]
    holders = [at for at in directory.of_type("containers") if _is_admin_holder(directory.names.get(at, ""))]
    return directory.with_members(
        [*roots, *directory.of_type("domains"), *holders, *directory.tagged_tier_zero]
    )


def _is_admin_holder(name: str) -> bool:
    return name.upper().partition("@")[0] == "ADMINSDHOLDER"


def ordinary_users(directory: Directory, is_tier_zero: Bools) -> Bools:
    """Enabled people outside Tier Zero. Managed and trust accounts end in $, and nobody logs on with them."""
    users = directory.of_type("users")
    is_stated = any(at in directory.enabled for at in users)
    if users and not is_stated:
        directory.notes.append(
            "The collection does not say which users are enabled, so all count as entries."
        )
    people = (at for at in users if not directory.names.get(at, "").partition("@")[0].endswith("$"))
    return directory.mask(at for at in people if directory.enabled.get(at, not is_stated)) & ~is_tier_zero
