"""SharpHound's files, versions 5 and 6, streamed into a directory.

The records hold only the parts that we read. Descriptions and passwords are never even decoded.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct, field

from counterplay.core.errors import InputError, quoted
from counterplay.core.io.archives import Member, most_unpacked
from counterplay.core.io.files import convert, decode, parse_json
from counterplay.formats.networks.bloodhound.directory import SOURCE_SHIFT, TARGET_SHIFT, Directory

START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*("meta"\s*:\s*\{[^{}]*\}\s*,\s*)?"data"\s*:\s*(\[|null)')
LOCAL_GROUPS = {"544": "AdminTo", "555": "CanRDP", "562": "ExecuteDCOM", "580": "CanPSRemote"}
# Older collectors write these as numbers.
INBOUND, OUTBOUND = (1, 3, "Inbound", "Bidirectional"), (2, 3, "Outbound", "Bidirectional")
IN_FOREST = (0, 1, "ParentChild", "CrossLink", "TreeRoot")


class _Pascal(Struct, rename="pascal", gc=False):
    pass


class Reference(_Pascal):
    object_identifier: str | None = None


References = list[Reference] | None


class Ace(_Pascal):
    right_name: str
    principal: str | None = field(name="PrincipalSID")


class Session(_Pascal):
    user: str | None = field(name="UserSID")
    computer: str | None = field(default=None, name="ComputerSID")


class Sessions(_Pascal):
    results: list[Session] | None = None
    collected: bool | None = None


class LocalGroup(Reference):
    results: References = None
    collected: bool | None = None


class PolicyChanges(_Pascal):
    local_admins: References = None
    remote_desktop_users: References = None
    dcom_users: References = None
    remote_users: References = field(default=None, name="PSRemoteUsers")
    affected_computers: References = None


class PolicyLink(_Pascal):
    policy: str | None = field(name="GUID")


class ServiceTarget(_Pascal):
    computer: str | None = field(name="ComputerSID")
    service: str = "SQLAdmin"


class Trust(_Pascal):
    target_domain_sid: str | None = None
    target_domain_name: str | None = None
    trust_direction: int | str | None = None
    trust_type: int | str | None = None


class Properties(Struct, gc=False):
    name: str | None = None
    domain: str | None = None
    domainsid: str | None = None
    enabled: bool | None = None
    unconstraineddelegation: bool | None = None


class Record(Reference):
    """Any type's. A file states its type only at its end."""

    properties: Properties | None = None
    is_deleted: bool | None = None
    aces: list[Ace] | None = None
    members: References = None
    primary_group: str | None = field(default=None, name="PrimaryGroupSID")
    contained_by: Reference | None = None
    child_objects: References = None
    links: list[PolicyLink] | None = None
    policy_changes: PolicyChanges | None = field(default=None, name="GPOChanges")
    trusts: list[Trust] | None = None
    allowed_to_delegate: list[Reference | str] | None = None
    allowed_to_act: References = None
    sid_history: References = field(default=None, name="HasSIDHistory")
    managed_accounts: References = field(default=None, name="DumpSMSAPassword")
    services: list[ServiceTarget] | None = field(default=None, name="SPNTargets")
    spn_targets: list[ServiceTarget] | None = None  # as some collectors spell it
    is_controller: bool | None = field(default=None, name="IsDC")
    sessions: Sessions | None = None
    privileged_sessions: Sessions | None = None
    registry_sessions: Sessions | None = None
    local_groups: list[LocalGroup] | None = None
    # Before LocalGroups, these four had a key each.
    local_admins: LocalGroup | None = None
    remote_desktop_users: LocalGroup | None = None
    dcom_users: LocalGroup | None = None
    remote_users: LocalGroup | None = field(default=None, name="PSRemoteUsers")
    # A file of sessions has only these.
    user: str | None = field(default=None, name="UserSID")
    computer: str | None = field(default=None, name="ComputerSID")


class _Meta(msgspec.Struct):
    type: str


class _Rest(msgspec.Struct):
    meta: _Meta


_batch = msgspec.json.Decoder(list[Record | str | None], strict=False)


def is_sharphound(file: Member) -> bool:
    return bool(START.match(file.head()))


def add_sharphound(directory: Directory, file: Member, on_bytes: Callable[[int], None]) -> None:
    from counterplay.core.io.json_stream import JsonStream  # It loads Numba, which other formats do without.

    recorded, bare_ids, others = list[int](), list[str](), 0
    with file.opened() as stream:
        json = JsonStream(stream, most_unpacked(file.size))
        for key, batch in json.batches():
            for record in _records(batch, len(recorded) + len(bare_ids) + others) if key == "data" else ():
                if isinstance(record, str):
                    bare_ids.append(record)
                elif record and record.object_identifier:
                    recorded.append(_add_object(directory, record, record.object_identifier))
                elif record and record.user and record.computer:
                    _add_session(directory, directory.objects[record.computer], record.user)
                else:
                    others += 1
            directory.require_room()
            on_bytes(json.bytes_read)
        type_ = convert(parse_json(decode(bytes(json.rest))), _Rest).meta.type.casefold()
        if type_ == "azure":
            raise InputError("this is AzureHound's data, which is not read. Pass SharpHound's files alone.")
        if type_ == "deleted":
            directory.deleted.update(recorded, map(directory.objects.__getitem__, bare_ids))
        elif (others or bare_ids) and not recorded and type_ != "sessions":
            raise InputError(f"no record of the type {quoted(type_)} has an ObjectIdentifier.")
        else:
            directory.types |= dict.fromkeys(recorded, type_)
            directory.passed_over["records with no ID"] += others + len(bare_ids)


