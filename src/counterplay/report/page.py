"""The report: one HTML file with no script and nothing to fetch."""

from pathlib import Path

import msgspec
from jinja2 import TemplateError

from counterplay.assess.results import Assessment, Share
from counterplay.chains.results import MODEL
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError
from counterplay.core.io.files import StrPath
from counterplay.core.io.outputs import remove_if_ours, write_atomically
from counterplay.core.io.seals import sealed, with_comment
from counterplay.core.text import printable, rough
from counterplay.formats import wording
from counterplay.formats.exports.export import exported
from counterplay.formats.exports.tickets import (
    decoy_tickets,
    detection_tickets,
    network_tickets,
    tickets_text,
)
from counterplay.knowledge.attack import MITRE_NOTICE, Attack
from counterplay.report import charts
from counterplay.report.graph_drawing import draw_synthetic
from counterplay.report.matrix import SHADE_FROM, matrix_columns
from counterplay.report.network_drawing import draw_network
from counterplay.report.rendering import template_environment


@checked
def write_report(assessment: Assessment, out: StrPath, *, exports_for: Attack | None = None) -> Path:
    """Write `report.html` and `assessment.json` into the folder `out`. Returns the page's path.

    Args:
        assessment: What to show.
        out: The folder, which is made if need be.
        exports_for: The assessment's ATT&CK release, to write layers, a flow and tickets too. Without it,
            those of an earlier assessment are removed, unless they were edited.
    """
    page = Path(out) / "report.html"
    exports = [page.with_name(name) for name in defaults.EXPORTS]
    files = {page: _page_file(assessment), page.with_name("assessment.json"): assessment.to_json()}
    if exports_for:
        chains, fixes = assessment.chains, assessment.fixes
        texts = [
            exported(result, exports_for, format_)
            for result, format_ in ((chains, "layer"), (fixes, "layer"), (chains, "flow"))
        ]
        texts.append(_tickets(assessment))
        files |= {path: sealed(text, assessment.kind) for path, text in zip(exports, texts, strict=True)}
    write_atomically(files, is_private=assessment.decoys is not None)
    for stale in () if exports_for else exports:
        remove_if_ours(stale, assessment.kind, assessment.recipe.files if assessment.recipe else ())
    return page


def _page_file(assessment: Assessment) -> bytes:
    return sealed(with_comment(render_page(assessment), "<!-- {} -->"), assessment.kind)


def _tickets(assessment: Assessment) -> str:
    rows = [detection_tickets(assessment.fixes)]
    if assessment.decoys:
        plan = assessment.decoys.plan
        if best := assessment.spending.best if assessment.spending else None:
            rows.append(network_tickets(best.detections))
            plan = msgspec.structs.replace(plan, deploy=best.deploy, value=best.loss)
        rows.append(decoy_tickets(plan))
    return tickets_text(*rows)


@checked
def draw_report(assessment: Assessment, path: StrPath) -> None:
    """Write the page alone.

    Args:
        assessment: What to show.
        path: The HTML file.
    """
    try:
        page = _page_file(assessment)
    except (LookupError, ArithmeticError, ValueError, TemplateError) as error:
        raise InputError(f"its parts do not fit together ({error}). Was it edited? Run it again.") from None
    write_atomically({Path(path): page}, is_private=assessment.decoys is not None)


def render_page(assessment: Assessment) -> str:
    environment = template_environment()
    environment.filters.update(played=_played)
    page = environment.get_template("page.html").render(
        assessment=assessment,
        chains=assessment.chains,
        fixes=assessment.fixes,
        last_line=assessment.fixes.last_line,
        is_current=assessment.chains.model >= MODEL,
        say=wording,
        play=assessment.play,
        adaptation=assessment.adaptation,
        decoys=assessment.decoys,
        charts=charts,
        matrix=matrix_columns(assessment),
        shade_from=SHADE_FROM,
        network=draw_network(assessment.decoys.view) if assessment.decoys else None,
        synthetic=draw_synthetic(assessment),
        notice=MITRE_NOTICE,
    )
    return printable(page)


def _played(share: Share) -> str:
    """A handful of simulated hits gives only a ceiling; their share would invite comparing noise."""
    return f"under {rough(share.high)}" if share.high > 1.5 * share.value else rough(share.value)
