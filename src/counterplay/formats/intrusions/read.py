"""Files of intrusions, recognised by their content."""

from pathlib import Path
from typing import Any

from counterplay.chains.results import Intrusion, IntrusionSet
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, listed
from counterplay.core.io.archives import Member, members_of, name_of
from counterplay.core.io.files import StrPath, parse_json
from counterplay.core.text import counted, name_key
from counterplay.formats.coverage.layer import parse_layers
from counterplay.formats.coverage.reading import note, require_domain
from counterplay.formats.coverage.threat import marked_techniques
from counterplay.formats.intrusions.lists import Found, read_lists
from counterplay.formats.kinds import but_it_is, looks_like_json, looks_like_xml
from counterplay.formats.mitre.attack_flow import NotAFlow, flow_actions
from counterplay.formats.tables.workbook import only_sheet
from counterplay.knowledge.attack import TECHNIQUE_ID, Attack
from counterplay.knowledge.releases import default_attack

KINDS = "Intrusions are Attack Flow files, Navigator layers, or technique IDs in a text file or a sheet."
# A folder of incidents also holds write-ups and pictures, and a write-up mentions IDs that were never used.
SUFFIXES = ("", ".afb", ".json", ".txt", ".csv", ".tsv", ".xlsx")


class _OtherKind(InputError):
    pass


@checked
def read_intrusions(path: StrPath, attack: Attack | None = None) -> IntrusionSet:
    """Read one set of real intrusions, for `backtest_plan`.

    Args:
        path: An Attack Flow, a Navigator layer, a text file of technique IDs, or a sheet with the columns
            incident and technique; or a folder or a zip of such files.
        attack: The ATT&CK release, from `read_attack`. By default, the one that every command uses.
    """
    path, attack = Path(path), attack or default_attack()
    intrusions, notes, passed = list[Intrusion](), list[str](), list[str]()
    for file in members_of(path):
        is_alone = file.name == str(path)
        name = "" if is_alone else Path(file.name).relative_to(path).as_posix()
        if not is_alone and file.suffix not in SUFFIXES:
            passed.append(name)
            continue
        try:
            with in_file(file.name):
                found, remarks = _read(file, name or name_of(path), attack)
        except _OtherKind, NotAFlow:
            if is_alone:
                raise
            passed.append(name)
        else:
            intrusions += found
            notes += [f"{name}: {text}" if name else text for text in remarks]
    if not intrusions:
        with in_file(path):
            raise InputError(
                f"it holds no intrusion{f', only {listed(passed, 5)}' * bool(passed)}. {KINDS}", *notes
            )
    return IntrusionSet(
        name_of(path), tuple(intrusions), (*notes, *note("Files of other kinds, passed over", passed))
    )


def _read(file: Member, name: str, attack: Attack) -> Found:
    sheet = only_sheet(file.data())
    if looks_like_xml(sheet.text):
        raise _OtherKind(f"this is XML. {KINDS}")
    if not sheet.name and looks_like_json(sheet.text):
        found, notes = _from_json(parse_json(sheet.text), name, attack)
        return found, [*sheet.notes, *notes]
    if not TECHNIQUE_ID.search(sheet.text):
        raise _OtherKind(f"it holds no ATT&CK technique ID such as T1059.001. {KINDS}")
    return read_lists(sheet, name, attack)


def _from_json(document: Any, name: str, attack: Attack) -> Found:
    items = document if isinstance(document, list) else [document]
    if items and all(isinstance(item, str) for item in items) and any(map(TECHNIQUE_ID.search, items)):
        return [Intrusion(name, tuple(items))], []
    if any(isinstance(item, dict) and "techniques" in item for item in items):
        return _from_layers(document, name, attack)
    if isinstance(document, dict) and "objects" in document:
        return _from_flows(document, name)
    raise _OtherKind(f"this is not an Attack Flow or a Navigator layer{but_it_is(document)}. {KINDS}")


def _from_layers(document: Any, file: str, attack: Attack) -> Found:
    layers, intrusions, notes = parse_layers(document), [], []
    for number, layer in enumerate(layers, 1):
        require_domain(layer.domain, attack)
        place = f"layer {number}" * (len(layers) > 1)
        techniques, remarks = marked_techniques([layer])
        notes += [f"In {place}: {text}" if place else text for text in remarks]
        # The Navigator calls every new layer "layer".
        is_named = name_key(str(layer.name or "")).rstrip("0123456789") not in ("", "layer")
        intrusions.append(
            Intrusion(str(layer.name).strip() if is_named else f"{file} {place}".strip(), techniques)
        )
    return intrusions, notes


def _from_flows(document: Any, file: str) -> Found:
    intrusions, notes = [], []
    for flow in flow_actions(document):
        name = flow.name or file
        if flow.scope == "attacktree":
            notes.append(f"Passed over {name}, as an attack tree lists what could happen.")
            continue
        if bare := flow.actions.count([]):
            notes.append(f"Passed over {counted(bare, 'action')} with no technique ID in {name}.")
        ids = tuple(id_ for action in flow.actions for id_ in action)
        intrusions.append(Intrusion(name, ids, is_real=flow.scope != "emulationplan"))
    return intrusions, notes
