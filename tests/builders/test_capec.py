import pickle
from collections import Counter

import pytest
from defusedxml.ElementTree import parse

import counterplay as cp
from counterplay.builders.catalogue import simulate_pattern
from counterplay.formats.mitre.capec import capec_from_bundle
from tests.support.capec import bundle, pattern


@pytest.fixture(scope="module")
def capec(examples):
    return cp.read_capec(examples / "capec.json")


@pytest.fixture(scope="module")
def real(corpus):
    return cp.read_capec(corpus / "attack/capec-3.9.json.gz")


def built(flow, links=None, **options):
    return cp.net_from_capec(1, capec=capec_from_bundle(bundle(pattern(1, flow, links))), **options)


def branches(net):
    return [*Counter(at.name.split("/")[0] for at in net.transitions if at.name.endswith("/attempt")).items()]


def rates(net, source):
    return {at.name: at.rate for at in net.transitions if at.rate_source == source}


def chance(net):
    return cp.solve(net).players["Attacker"].goal_probability


def passing(ways, way_out=0.05, skips=False):
    """The chance of passing a phase at the defaults, by recursion on the techniques that are left."""
    unblocked, value = 1 - 0.3 * 0.8, float(skips)
    for left in range(1, ways + 1):
        trying = left / ways
        value = (trying * unblocked * (0.7 + 0.3 * value) + way_out * skips) / (trying + way_out)
    return value


def test_phases_and_value_by_hand(capec):
    net = cp.net_from_capec(9001, capec=capec)
    assert branches(net) == [("Explore", 2), ("Experiment", 1), ("Exploit", 3), ("Goal", 2)]
    assert chance(net) == pytest.approx(passing(2) * passing(1, 1, skips=True) * passing(3) * passing(2))
    assert (cp.check_net(net).findings, len(rates(net, "default"))) == ((), len(net.transitions))


def test_every_step_in_turn(capec):
    net = cp.net_from_capec(9001, capec=capec, steps="all")
    assert branches(net)[2:4] == [("Exploit-1", 2), ("Exploit-2", 1)]
    assert chance(net) == pytest.approx(passing(2) ** 3 * passing(1, 1, skips=True) * passing(1))


def test_an_optional_step_does_not_pass_for_a_required_one():
    net = built("<h3>Exploit</h3><li><b>Optional: a</b></li><li>b</li><h3>Explore</h3><li>c</li>")
    assert branches(net) == [("Exploit-1", 1), ("Exploit-2", 1), ("Explore", 1)]
    assert all(words in " ".join(net.notes) for words in ("CAPEC's order", "no Experiment", "no Goal phase"))


def test_a_pattern_without_a_flow_points_to_one_with(capec):
    with pytest.raises(cp.InputError, match=r"no execution flow.*CAPEC-9001 Invoice Lure"):
        cp.net_from_capec("CAPEC-9003", capec=capec)


def test_coverage_sets_the_last_phase_and_a_sheet_overrides_it(capec, write):
    coverage = cp.coverage_from_scores({"T1566.001": 0.9, "T1566.002": 0.6})
    sheet = write("transition,rate\nExploit/2/detect,12")
    net = cp.net_from_capec(9001, capec=capec, coverage=coverage, rates=sheet)
    assert rates(net, "coverage") == pytest.approx({"Exploit/1.1/detect": 3, "Exploit/1.2/detect": 3})
    assert (rates(net, "sheet"), cp.check_net(net).can_run) == ({"Exploit/2/detect": 12}, True)
    assert "coverage is not used" in " ".join(cp.net_from_capec(9002, capec=capec, coverage=coverage).notes)


def test_a_revoked_link_is_followed():
    coverage = cp.coverage_from_scores({"T1059.001": 0.5})
    net = built(
        "<h3>Exploit</h3><li>a</li>", {"ATTACK": "T1086"}, coverage=coverage, success=1, give_up=0, block=1
    )
    assert chance(net) == pytest.approx(0.5)


