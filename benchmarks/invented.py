"""Invented inputs in the shapes that defenders' tools write."""

import json
import random
import re
import uuid

from benchmarks.measure import EXAMPLES
from counterplay.knowledge.attack import built_in_attack

DOMAIN = "S-1-5-21-3623811015-3361044348-1030300820"
ADMINS = [f"{DOMAIN}-{rid}" for rid in (512, 519, 526, 527)] + ["CORP.EXAMPLE-S-1-5-32-544"]
RIGHTS = ("GenericAll", "WriteDacl", "WriteOwner", "GenericWrite")
BYTES_A_USER = 5810  # with its share of the computers and groups
USERS_A_SITE = 500


def write_collection(folder, size, seed, *, tangled=False):
    """About `size` bytes of SharpHound files.

    Each site has a help desk that resets its users' passwords and administers its computers. Each computer
    has sessions, a few of them of other sites' help desks or of domain administrators. In a `tangled` one,
    everybody administers some computers, so that every user has a route.
    """
    folder.mkdir()
    draw, users = random.Random(seed), size // BYTES_A_USER
    sites, computers, teams = max(users // USERS_A_SITE, 2), users // 3, users // 10

    def sid(kind, number):
        return f"{DOMAIN}-{10**6 * ('user', 'computer', 'team', 'desk').index(kind) + 2000 + number}"

    def refs(ids):
        return [{"ObjectIdentifier": id_, "ObjectType": "Base"} for id_ in ids]

    def record(id_, name, rights=(), **keys):
        held = [*((who, right) for who in ADMINS for right in RIGHTS), *rights]
        aces = [
            {"PrincipalSID": who, "PrincipalType": "Group", "RightName": right, "IsInherited": True}
            for who, right in held
        ]
        properties = {"name": f"{name}@CORP.EXAMPLE", "domain": "CORP.EXAMPLE", "domainsid": DOMAIN}
        properties |= {"enabled": draw.random() < 0.9, "description": f"Made by ticket {draw.random()} " * 8}
        properties |= {f"attribute{at}": draw.getrandbits(30) for at in range(16)}
        return {"Properties": properties, "Aces": aces, "ObjectIdentifier": id_, "IsDeleted": False, **keys}

    def user(at):
        rights = [(sid("desk", at % sites), "ForceChangePassword")]
        rights += [(sid("team", draw.randrange(teams)), "GenericWrite")] * (draw.random() < 0.01)
        return record(sid("user", at), f"USER{at}", rights, PrimaryGroupSID=f"{DOMAIN}-513")

    def computer(at):
        logged_on = [draw.randrange(users) for _ in range(2)]
        logged_on += [draw.randrange(4 * sites)] * (draw.random() < 0.02)
        sessions = [{"UserSID": sid("user", who), "ComputerSID": sid("computer", at)} for who in logged_on]
        admins = [ADMINS[0], sid("desk", at % sites)]
        admins += [sid("user", logged_on[0])] * (draw.random() < 0.1)
        admins += [sid("team", draw.randrange(teams))] * (draw.random() < 0.02)
        admins += [f"{DOMAIN}-513"] * (tangled and draw.random() < 0.01)
        local = {"ObjectIdentifier": f"{sid('computer', at)}-544", "Results": refs(admins), "Collected": True}
        keys = {"Sessions": {"Results": sessions, "Collected": True}, "LocalGroups": [local]}
        return record(sid("computer", at), f"PC{at}", PrimaryGroupSID=f"{DOMAIN}-515", **keys)

    def groups():
        administrators = (sid("user", 3 * sites + at) for at in range(min(sites, 20)))
        yield record(ADMINS[0], "DOMAIN ADMINS", Members=refs(administrators))
        for at in range(sites):
            yield record(
                sid("desk", at), f"DESK{at}", Members=refs(sid("user", 3 * at + n) for n in range(3))
            )
        for at in range(teams):
            members = (sid("user", who) for who in draw.sample(range(users), 40))
            yield record(sid("team", at), f"TEAM{at}", Members=refs(members))

    for type_, records in (
        ("users", map(user, range(users))),
        ("computers", map(computer, range(computers))),
        ("groups", groups()),
        ("domains", [record(DOMAIN, "CORP")]),
    ):
        with (folder / f"{type_}.json").open("w") as file:
            for at, item in enumerate(records):
                file.write(("," if at else '{"data":[') + json.dumps(item, separators=(",", ":")))
            file.write(f'],"meta":{{"type":"{type_}","version":6}}}}')
    return folder


def write_rules(folder, count, seed, corpus):
    """Copies of real rules with IDs and techniques of their own, or of our examples."""
    folder.mkdir()
    source = corpus / "coverage/sigma" if corpus else EXAMPLES / "sigma"
    draw, techniques = random.Random(seed), list(built_in_attack().techniques)
    texts = [path.read_text() for path in sorted(source.glob("*.yml"))]
    for at in range(count):
        text = re.sub(r"(?m)^id:.*\n", "", texts[at % len(texts)])
        text = re.sub(r"attack\.t[\d.]+", lambda _: f"attack.{draw.choice(techniques).lower()}", text)
        (folder / f"{at}.yml").write_text(f"id: {uuid.UUID(int=draw.getrandbits(128))}\n{text}")
    return folder