def _records(batch: bytes, before: int) -> list[Record | str | None]:
    try:
        return _batch.decode(batch)
    except msgspec.ValidationError as error:
        cause = re.sub(r"`\$\[(\d+)\]", lambda at: f"`data[{int(at[1]) + before}]", str(error))
        raise InputError(f"{cause}.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = re.sub(r" \(byte \d+\)", "", str(error))
        raise InputError(f"from data[{before}] on, this is not valid JSON in UTF-8 ({cause}).") from None


def _add_object(directory: Directory, record: Record, id_: str) -> int:
    objects, kinds, link, add = directory.objects, directory.kinds, directory.link, directory.links.append
    at, properties = objects[id_], record.properties or Properties()
    if record.is_deleted:
        directory.deleted.add(at)
    if properties.name:
        directory.names.setdefault(at, properties.name)
    if properties.enabled is not None:  # Records may repeat.
        directory.enabled[at] = properties.enabled or directory.enabled.get(at, False)
    domain = properties.domainsid or id_.rpartition("-")[0]
    if properties.domain and id_.startswith(domain) and (properties.domainsid or record.primary_group):
        directory.domains.setdefault(domain.upper(), properties.domain.upper())

    to_this = at << TARGET_SHIFT
    for ace in record.aces or ():  # Nine tenths of a collection.
        if ace.principal:
            add(objects[ace.principal] << SOURCE_SHIFT | to_this | kinds[ace.right_name])
    for kind, sources in (
        ("MemberOf", record.members),
        ("AllowedToAct", record.allowed_to_act),
        ("Contains", record.contained_by and [record.contained_by]),
        ("GPLink", [item.policy for item in record.links or ()]),
    ):
        for source in _numbers(directory, sources) if sources else ():
            link(source, at, kind)
    for kind, targets in (
        ("MemberOf", record.primary_group and [record.primary_group]),
        ("Contains", record.child_objects),
        ("AllowedToDelegate", record.allowed_to_delegate),
        ("HasSIDHistory", record.sid_history),
        ("DumpSMSAPassword", record.managed_accounts),
        ("DCFor", [domain] if record.is_controller else None),
        ("CoerceToTGT", [domain] if properties.unconstraineddelegation else None),
        *((item.service, [item.computer]) for item in record.services or record.spn_targets or ()),
    ):
        for target in _numbers(directory, targets) if targets else ():
            link(at, target, kind)
    _add_logons(directory, record, at)
    if record.policy_changes:
        _add_policy_changes(directory, record.policy_changes)
    for trust in record.trusts or ():
        _add_trust(directory, id_.upper(), trust)
    return at


def _numbers(directory: Directory, items: Iterable[Reference | str | None] | None) -> list[int]:
    ids = (item.object_identifier if isinstance(item, Reference) else item for item in items or ())
    return [directory.objects[id_] for id_ in ids if id_]


def _add_session(directory: Directory, computer: int, user: str) -> None:
    """Whoever holds the computer can take the credentials of the user."""
    directory.with_sessions.add(computer)
    directory.link(computer, directory.objects[user], "HasSession")


def _add_logons(directory: Directory, record: Record, at: int) -> None:
    for sessions in filter(None, (record.sessions, record.privileged_sessions, record.registry_sessions)):
        if sessions.collected:
            directory.with_sessions.add(at)
        for session in sessions.results or ():
            if session.user:
                _add_session(
                    directory, directory.objects[session.computer] if session.computer else at, session.user
                )
    groups: list[tuple[str, LocalGroup | None]] = [
        *zip(LOCAL_GROUPS, _older_groups(record), strict=True),
        *(((group.object_identifier or "").rpartition("-")[2], group) for group in record.local_groups or ()),
    ]
    for number, group in groups:
        if group and number in LOCAL_GROUPS:
            if group.collected or group.results:
                directory.with_local_groups.add(at)
            for member in _numbers(directory, group.results):
                directory.link(member, at, LOCAL_GROUPS[number])


def _older_groups(holder: Record | PolicyChanges) -> tuple[Any, ...]:
    return holder.local_admins, holder.remote_desktop_users, holder.dcom_users, holder.remote_users


def _add_policy_changes(directory: Directory, changes: PolicyChanges) -> None:
    computers = _numbers(directory, changes.affected_computers)
    for kind, members in zip(LOCAL_GROUPS.values(), _older_groups(changes), strict=True):
        directory.link_all(_numbers(directory, members), computers, kind)


def _add_trust(directory: Directory, domain: str, trust: Trust) -> None:
    if other := (trust.target_domain_sid or "").upper():
        if trust.target_domain_name:
            directory.domains.setdefault(other, trust.target_domain_name.upper())
        if trust.trust_direction in INBOUND:
            directory.trusts.add((domain, other, trust.trust_type in IN_FOREST))
        if trust.trust_direction in OUTBOUND:
            directory.trusts.add((other, domain, trust.trust_type in IN_FOREST))
