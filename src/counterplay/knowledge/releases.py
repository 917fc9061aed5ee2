"""The ATT&CK releases that `attack update` has downloaded."""

import os
from pathlib import Path

import msgspec
import platformdirs

from counterplay.core.errors import InputError, in_file
from counterplay.knowledge.attack import Attack, built_in_attack

FORMAT, VERSION = "counterplay-attack", 1


def default_attack() -> Attack:
    """The Enterprise release that `attack update` downloaded or, with none, the built-in one."""
    return downloaded_attack("enterprise") if downloaded("enterprise-attack").exists() else built_in_attack()


def downloaded_attack(domain: str) -> Attack:
    mend = f"Run: counterplay attack update {domain}"
    if not (file := downloaded(f"{domain}-attack")).exists():
        raise InputError(f"the domain {domain} has not been downloaded. {mend}")
    with in_file(file):
        try:
            document = msgspec.json.decode(file.read_bytes(), type=dict)
            if (document.get("format"), document.get("version")) != (FORMAT, VERSION):
                raise ValueError("it is in another release's format")
            return msgspec.convert(document, Attack)
        except (OSError, ValueError) as error:
            raise InputError(f"the download cannot be read ({error}). {mend}") from None


def downloaded(name: str) -> Path:
    """The file of "capec" or of an ATT&CK domain such as "ics-attack", which may not exist yet."""
    folder = os.environ.get("COUNTERPLAY_CACHE") or platformdirs.user_cache_path("counterplay")
    return Path(folder) / f"{name}.json"
