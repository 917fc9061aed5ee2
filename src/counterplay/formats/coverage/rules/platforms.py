"""Where a rule runs, from the names of its logs in any format."""

import re
from collections.abc import Iterable
from functools import lru_cache

from counterplay.knowledge.attack import Attack

WINDOWS, LINUX, MACOS = (frozenset({name}) for name in ("Windows", "Linux", "macOS"))
HOSTS, SERVERS = WINDOWS | LINUX | MACOS, WINDOWS | LINUX
IAAS, SAAS, CONTAINERS, ESXI = (frozenset({name}) for name in ("IaaS", "SaaS", "Containers", "ESXi"))
OFFICE, IDENTITY = frozenset({"Office Suite"}), frozenset({"Identity Provider"})
DEVICES = frozenset({"Network Devices"})
NOWHERE = frozenset[str]()
EARLIER_NAMES = {
    "Network Devices": ("Network",),
    "Identity Provider": ("Azure AD",),
    "Office Suite": ("Office 365", "Google Workspace"),
}

# Each pattern matches from the start of a word, in a name whose punctuation has become spaces.
# The first that matches decides. An "agent" runs on any host, and a "sensor" watches hosts from outside.
_KUBERNETES = r"kube|k8s|eks\b|aks(audit|\b)|gke\b"
_LOGS = [
    (re.compile(rf"\b(?:{pattern})"), kind, platforms)
    for pattern, kind, platforms in (
        (r"linux|auditd|auditbeat|sshd?\b|system (auth|syslog)|^syslog$|teleport|gravitational", "", LINUX),
        (r"mac ?os|osx\b|jamf", "", MACOS),
        (
            r"windows|win(log|event)|sysmon|powershell|security ?event|^event$|system security|ntlm|iis\b"
            r"|w3ciis|rpc firewall|applocker|active directory$(?<!azure active directory)|wmi\b|adfs"
            r"|events (registry|library|api)|deviceregistry|identity(logon|query|directory)|problemchild"
            r"|zeek (smb|dce|rpc|kerberos|rdp)|(asim|im) ?registry|^exchange$|msexchange",
            "",
            WINDOWS,
        ),
        (r"esxi|vmware ?esx|vcenter|vsphere", "", ESXI),
        (rf"{_KUBERNETES}|container|docker|cloud defend|falco\b", "", CONTAINERS),
        (r"(workspace|g ?suite) login|\w*365 (user ?log|audit azureactive)", "", OFFICE | IDENTITY),
        (
            r"okta|onelogin|auth0|(cisco ?)?duo|ping ?(id|one|federate)|jumpcloud|entra\b|aad|signinlogs"
            r"|^auditlogs$|azure ?(ad\b|active ?directory|audit|pim|risk|identity|graph)|microsoftgraph"
            r"|push ?security",
            "",
            IDENTITY,
        ),
        (r"m365 defender|microsoft ?(defender ?advanced|threat ?protection)|mdatp", "agent", HOSTS),
        (
            r"[om]365|(office|microsoft) ?365|officeactivity|google ?workspace|gworkspace|g ?suite|gdrive"
            r"|email|urlclick|proofpoint|mimecast|sublime",
            "",
            OFFICE,
        ),
        (
            r"aws|amazon|cloudtrail|guardduty|asl\b|ec2\b|s3\b|azure|gcp|google ?(cloud|gcp)|oci\b"
            r"|wiz (?!audit)|storage(blob|file)|upwind|lacework|orca\b|cloud instance",
            "",
            IAAS,
        ),
        (
            r"github|gitlab|bitbucket|circleci|slack|salesforce|snowflake|atlassian|jira|confluence|zoom"
            r"|box\b|dropbox|servicenow|workday|zendesk|onepassword|1password|cloudappevents|saas"
            r"|crowdstrike eventstreams|carbonblack audit|netskope audit|zia adminaudit",
            "",
            SAAS,
        ),
        (
            r"cisco (aaa|bgp|ldp|ios|networks|syslog)|juniper|huawei|fortigate event|f5\b|ivanti"
            r"|vpn appliance",
            "",
            DEVICES,
        ),
        (
            r"endpoint|endgame|crowdstrike|sentinel ?one|carbon ?black|osquery|antivirus|fim\b|^system$"
            r"|device(process|file|network|logon|image|events|info|tvm)|(asim|im) ?(process|file)"
            r"|^(process creation|file event|network connection)$",
            "agent",
            HOSTS,
        ),
        (
            r"web ?server|apache|nginx|tomcat|traefik|apm\b|web application|database|sql\b|jvm|spring|django"
            r"|nodejs|python|ruby|velocity|opencanary|thinkst|crushftp|moveit|cloudflare",
            "sensor",
            SERVERS,
        ),
        (
            r"proxy|dns|firewall|zeek|bro\b|corelight|suricata|snort|packetbeat|network|netflow|stream\b"
            r"|web\b|panw|palo ?alto|forti|pfsense|sonicwall|check ?point|cisco|zscaler|netskope|beaconing"
            r"|commonsecuritylog|vmconnection|(asim|im) ?(dns|network|web)",
            "sensor",
            HOSTS,
        ),
    )
]
_SYSTEMS = {
    WINDOWS: re.compile(r"\b(windows|active directory|powershell|rdp|smb)\b", re.I),
    LINUX: re.compile(r"\blinux\b", re.I),
    MACOS: re.compile(r"\bmac ?os\b", re.I),
}
_APPLIANCE = re.compile(
    r"\b(forti(gate|net|os)|cisco (ios|asa)|juniper|pan-os|sonicwall|big-?ip|netscaler"
    r"|ivanti connect|network device)",
    re.I,
)
_CLUSTER = re.compile(rf"\b(?:{_KUBERNETES})", re.I)
_UNIX_PATH = re.compile(r"/(?:bin|etc|usr|tmp|var|dev|library)/|\b(?:ba|z)sh\b")


