"""Where `attack update` keeps what it downloads."""

import os
from pathlib import Path

import platformdirs


def downloaded(name: str) -> Path:
    """The file of "capec" or of an ATT&CK domain such as "ics-attack", which may not exist yet."""
    folder = os.environ.get("COUNTERPLAY_CACHE") or platformdirs.user_cache_path("counterplay")
    return Path(folder) / f"{name}.json"
