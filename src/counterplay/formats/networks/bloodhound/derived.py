"""What BloodHound works out after ingest, and so is in no file."""

import re

import numpy as np

from counterplay.core.arrays import Bools
from counterplay.formats.networks.bloodhound.directory import Directory

DOMAIN_USERS, DOMAIN_COMPUTERS = "513", "515"
AUTHENTICATED_USERS, EVERYONE = "S-1-5-11", "S-1-1-0"
IN_A_DOMAIN = re.compile(r"(S-1-5-21(?:-\d+){3})-(?:500|512|516|518|519|526|527)", re.IGNORECASE)
BUILT_IN = ("S-1-5-9", "S-1-5-32-544")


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
