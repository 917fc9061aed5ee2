"""The parts of SharpHound's records that we read. Descriptions and passwords are never even decoded."""

from msgspec import Struct, field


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
