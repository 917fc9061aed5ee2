import gzip
import json

import pytest

import counterplay as cp
from counterplay.formats.mitre.capec import capec_from_bundle, steps_of
from counterplay.knowledge.capec import Step
from counterplay.knowledge.releases import downloaded
from tests.support.capec import bundle, pattern


def test_the_example_by_hand(examples):
    capec = cp.read_capec(examples / "capec.json")
    lure = capec.find("capec 9001")
    assert [(at.phase, len(at.techniques), at.is_optional) for at in lure.steps] == [
        ("Explore", 2, False),
        ("Experiment", 0, True),
        ("Exploit", 2, False),
        ("Exploit", 0, False),
    ]
    assert lure.consequences == {
        "Gain Privileges": ("Access Control", "Confidentiality"),
        "Read Data": ("Confidentiality",),
    }
    assert (lure.techniques, lure.relatives) == (("T1566.001", "T1566.002"), (9003,))
    assert ([at.id for at in capec.with_flows], capec.find("invoice lure")) == ([9001, 9002], lure)
    with pytest.raises(cp.InputError, match="Did you mean 'Invoice Lure'"):
        capec.find("invoice lur")


@pytest.mark.parametrize(
    "text",
    [
        "<script>x()</script> after",
        "a <object> tag",
        "?to=1&amt=2&para=3",
        "&#92;",
        "1 < 2 <b>and</b> <div>",
        "<!-- open",
    ],
)
def test_text_stays_whole(text):
    flow = f"<h3>Explore</h3><ol><li> <p> <b>T: </b>{text}</p></li>"
    flow += f"<table><tr><td><xhtml:p>{text}</xhtml:p></td></tr></table></ol>"
    assert steps_of(flow) == (Step("Explore", "T", text, (text,)),)


def test_a_table_may_stand_inside_its_step():
    flow = '<H3> exploit </H3>\n<ol><li><p>Go</p><table class="x">\n'
    flow += "<tr><td>One</td></tr></table></li><li>On</li></ol>"
    assert steps_of(flow) == (Step("Exploit", "", "Go", ("One",)), Step("Exploit", "", "On"))


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (bundle(pattern(1, "<h3>Escape</h3>")), "CAPEC-1, execution flow: the phase 'Escape'"),
        (bundle(pattern(1, "<li>Go</li>")), "under no phase"),
        (bundle(pattern(1, "<h3>Explore</h3><li>a</li><h3>Exploit</h3><td>b</td>")), "follows no step"),
        (bundle(pattern(1, "<h3>Explore</h3><li>a<li>b</li>")), "never closed"),
        (bundle(pattern(1, "<h3>Explore</h3>loose<li>a</li>")), "'loose' belongs to no"),
        (bundle(pattern(1), pattern(1, name="Other")), "stands twice"),
        (bundle(pattern(1), pattern(2, external_references=[])), "no external reference"),
        (bundle(pattern(1, 5)), r"objects\[0\].*x_capec_execution_flow"),
        (bundle(pattern(1), None), r"objects\[1\]: this is no STIX object"),
        (bundle(pattern(1, links={"mitre-attack": "T1001"})), "is ATT&CK"),
        (bundle({"type": "identity"}), "holds no CAPEC pattern"),
        ({"techniques": []}, "not a STIX bundle but a Navigator layer"),
        ("<Attack_Pattern_Catalog/>", "this is XML"),
        ("ID,Name", "not JSON"),
    ],
)
def test_faults_are_named(write, document, cause):
    with pytest.raises(cp.InputError, match=f"input: .*{cause}"):
        cp.read_capec(write(document))


def test_the_latest_version_of_a_pattern_counts():
    new, old = pattern(1, name="New", modified="2023"), pattern(1, name="Old", modified="2019")
    assert capec_from_bundle(bundle(new, old, new)).patterns[1].name == "New"


def test_the_download_is_the_default(tmp_path, monkeypatch):
    monkeypatch.setenv("COUNTERPLAY_CACHE", str(tmp_path))
    with pytest.raises(cp.InputError, match=r"attack update capec.*`capec=`"):
        cp.read_capec()
    downloaded("capec").write_bytes(gzip.compress(json.dumps(bundle(pattern(7))).encode()))
    assert list(cp.read_capec().patterns) == [7]


def test_the_real_catalogue_loses_nothing(corpus):
    document = json.loads(gzip.decompress((corpus / "attack/capec-3.9.json.gz").read_bytes()))
    capec = capec_from_bundle(document)
    flows = "".join(item.get("x_capec_execution_flow", "") for item in document["objects"])
    steps = [step for each in capec.with_flows for step in each.steps]
    assert (capec.version, len(capec.patterns), len(capec.with_flows)) == ("3.9", 615, 239)
    assert (len(steps), sum(len(step.techniques) for step in steps)) == (
        flows.count("<li>"),
        flows.count("<td>"),
    )
    for number, text in {
        93: "</script> The script itself",
        174: "<object> tag",
        62: "&amt=",
        43: "&#92;",
    }.items():
        assert text in repr(capec.patterns[number])
    with pytest.raises(cp.InputError, match="is ATT&CK"):
        cp.read_capec(corpus / "attack/ics-18.1.json.gz")
