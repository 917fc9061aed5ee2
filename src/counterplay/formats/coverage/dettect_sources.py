"""DeTT&CT's data source administration, formats 1.0 and 1.1."""

from collections import defaultdict
from typing import Any

from counterplay.core.errors import InputError, Problems, listed, quoted, require_range
from counterplay.core.io.markup import parse_yaml
from counterplay.formats.coverage.dettect import EVERY_SYSTEM, as_list, keys_of
from counterplay.formats.coverage.reading import note
from counterplay.formats.tables import cells
from counterplay.knowledge.log_names import Log, logs_named, platform_named

FILE_TYPE = "data-source-administration"
OLD_PLATFORMS = {
    **dict.fromkeys(("aws", "gcp", "azure"), "IaaS"),
    **dict.fromkeys(("office 365", "google workspace"), "Office Suite"),
    "azure ad": "Identity Provider",
    "network": "Network Devices",
}
UNAVAILABLE = "Data sources that are not available for data analytics, not counted"
EMPTY = "Data sources whose device or field completeness is 0, not counted"
PATCHY = "Data sources on half the devices or fewer, counted in full"


def read_data_sources(text: str) -> tuple[list[str], list[str], list[str]]:
    """The names of the logs that a rule could read, the systems' platforms, and notes."""
    if len(documents := parse_yaml(text)) != 1:
        raise InputError(f"the file holds {len(documents)} YAML documents. Save each as a file of its own.")
    top = keys_of(documents[0])
    if cells.folded(top.get("file_type", FILE_TYPE)) != FILE_TYPE or not isinstance(
        top.get("data_sources"), list
    ):
        raise InputError(
            f"this YAML is not DeTT&CT's {FILE_TYPE} file, with its list of data_sources. "
            "Pass rules or scores of techniques with `coverage=`."
        )
    systems = {
        cells.folded(system.get("applicable_to")): _platforms(system)
        for system in map(keys_of, as_list(top.get("systems")))
    }
    systems[EVERY_SYSTEM] = [name for each in (*systems.values(), _platforms(top)) for name in each]
    names, remarks = list[str](), defaultdict[str, list[str]](list)
    with Problems() as problems:
        for index, item in enumerate(top["data_sources"]):
            with problems.at(f"data_sources[{index}]"):
                entry = keys_of(item)
                if not (kind := str(entry.get("data_source_name") or "").partition(" [")[0].strip()):
                    raise InputError("it has no data_source_name.")
                for details in map(keys_of, as_list(entry.get("data_source", entry))):
                    where = [str(name) for name in as_list(details.get("applicable_to"))] or [EVERY_SYSTEM]
                    if strays := [name for name in where if cells.folded(name) not in systems]:
                        raise InputError(
                            f"it applies to {listed(map(quoted, strays))}, which is not among the systems."
                        )
                    remark = _remark(details)
                    remarks[remark].append(kind if remark == PATCHY else f"{kind} ({'; '.join(where)})")
                    if remark not in (UNAVAILABLE, EMPTY):
                        platforms = [name for system in where for name in systems[cells.folded(system)]]
                        names += _names(kind, as_list(details.get("products")), platforms)
    if not names:
        raise InputError("no data source is available for data analytics, with a completeness above 0.")
    notes = [each for what in (UNAVAILABLE, EMPTY, PATCHY) for each in note(what, remarks[what])]
    return names, systems[EVERY_SYSTEM], notes


def _platforms(system: dict[str, Any]) -> list[str]:
    """None for "all"."""
    written = map(cells.folded, as_list(system.get("platform")))
    return [found for name in written if (found := OLD_PLATFORMS.get(name) or platform_named(name))]


def _remark(details: dict[str, Any]) -> str:
    """Timeliness, consistency and retention do not decide whether a rule can fire."""
    key = "available_for_data_analytics"
    if not cells.yes_or_no(key, details.get(key, "yes") or "no"):
        return UNAVAILABLE
    quality, scores = keys_of(details.get("data_quality") or {}), {}
    for key in ("device_completeness", "data_field_completeness"):
        scores[key] = cells.number(key, quality.get(key, 5) or 0)
        require_range(key, scores[key], 0, 5)
    return EMPTY if not all(scores.values()) else PATCHY if scores["device_completeness"] <= 2 else ""


def _names(kind: str, products: list[Any], platforms: list[str]) -> list[str]:
    """Of a product whose events are chosen by kind, such as Sysmon or an EDR, only this kind counts."""
    known = [log for product in products for log in logs_named(str(product)) if log.source and not log.text]
    by_kind = [log for log in known if not log.part and "Module Load" in log.kinds]
    is_kind = all(not log.source for log in logs_named(kind))
    names = [f"{Log(log.source).name} {kind}" for log in by_kind if is_kind] or [kind]
    placed = [f"{name} on {platform}" for name in names for platform in platforms] or names
    return [*placed, *(log.name for log in known if log not in by_kind)]
