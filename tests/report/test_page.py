import re
import shutil

import msgspec
import pytest
from playwright.sync_api import sync_playwright

import counterplay as cp
from counterplay.core.text import estimate, rough
from tests.support.assessments import STORED

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SECTIONS = [
    "monday",
    "reach",
    "matrix",
    "chains",
    "synthetic",
    "fixes",
    "last-line",
    "play",
    "adapt",
    "decoys",
    "spending",
    "assumptions",
]
MARKUP = '</svg><script>window.ran = 1</script><img src="x">'


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Open a report, and check that it logs no error and asks for nothing else."""

    def opened(assessment, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 720}, offline=True, **options)
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(address := cp.write_report(assessment, tmp_path).as_uri())
        assert events == [address]
        return page

    return opened


def brightness(page, style):
    colour = page.evaluate(f"getComputedStyle(document.body).{style}")
    return sum(map(int, colour[4:-1].split(","))) / 765


def test_the_first_screen_says_what_to_do(show, demo):
    page = show(demo)
    assert page.eval_on_selector_all("section", "all => all.map(one => one.id)") == SECTIONS
    box, text = page.locator("#monday").bounding_box(), page.inner_text("#monday")
    assert box["y"] + box["height"] <= 720
    assert demo.fixes.techniques[0] in text
    assert demo.spending.best.deploy.edges[0][0] in text
    assert demo.decoys.plan.deploy.edges[0][0] in show(
        msgspec.structs.replace(demo, spending=None)
    ).inner_text("#monday")
    assert "invented company" in page.inner_text("header")


def test_every_figure_holds_its_data(show, demo):
    page = show(demo)
    counts = {
        "#reach circle": 3 * 11,
        "#chains li": 5 * 10,
        "#fixes circle": len(demo.fixes.picks) + 1,
        "#last-line tbody tr": len(demo.fixes.last_line.picks),
        "#play .bar": len(demo.play.today.stages) + len(demo.play.after_fixes.stages),
        "#decoys .node": demo.decoys.view.total_nodes,
        "#decoys .decoy.today": 3,
        "#decoys circle": 7,
    }
    assert {selector: page.locator(selector).count() for selector in counts} == counts


def test_each_headline_has_its_interval_and_reads_the_same_everywhere(show, demo):
    page, worst = show(demo), demo.chains.actors[0]
    for plan, places in ((demo.fixes, [".lead", "#fixes"]), (demo.fixes.last_line, ["#last-line"])):
        figures = (
            estimate(plan.unseen_before, plan.before_low, plan.before_high),
            estimate(plan.unseen_after, plan.after_low, plan.after_high),
            removed := rough(1 - plan.unseen_after / plan.unseen_before),
        )
        assert " to " in figures[0]
        assert all(figure in page.inner_text(place) for figure in figures for place in places)
        assert f"{removed} with those above" in page.locator(f"{places[-1]} tr").last.inner_text()
    for place in ("#monday", "#chains"):
        assert estimate(worst.unseen, worst.unseen_low, worst.unseen_high) in page.inner_text(place)
    for place in ("#monday", "#reach", "#fixes", "#last-line", "#play"):
        assert not re.search(
            r"[1-9]\.\d+%", re.sub(r"Raise from \S+|Detected \S+", "", page.inner_text(place))
        )
    assert page.locator(".earlier").count() == 0


def test_the_play_and_the_adaptation_keep_to_their_stages(show, demo):
    def without_second(record):
        return msgspec.structs.replace(record, stages=record.stages[:1] + record.stages[2:])

    play = msgspec.structs.replace(
        demo.play, today=without_second(demo.play.today), after_fixes=without_second(demo.play.after_fixes)
    )
    adaptation = without_second(demo.adaptation)
    page = show(msgspec.structs.replace(demo, play=play, adaptation=adaptation))
    names = {stage.key: stage.name for stage in demo.chains.stages}
    rows = {
        row.locator("th").inner_text(): row.locator("td").all_inner_texts()
        for row in page.locator("#play figure tbody tr").all()
    }
    assert "earlier technique" in rows[names[demo.play.today.stages[1].tactic]][0]
    for stage in play.today.stages:
        cells = rows[names[stage.tactic]]
        assert (cells[1], cells[-1]) == (rough(stage.passed.value), stage.best_alert or "None")
    shown = page.locator("#adapt tbody th").all_inner_texts()
    assert shown == [names[shift.tactic] for shift in adaptation.stages]


@pytest.mark.parametrize("name", ["assessment-1.json", "assessment-1-recipe.json"])
def test_an_earlier_models_page_says_so_and_claims_nothing_of_todays(show, name):
    saved = cp.read_assessment(STORED / name)
    page = show(saved)
    assert "Run assess again" in page.inner_text(".earlier")
    assert ("high reading" in page.inner_text(".earlier")) == bool(saved.robustness)
    assert f"{rough(saved.chains.unseen)} of attacks" in page.inner_text(".lead")
    assert not re.search("80% interval|skip|Evaluations|last line|our doubt", page.inner_text("main"))


def test_light_dark_and_print(show, demo):
    page = show(demo, color_scheme="dark")
    assert brightness(page, "backgroundColor") < 0.2 < 0.8 < brightness(page, "color")
    for media in ({"media": "print"}, {"media": "screen", "color_scheme": "light"}):
        page.emulate_media(**media)
        assert brightness(page, "color") < 0.2 < 0.8 < brightness(page, "backgroundColor")


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (390, "screen"), (703, "print")])
def test_nothing_spills_sideways(show, demo, width, media):
    page = show(demo, width)
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def test_users_text_stays_text(show, write):
    coverage = cp.read_coverage(
        write("technique,detection\nT1105,1\n<script>window.ran = 1</script>,1\n", "<b>.csv")
    )
    nodes = (cp.Node(MARKUP, is_entry=True), cp.Node("{{ 7 * 7 }} \\N", is_target=True))
    network = cp.Network(nodes, (cp.Edge(nodes[0].id, nodes[1].id, technique=MARKUP),))
    page = show(cp.run_assessment(coverage, network))
    assert page.locator("script, img").count() == 0
    assert all(text in page.inner_text("body") for text in (MARKUP, "{{ 7 * 7 }} \\N", "<b>.csv"))


@pytest.mark.parametrize("chance", [0, 1])
def test_no_coverage_full_coverage_and_no_network(show, chance):
    coverage = cp.coverage_from_scores(dict.fromkeys(cp.read_attack().techniques, chance))
    page = show(cp.run_assessment(coverage))
    assert f"{100 * (1 - chance)}% of attacks" in page.inner_text(".lead")
    assert "--network" in page.inner_text("#decoys")
    assert "nan" not in page.inner_text("main").split()


def test_the_sigmahq_layer(show, corpus):
    found = cp.run_assessment(cp.read_coverage(corpus / "coverage/layers/sigmahq_v4.4_attack19.json"))
    page = show(found)
    assert re.search(r"\d% \([\d.]+% to \d+%\) of attacks", page.inner_text(".lead"))
    assert "doubt about that scale" in page.inner_text("#assumptions")
    assert "T1685 -> T1562" in page.inner_text("#assumptions")
