"""A NASim scenario: an edge wherever an exploit can pass the firewalls from one host to another."""

import re
from typing import Any

import msgspec

from counterplay.core.errors import InputError, Problems, listed, quoted, require_range
from counterplay.core.io.files import convert
from counterplay.decoys.network import Edge, Network, Node
from counterplay.formats.tables import cells

START = re.compile(r"""^["']?(subnets|host_configurations)["']? *:""", re.MULTILINE)
INTERNET = (0, 0)
MAX_EDGES = 5_000_000
DECOY = "a decoy host like {target}, which {source} can reach"

_Address = tuple[int, int]
_Lists = dict[str, list[str] | None] | None


class _Exploit(msgspec.Struct):
    service: str
    os: str | None = None
    prob: float = 1.0


class _Host(msgspec.Struct):
    os: str
    services: list[str] | None
    firewall: _Lists = None
    value: float = 0.0


class _Scenario(msgspec.Struct):
    subnets: list[int]
    topology: list[list[int]]
    sensitive_hosts: dict[str, float]
    exploits: dict[str, _Exploit]
    host_configurations: dict[str, _Host]
    firewall: _Lists
    os: list[str] | None = None
    services: list[str] | None = None


def looks_like_nasim(text: str) -> bool:
    has_words = "subnets" in text or "host_configurations" in text  # The pattern is slow on a large sheet.
    return has_words and bool(START.search(text))


def nasim_network(document: Any) -> Network:
    scenario = convert(document, _Scenario)
    hosts = _by_address(scenario.host_configurations, "host_configurations")
    values = _by_address(scenario.sensitive_hosts, "sensitive_hosts")
    allowed = _by_address(scenario.firewall or {}, "firewall")
    _check(scenario, hosts, values, allowed)
    by_subnet: dict[int, list[_Address]] = {0: [INTERNET]}
    for address in sorted(hosts):
        by_subnet.setdefault(address[0], []).append(address)

    edges: list[Edge] = []
    for target, host in sorted(hosts.items()):
        exploitable = _exploitable(scenario, host)
        denied = _by_address(host.firewall or {}, f"the firewall of {target}")
        for subnet, sources in by_subnet.items():
            passing = exploitable
            if subnet != target[0]:
                is_joined = scenario.topology[subnet][target[0]]
                passing = exploitable & _folded(allowed[subnet, target[0]]) if is_joined else set()
            for source in sources if passing else ():
                if source != target and (services := passing - _folded(denied.get(source))):
                    edges.append(_edge(source, target, services, is_honeypot=host.value < 0))
        if len(edges) > MAX_EDGES:
            raise InputError(f"the scenario has more than the limit of {MAX_EDGES:,} edges.")

    nodes = [Node(_name(at), is_target=at in values, value=values.get(at, 1.0)) for at in sorted(hosts)]
    notes = [
        "An edge is an exploit that passes the firewalls. Its chance and cost, scans and privilege "
        "escalation play no part: the attacker tries until it works."
    ]
    if honeypots := [_name(at) for at, host in hosts.items() if host.value < 0]:
        notes.append(f"Hosts with a negative value, read as decoys in place: {listed(honeypots)}.")
    if valued := [_name(at) for at, host in hosts.items() if host.value > 0 and at not in values]:
        notes.append(f"Hosts with a value that are not sensitive, and so no targets: {listed(valued)}.")
    return Network((Node(_name(INTERNET), is_entry=True), *nodes), tuple(edges), tuple(notes))


def _edge(source: _Address, target: _Address, services: set[str], *, is_honeypot: bool) -> Edge:
    technique, label = "T1190" if source == INTERNET else "T1210", ", ".join(sorted(services))
    return Edge(
        _name(source), _name(target), technique=technique, label=label, deployed=is_honeypot, decoy=DECOY
    )


def _exploitable(scenario: _Scenario, host: _Host) -> set[str]:
    systems = ("none", cells.folded(host.os))
    fitting = [
        item.service
        for item in scenario.exploits.values()
        if item.prob > 0 and cells.folded(item.os) in systems
    ]
    return _folded(fitting) & _folded(host.services)


def _check(
    scenario: _Scenario,
    hosts: dict[_Address, _Host],
    values: dict[_Address, float],
    allowed: dict[_Address, Any],
) -> None:
    size = len(scenario.subnets) + 1
    if len(scenario.topology) != size or any(len(row) != size for row in scenario.topology):
        raise InputError(f"topology: it must be {size} by {size}: the internet first, and then each subnet.")
    with Problems() as problems:
        for subnet, host in hosts:
            if not (0 < subnet < size and host < scenario.subnets[subnet - 1]):
                problems.add("host_configurations", f"`subnets` has no room for the host {(subnet, host)}.")
        if len(hosts) < sum(scenario.subnets):
            problems.add(
                "host_configurations",
                f"it has {len(hosts)} hosts, and `subnets` has {sum(scenario.subnets)}.",
            )
        users: list[tuple[str, str | None, list[str]]] = [
            (f"host {at}", host.os, host.services or []) for at, host in hosts.items()
        ]
        users += [
            (f"exploit {quoted(name)}", item.os, [item.service]) for name, item in scenario.exploits.items()
        ]
        # A slip in a list of what is allowed would close a route.
        users += [(f"firewall {pair}", None, names or []) for pair, names in allowed.items()]
        for name, item in scenario.exploits.items():
            with problems.at(f"exploit {quoted(name)}"):
                require_range("prob", item.prob, 0, 1)
        systems, known = _folded(scenario.os), _folded(scenario.services)
        for place, system, services in users:
            any_system = set() if place.startswith("host") else {"none"}
            for name in {cells.folded(system)} - systems - any_system if systems else ():
                problems.add_unknown(place, "os", name, systems)
            for name in sorted(_folded(services) - known) if known else ():
                problems.add_unknown(place, "service", name, known)
        for address in values.keys() - hosts.keys():
            problems.add("sensitive_hosts", f"there is no host {address}.")
        for pair in (
            (a, b) for a in range(size) for b in range(1, size) if a != b and scenario.topology[a][b]
        ):
            if pair not in allowed:
                problems.add(
                    "firewall", f"the subnets {pair} are joined, but have no rule. [] allows nothing."
                )


def _by_address(by_text: dict[str, Any], place: str) -> dict[_Address, Any]:
    found = {}
    for text, value in by_text.items():
        if not (pair := re.fullmatch(r"\s*\(\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\)\s*", text)):
            raise InputError(f"{place}: the key {quoted(text)} must be two numbers, as in (1, 0).")
        if (address := (int(pair[1]), int(pair[2]))) in found:
            raise InputError(f"{place}: {address} stands twice. Keep one.")
        found[address] = value
    return found


def _folded(services: list[str] | None) -> set[str]:
    return set(map(cells.folded, services or ()))


def _name(address: _Address) -> str:
    return "internet" if address == INTERNET else str(address)
