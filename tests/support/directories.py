"""Small SharpHound collections, written out by hand."""

import io
import json
import zipfile

DOMAIN = "S-1-5-21-1-2-3"


def sid(rid):
    return f"{DOMAIN}-{rid}" if isinstance(rid, int) else rid


def refs(*rids):
    return [{"ObjectIdentifier": sid(rid), "ObjectType": "Base"} for rid in rids]


def record(rid, name, *, aces=(), properties=None, **keys):
    return {
        "ObjectIdentifier": sid(rid),
        "Properties": {"name": name, "domain": "LAB", "domainsid": DOMAIN, **(properties or {})},
        "Aces": [{"PrincipalSID": sid(who), "RightName": right, "IsInherited": False} for who, right in aces],
        **keys,
    }


def user(rid, name, *, enabled=True, **keys):
    properties = {"enabled": enabled, "description": "the password is hunter2"}
    return record(rid, name, properties=properties, PrimaryGroupSID=sid(513), **keys)


def group(rid, name, *members, **keys):
    return record(rid, name, Members=refs(*members), **keys)


def computer(rid, name, *, sessions=None, local=None, **keys):
    logged_on = [{"UserSID": sid(who), "ComputerSID": sid(rid)} for who in sessions or ()]
    groups = [
        {"ObjectIdentifier": f"{sid(rid)}-{number}", "Results": refs(*members), "Collected": True}
        for number, members in (local or {}).items()
    ]
    sessions = {"Results": logged_on, "Collected": sessions is not None}
    return record(rid, name, Sessions=sessions, LocalGroups=groups, **{"PrimaryGroupSID": sid(515)} | keys)


def files(**by_type):
    """Their names say nothing of their types, and their counts are wrong."""
    return {
        f"{number}.json": json.dumps({"data": data, "meta": {"type": type_, "count": 99, "version": 6}})
        for number, (type_, data) in enumerate(by_type.items())
    }


def zipped(contents):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return packed.getvalue()