@pytest.mark.parametrize(
    "sheet",
    [
        "pattern,transition,rate\n9001,Explore/*/detect,0.5\n9001,Explore/1.2/detect,2\n,Explore/1.1/detect,9\n7,x,1",
        "My rates\n\nRate (per hour);CAPEC ID;Transition;Why\n"
        "2,0;CAPEC-9001;explore / 1.2 / DETECT\n0,5;;Explore/*/detect;x\n;;*",
    ],
)
def test_the_most_specific_row_counts(capec, write, sheet):
    net = cp.net_from_capec(9001, capec=capec, rates=write(sheet))
    assert rates(net, "sheet") == {"Explore/1.1/detect": 0.5, "Explore/1.2/detect": 2}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (",Explore/1.1/detct,1", "line 2: there is no transition .* Did you mean 'Explore/1.1/detect'"),
        (",Goal/pivot,-1", "line 2: rate is negative"),
        (",Goal/pivot,1e200", "rate on line 2"),
        (",Goal/pivot,1\n,goal/pivot,2", "line 3: line 2 gives"),
        (",Explore/*,1\n,*/give-up,2", "line 2 and line 3 fit it equally"),
        ("lure,Goal/pivot,1", "pattern is 'lure'"),
        (",,1", "names no transition"),
        (",Goal/pivot,", "holds no number"),
    ],
)
def test_faults_in_a_sheet_are_named(capec, write, rows, cause):
    with pytest.raises(cp.InputError, match=f"input: .*{cause}"):
        cp.net_from_capec(9001, capec=capec, rates=write(f"pattern,transition,rate\n{rows}"))


def test_markup_stays_text_in_the_net_and_its_drawing(tmp_path):
    text = "A long lead-in, so that the title is cut before <script>x('</text>')</script> comes."
    net = built(f"<h3>Exploit</h3><li>{text}</li>")
    cp.draw_net(net, tmp_path / "net.svg")
    root = parse(tmp_path / "net.svg").getroot()
    assert (text in "".join(root.itertext()), root.find(".//{*}script")) == (True, None)
    assert "rate 0.7 (default)" in root.itertext()


def test_a_pattern_gives_one_answer_alone_or_among_others(capec, tmp_path):
    whole = cp.simulate_catalogue(capec, episodes=20_000, workers=2, out=tmp_path)
    net, last = cp.read_net(tmp_path / "capec-9002.toml"), whole.patterns[-1]
    assert net == cp.net_from_capec(9002, capec=capec)
    assert last.success == pytest.approx(passing(1), abs=5 * last.stderr)
    assert simulate_pattern(9002, net, episodes=20_000, seed=0) == last
    assert cp.simulate(net, episodes=20_000, seed=last.seed).firings == last.firings
    assert b"simulate_pattern" in pickle.dumps((simulate_pattern, net))  # It can be sent to another process.


def test_63_has_the_published_nets_techniques(real, corpus):
    published = cp.read_net(corpus / "nets/capec63.json")
    tried = Counter(at.name[0] for at in published.controlled_by("Attacker") if at.rate)
    assert [count for _, count in branches(cp.net_from_capec(63, capec=real))] == [tried[at] for at in "abcd"]
    assert [tried[at] for at in "abc"] == [3, 4, 5]


def test_every_real_pattern_passes_check_and_simulates(real):
    played = cp.simulate_catalogue(real, episodes=2000)
    assert len(played.patterns) == 239
    for outcome in played.patterns:
        net = cp.net_from_capec(outcome.id, capec=real)
        checked = cp.check_net(net)
        assert (checked.findings, checked.is_complete, outcome.truncated) == ((), True, 0), outcome.id
        skipped = {at.name.split("/")[0] for at in net.transitions if at.name.endswith("/skip")}
        expected = 1
        for phase, ways in branches(net):
            expected *= passing(ways, 1, skips=True) if phase in skipped else passing(ways)
        assert outcome.success == pytest.approx(expected, abs=5 * outcome.stderr), outcome.id
