import shutil

import msgspec
import pytest
from playwright.sync_api import sync_playwright

import counterplay as cp

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SECTIONS = [
    "monday",
    "reach",
    "matrix",
    "chains",
    "synthetic",
    "fixes",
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
        "#play .bar": 2 * 10,
        "#decoys .node": demo.decoys.view.total_nodes,
        "#decoys .decoy.today": 3,
        "#decoys circle": 7,
    }
    assert {selector: page.locator(selector).count() for selector in counts} == counts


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
    page = show(
        cp.run_assessment(cp.read_coverage(corpus / "coverage/layers/sigmahq_v4.4_attack19.json"), novelty=0)
    )
    assert "0.095%" in page.inner_text(".lead")
    assert "T1685 -> T1562" in page.inner_text("#assumptions")
