"""A Matplotlib figure as SVG that is the same on every run, with its text as text."""

from io import StringIO

from matplotlib import rc_context
from matplotlib.figure import Figure


def svg_of(figure: Figure) -> str:
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "counterplay"}), StringIO() as svg:
        figure.savefig(svg, format="svg", metadata={"Date": None})
        return svg.getvalue()
