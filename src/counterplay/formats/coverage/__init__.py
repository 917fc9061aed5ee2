"""Coverage files, recognised by their content."""

import re
from pathlib import Path

import msgspec

from counterplay.core.errors import InputError, in_file
from counterplay.core.files import StrPath, parse_json, read_text
from counterplay.formats.coverage.navigator import read_layers
from counterplay.formats.coverage.sheet import read_sheet
from counterplay.formats.kinds import looks_like_json, looks_like_xml
from counterplay.knowledge.attack import Attack, built_in_attack
from counterplay.knowledge.coverage import Coverage, build_coverage
from counterplay.knowledge.scales import Scale

YAML_KEYS = re.compile(r"^(file_type|logsource|techniques):", re.MULTILINE)


def read_coverage(path: StrPath, *, scale: str | None = None, attack: Attack | None = None) -> Coverage:
    """Read a Navigator layer or a CSV sheet.

    `scale` says what the scores mean, as "count" or, to replace its figures, "presence=0.5".
    It is needed only where the file does not say.
    """
    given = Scale.parse(scale) if scale else None
    attack = attack or built_in_attack()
    with in_file(path):
        text = read_text(path)
        if looks_like_json(text):
            rows, found, notes = read_layers(parse_json(text), given, attack)
        elif looks_like_xml(text) or YAML_KEYS.search(text):
            kind = "XML" if looks_like_xml(text) else "YAML"
            raise InputError(
                f"this is {kind}, and coverage is read from a Navigator layer or a CSV sheet. "
                "DeTT&CT and sigma-cli both export a layer."
            )
        else:
            rows, found, notes = read_sheet(text, given, attack)
        return msgspec.structs.replace(build_coverage(rows, found, attack, notes), source=Path(path).name)
