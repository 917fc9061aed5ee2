"""What a layer's own words say that it lists: detections, gaps or a threat's techniques all look alike."""

import re

from counterplay.formats.coverage.layer import Entry, Layer
from counterplay.formats.tables import cells

_DENIED = (
    r"\b(gaps?|blind[ -]?spots?|un(cover|detect|monitor)\w*"
    r"|(no|not|non|never|without|zero|lacks?|lacking|missing|\w+n['\u2019]t|cannot)"
    r"[ -](\w+ ){0,2}(cover|detect|rule|implement|alert|monitor|deploy)\w*)\b"
)
_NOT_YET = r"none|missing|missed|planned|to[ -]?do|tbd|backlog|disabled|draft|in progress|wip"
GAP_LABEL = re.compile(rf"{_DENIED}|\b({_NOT_YET})\b|^(no|false|#?n/a)$")
# A remark may quote a rule's title, such as "Firewall disabled", so the weaker words must lead it.
GAP_REMARK = re.compile(
    rf"{_DENIED}|^\W*((rule|detection|coverage|status)\W+(is )?)?({_NOT_YET})\b|^(no|false)$"
)
# The word must end its phrase: "EDR coverage" lists detections, and "Coverage priorities" does not.
COVERAGE = re.compile(
    r"\b(coverage|covered|detected|detections?|(detection|alert|analytics?|sigma) rules)"
    r"( (layer|map|heat ?map|matrix))?\s*($|[^\w\s]|(by|of|for|across|in|from|with|q?\d+)\b)"
)
DOUBT = re.compile(
    rf"{GAP_LABEL.pattern}|\b(no|not|un\w+ed|lack\w*|poor|weak\w*|low|holes?|target|goals?|desired|ideal|wanted"
    r"|wish\w*|need\w*|requir\w+|propos\w+|recommend\w+|possible|potential|future|next|roadmap|plan"
    r"|priorit\w+|should|could|would|will|to (be|build|write|add)|fail\w*|bypass\w*|evad\w+|lost|removed"
    r"|retired|deprecated|false|visibility|logs?|logged|logging|telemetry|data sources?|mitigat\w+"
    r"|(atomic|test|emulation|prevention|control) coverage|red team)\b"
)
GRADE = re.compile(r"yes|good|full|partial|excellent")
THREAT = re.compile(r"\bused by\b|\b[gsc]\d{4}\b")


def lists_a_threat(layer: Layer) -> bool:
    return any(THREAT.search(text) for text in (*_titles(layer), *layer.labels.values()))


class Words:
    def __init__(self, layer: Layer) -> None:
        self._labels = {colour: label for colour, label in layer.labels.items() if colour}
        titles = _titles(layer)
        self._has_gap_label = any(map(GAP_LABEL.search, self._labels.values()))
        self._is_in_doubt = any(map(DOUBT.search, titles)) or lists_a_threat(layer)
        # "Coverage and gaps" leaves it to the legend, but "Target coverage" does not.
        self._is_of_another_kind = any(DOUBT.search(re.sub(_DENIED, "", title)) for title in titles)
        self._is_titled_coverage = any(map(COVERAGE.search, titles))

    def call_gap(self, entry: Entry) -> bool:
        label = self._labels.get(entry.colour, "")
        return bool(GAP_LABEL.search(label)) or any(map(GAP_REMARK.search, _remarks(entry)))

    def call_covered(self, entry: Entry, *, is_one_colour: bool) -> bool:
        """The nearest words decide: the legend, then the row's remarks, then the layer's title."""
        if self._is_of_another_kind:
            return False
        if label := self._labels.get(entry.colour):
            is_graded = GRADE.fullmatch(label) and (self._has_gap_label or self._is_titled_coverage)
            return bool(is_graded or COVERAGE.search(label)) and not DOUBT.search(label)
        if self._is_in_doubt:
            return False
        remarks = _remarks(entry)
        if any(re.match(r"(covered|detected)($| by\b)", remark) for remark in remarks):
            return True
        # A row with no colour is painted by its score, which may well be the legend's gap.
        may_be_gap = _is_red(entry.colour) or self._has_gap_label or any(map(DOUBT.search, remarks))
        return self._is_titled_coverage and is_one_colour and not may_be_gap


def _titles(layer: Layer) -> list[str]:
    return [cells.folded(text).replace("_", " ") for text in (layer.name, layer.description) if text]


def _remarks(entry: Entry) -> list[str]:
    stated = entry.metadata_values("status", "coverage", "covered", "detection", "detected")
    return [cells.folded(entry.comment), *stated] if entry.comment else stated


def _is_red(colour: str) -> bool:
    if not re.fullmatch(r"#[0-9a-f]{6}", colour):
        return "red" in colour
    red, green, blue = bytes.fromhex(colour[1:])
    return red - max(green, blue) > 40 and abs(green - blue) < (red - min(green, blue)) / 3
