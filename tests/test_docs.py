"""The docs' examples run and print what the docs show, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

# A block of commands or code, and the output that stands right under it, if any.
EXAMPLE = re.compile(r"```(sh|python)\n([^`]*)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
# Outside the tutorials, other commands need files that are not in the checkout.
SELF_CONTAINED = re.compile(r"examples/|simulate chain|safetensors|q1|q2")
TIMING = re.compile(r"\d[\d.]* s\b")
CUT = "..."


def lines_of(text):
    """The lines that are not blank, without their alignment and timings."""
    return [TIMING.sub("0 s", " ".join(line.split())) for line in text.splitlines() if line.strip()]


def shows(shown, printed):
    """Whether `shown` is all of `printed`. `...` stands for whole lines where it is alone, else for words."""
    pattern = "".join(
        r"(?:.*\n)*" if line == CUT else ".*".join(map(re.escape, line.split(CUT))) + r"\n"
        for line in lines_of(shown)
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in lines_of(printed))) is not None


def run_commands(cli, block, *, every):
    printed = ""
    for command in re.findall(r"^counterplay (.*)$", block, re.MULTILINE):
        if every or SELF_CONTAINED.search(command):
            code, out, err = cli(command)
            assert code == 0, f"{command}\n{err}"
            printed += out
    return printed


def run_code(block):
    done = subprocess.run([sys.executable, "-c", block], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "page", [page for page in DOCS if "examples/" in page.read_text()], ids=lambda page: page.name
)
def test_the_docs_examples_run(cli, page):
    text, is_tutorial = page.read_text(), page.parent.name == "tutorials"
    examples = EXAMPLE.findall(text)
    assert len(examples) == len(re.findall(r"```(?:sh|python)\n", text))
    for language, block, shown in examples:
        printed = run_commands(cli, block, every=is_tutorial) if language == "sh" else run_code(block)
        assert shown or not is_tutorial, f"No output is shown for:\n{block}"
        assert not shown or shows(shown, printed), f"{block}now prints:\n{printed}"


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("Loss 47.5\nFound in 9 s.\nWrote a.csv", True),
        ("...\nFound in 9 s.\n...", True),
        ("Loss ...\n...", True),
        ("Loss 47.6\n...", False),
        ("Loss 47\n...", False),
        ("Loss 47.5\nWrote a.csv", False),
        ("Loss 47.5\nFound in 9 s.", False),
        ("...\nWrote a.csv\n...\nLoss 47.5\n...", False),
        ("Loss ... a.csv", False),
    ],
)
def test_shown_output_may_differ_only_in_cuts_spacing_and_timings(shown, is_right):
    assert shows(shown, "Loss   47.5\n\nFound in 0.25 s.\nWrote a.csv\n") is is_right


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_the_docs_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
