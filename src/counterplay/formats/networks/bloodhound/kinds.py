"""BloodHound's kinds of edge: which an attacker can cross, by what technique, and what decoy fits there.

The techniques are our own reading of each kind's abuse. A kind with none is crossed with no action to see.
"""

from functools import cache
from typing import NamedTuple

SESSION = "a decoy session of {target} on {source}"
HOST = "a decoy host like {target}, which {source} seems able to log on to"
SECRET = "a decoy like {target}, whose password {source} seems able to read"
OBJECT = "a decoy like {target}, which {source} seems able to take over"
OTHER = "a decoy like {target}, which {source} seems to lead to"


class Kind(NamedTuple):
    technique: str
    decoy: str  # empty where none can be put


_ROWS = (
    ("MemberOf Contains HasSIDHistory DCFor", "", ""),
    ("GPLink", "T1484.001", ""),
    ("SameForestTrust", "T1134.005", ""),
    ("DCSync", "T1003.006", ""),
    ("CoerceToTGT", "T1187", ""),
    ("HasSession", "T1003.001", SESSION),
    ("AdminTo", "T1021.002", HOST),
    ("CanRDP", "T1021.001", HOST),
    ("ExecuteDCOM", "T1021.003", HOST),
    ("CanPSRemote", "T1021.006", HOST),
    ("SQLAdmin", "T1505.001", HOST),
    ("AllowedToDelegate AllowedToAct", "T1550.003", HOST),
    ("ReadLAPSPassword ReadGMSAPassword SyncLAPSPassword", "T1555", SECRET),
    ("DumpSMSAPassword", "T1003.004", SECRET),
    ("AddMember AddSelf", "T1098.007", OBJECT),
    ("WriteSPN", "T1558.003", OBJECT),
    ("WriteGPLink", "T1484.001", OBJECT),
    ("Owns OwnsLimitedRights WriteDacl WriteOwner WriteOwnerLimitedRights", "T1222.001", OBJECT),
    ("GenericAll GenericWrite AllExtendedRights ForceChangePassword", "T1098", OBJECT),
    ("AddKeyCredentialLink AddAllowedToAct WriteAccountRestrictions", "T1098", OBJECT),
)
TRAVERSABLE = {name: Kind(technique, decoy) for names, technique, decoy in _ROWS for name in names.split()}
_FACTS = """
    GetChanges GetChangesAll GetChangesInFilteredSet Enroll AutoEnroll EnrollOnBehalfOf
    ManageCA ManageCertificates WritePKIEnrollmentFlag WritePKINameFlag OwnsRaw WriteOwnerRaw CrossForestTrust
    EnterpriseCAFor ExtendedByPolicy HostsCAService IssuedSignedBy LocalToComputer MemberOfLocalGroup
    NTAuthStoreFor OIDGroupLink ProtectAdminGroups PublishedTo RemoteInteractiveLogonPrivilege RootCAFor
    TrustedForNTAuth DelegatedEnrollmentAgent
"""
NOT_TRAVERSABLE = frozenset(_FACTS.split())
NOT_DERIVED = (
    "ADCS escalations, GoldenCert, NTLM relays, SyncLAPSPassword, SpoofSIDHistory, AbuseTGTDelegation and "
    "HasTrustKeys"
)

# There is one of each in a domain, so a look-alike would fool nobody.
UNIQUE_TYPES = frozenset(
    {"domains", "containers", "rootcas", "aiacas", "enterprisecas", "ntauthstores", "issuancepolicies"}
)
WRITING_TO = {"groups": "T1098.007", "gpos": "T1484.001", "ous": "T1484.001", "domains": "T1003.006"}


@cache
def crossing(names: tuple[str, ...], target_type: str) -> Kind:
    """All the kinds between two objects, as one step. The attacker takes whichever suits it."""
    kinds = [TRAVERSABLE.get(name, Kind("", OTHER)) for name in names]
    techniques = {WRITING_TO.get(target_type, id_) if id_ == "T1098" else id_ for id_, _ in kinds}
    takes_decoy = all(kind.decoy for kind in kinds) and target_type not in UNIQUE_TYPES
    return Kind("" if "" in techniques else " ".join(sorted(techniques)), kinds[0].decoy * takes_decoy)