def placed(
    *clues: Iterable[str], title: str, systems: frozenset[str] = NOWHERE, query: str = ""
) -> frozenset[str]:
    """The platforms of the first of `clues` that names any. `systems` are those that the rule states."""
    logs = next((found for names in clues if (found := set(filter(None, map(_log, names))))), set())
    named = NOWHERE.union(*(platforms for kind, platforms in logs if not kind))
    watched = NOWHERE.union(*(platforms for kind, platforms in logs if kind))
    if any(kind == "sensor" for kind, _ in logs) and not named and _APPLIANCE.search(title):
        return DEVICES
    if named >= IAAS and _CLUSTER.search(title):
        named |= CONTAINERS
    if logs and not (named | watched) & HOSTS:
        return named
    # Beside Sysmon's log, an agent's is only another way to see the same Windows process.
    hosts = systems or named & HOSTS or systems_in([title]) or _by_programs(query) or watched
    return named - HOSTS | hosts


def systems_in(names: Iterable[str]) -> frozenset[str]:
    text = "\n".join(names)
    return NOWHERE.union(*(platforms for platforms, pattern in _SYSTEMS.items() if pattern.search(text)))


def in_release(platforms: frozenset[str], attack: Attack) -> tuple[str, ...]:
    """A domain without our hosts, such as Mobile, has platforms of which logs' names say nothing."""
    if HOSTS.isdisjoint(attack.platforms):
        return ()
    earlier = (old for name in platforms for old in EARLIER_NAMES.get(name, ()) if old in attack.platforms)
    return tuple(sorted(platforms.union(earlier)))


@lru_cache(4096)
def _log(name: str) -> tuple[str, frozenset[str]] | None:
    words = " ".join(re.findall(r"[a-z0-9]+", name[:200].lower()))
    return next(((kind, platforms) for pattern, kind, platforms in _LOGS if pattern.search(words)), None)


def _by_programs(query: str) -> frozenset[str]:
    query = query.lower()
    return WINDOWS if re.search(r"\.(?:exe|dll)\b", query) and not _UNIX_PATH.search(query) else NOWHERE
