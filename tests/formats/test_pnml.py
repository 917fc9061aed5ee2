import gzip
import re
from pathlib import Path

import pytest

import counterplay as cp

NODES = '<place id="p"/><place id="q"/><transition id="t"/>'
ARC = '<arc id="a" source="p" target="t" {}>{}</arc>'
PM4PY = (
    '<toolspecific tool="StochasticPetriNet"><property key="distributionType">{}</property>'
    '<property key="distributionParameters">0.25</property><property key="priority">3</property>'
    '<property key="weight">0.5</property></toolspecific>'
)


def label(name, value, inner="value"):
    return f"<{name}><{inner}>{value}</{inner}></{name}>"


def with_transition(*labels):
    return f'<place id="p"/><transition id="t">{"".join(labels)}</transition>' + ARC.format("", "")


def with_place(*labels):
    return f'<place id="p">{"".join(labels)}</place><transition id="t"/>'


@pytest.fixture
def read(write):
    return lambda body: cp.read_net(write(f'<pnml><net id="n">{body}</net></pnml>'))


def test_the_example_by_hand(examples):
    net = cp.read_net(examples / "triage.pnml")
    assert net.places[:2] == (cp.Place("waiting", tokens=2), cp.Place("open", bound=1))
    assert net.transitions[0] == cp.Transition(
        "pick", 1, "", {"waiting": 1}, {"open": 1}, {"escalated": 1}, priority=1
    )
    assert [(item.rate, item.priority) for item in net.transitions[1:]] == [(0.5, 0), (1, 2), (3, 2)]
    # An alert takes 2 to study, and the second is picked only if the first was closed.
    assert cp.solve(net).duration == pytest.approx(2 + 0.75 * 2)
    assert cp.check_net(net, count_markings=True).markings == 9


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
        lambda text: text.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        lambda text: gzip.compress(text.encode()),
        lambda text: re.sub(r"<(/?)(?=\w)", r"<\1x:", text).replace("xmlns=", "xmlns:x=").encode(),
        lambda text: (
            text.replace(">2<", ">\n 2.0 <").replace("0.5", "0,5").replace("false", "FALSE").encode()
        ),
    ],
)
def test_however_it_is_saved(examples, write, saved):
    text = (examples / "triage.pnml").read_text().replace("Triage", "Tri\u00e9")
    assert cp.read_net(write(saved(text))) == cp.read_net(write(text))


@pytest.mark.parametrize(
    ("attributes", "labels", "threshold"),
    [
        ("", '<type value="inhibitor"/><inscription><value/></inscription>', 1),
        ("", '<type value="inhibition"/>' + label("inscription", "Default,2"), 2),
        ("", '<type value="inhibitor"/>' + label("inscription", 3, "text"), 3),
        ('type="inhibitor"', "", 1),
        ('type="tapnInhibitor" inscription="[0,inf)" weight="4"', "", 4),
        ("", label("arctype", "inhibitor", "text"), 1),
    ],
)
def test_each_producers_inhibitor(read, attributes, labels, threshold):
    (item,) = read(NODES + ARC.format(attributes, labels)).transitions
    assert (item.inputs, item.outputs, item.inhibitors) == ({}, {}, {"p": threshold})


def test_parallel_arcs_add_up_and_a_read_arc_moves_nothing(read):
    arcs = '<arc id="b" source="p" target="t"/><arc source="q" target="t" type="read" weight="2"/>'
    (item,) = read(NODES + ARC.format("", label("inscription", 2)) + arcs).transitions
    assert (item.inputs, item.outputs) == ({"p": 3, "q": 2}, {"q": 2})


@pytest.mark.parametrize(
    ("body", "timing"),
    [
        (with_transition(), (1, 0, "default")),
        (
            with_transition(label("rate", "2.5e-1"), label("timed", "true"), label("priority", 5)),
            (0.25, 0, ""),
        ),
        (with_transition(label("rate", 3), label("timed", "false")), (3, 1, "")),
        (with_transition(PM4PY.format("EXPONENTIAL")), (0.25, 0, "")),
        (with_transition(PM4PY.format("IMMEDIATE")), (0.5, 3, "")),
        ('<definition id="r" expression="7.0"/>' + with_transition(label("rate", "r")), (7, 0, "")),
    ],
)
def test_each_producers_rate(read, body, timing):
    (item,) = read(body).transitions
    assert (item.rate, item.priority, item.rate_source) == timing


def test_priorities_from_0_keep_their_order_above_timed_transitions(read):
    immediate = label("timed", "false")
    others = f'<transition id="u">{immediate}{label("priority", 1)}</transition><transition id="v"/>'
    assert [item.priority for item in read(with_transition(immediate) + others).transitions] == [1, 2, 0]


def test_many_servers_are_one_where_a_capacity_makes_it_so(read):
    body = with_transition(label("infiniteServer", "true"))
    assert read(body.replace('<place id="p"/>', '<place id="p" capacity="1"/>')).places[0].bound == 1
    assert read(with_place(label("capacity", 0), label("initialMarking", "Default,5"))).places == (
        cp.Place("p", tokens=5),
    )


def test_pages_references_and_names(read):
    same = label("name", "twin", "text")
    net = read(
        f'<page id="a"><place id="p1">{label("name", "Home", "text")}</place>'
        '<referencePlace id="r1" ref="p1"/>'
        f'<page id="b"><referencePlace id="r2" ref="r1"/><transition id="t1">{same}</transition>'
        f'<transition id="t2">{same}</transition><arc id="x" source="r2" target="t1"/></page></page>'
        '<finalmarkings><marking><place idref="p1"><text>1</text></place></marking></finalmarkings>'
    )
    assert net.places == (cp.Place("Home"),)
    assert [(at.name, at.description, at.inputs) for at in net.transitions] == [
        ("t1", "twin", {"Home": 1}),
        ("t2", "twin", {}),
    ]
    assert "final marking" in " ".join(net.notes)


def test_a_subprocess_replaces_its_transition(read):
    def path(through):
        return f'<arc id="a" source="p" target="{through}"/><arc id="b" source="{through}" target="q"/>'

    inner = f'<place id="p"/><place id="q"/><transition id="inner"/>{path("inner")}'
    net = read(f'{NODES}{path("t")}<page id="t"><net>{inner}</net></page>')
    assert [(at.name, at.inputs, at.outputs) for at in net.transitions] == [("inner", {"p": 1}, {"q": 1})]
    assert [at.name for at in read(f'{NODES}{path("t")}<page id="t"><net/></page>').transitions] == ["t"]


def test_what_is_not_understood_is_told(read):
    net = read(with_place(label("initialMarkings", 1), '<toolspecific tool="Other"/>', "<graphics/>"))
    assert "Passed over: <initialmarkings>, data for the tool 'other'." in net.notes


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('<token id="A"/><token id="B"/>' + NODES, "token classes 'A', 'B', and coloured"),
        (with_place(label("initialMarking", "A,1,B,0")), "place 'p'.*coloured"),
        (with_place(label("initialMarking", "A,1"), label("capacity", "B,1")), "coloured"),
        (with_place("<hlinitialMarking/>"), "place 'p'.*coloured"),
        (with_place(label("initialMarking", 1.5)), "whole number"),
        (with_place(label("initialMarking", -1)), "negative"),
        (with_place(label("initialMarking", "1e300")), "number of tokens"),
        (with_place(label("initialMarking", 1), label("initialMarking", 2)), "both '1' and '2'"),
        (with_place(label("initialMarking", 2), label("capacity", 1)), "between 0 and 1"),
        (with_place(label("invariant", "&lt;= 5")), "tokens have no age"),
        (
            with_place('<toolspecific tool="Counterplay" version="1">{"tokens": 1}</toolspecific>'),
            "keys among",
        ),
        (with_place('<toolspecific tool="Counterplay" version="2">{}</toolspecific>'), "Upgrade"),
        (with_transition(label("rate", "2*#(p)")), "transition 't': rate .* depends on the marking"),
        (with_transition(label("rate", "__import__('os')")), "not a number"),
        (with_transition(label("rate", 0), label("timed", "false")), "rate above 0"),
        (with_transition(label("infiniteServer", "true")), "infinite-server"),
        (with_transition(PM4PY.format("NORMAL")), "transition 't': the delay law 'NORMAL'"),
        (with_transition("<delay/>"), "other than exponential"),
        (with_transition('<toolspecific tool="WoPeD"><time>5</time></toolspecific>'), "service time"),
        (
            NODES
            + ARC.format("", '<toolspecific tool="WoPeD"><probability>0.3</probability></toolspecific>'),
            "probability",
        ),
        (NODES + ARC.format('type="reset"', ""), "from 'p' to 't': an arc of type 'reset'"),
        (NODES + ARC.format('type="timed" inscription="[2,5]"', ""), "time interval"),
        (NODES + ARC.format('type="normal"', '<type value="inhibitor"/>'), "both inhibitor and normal"),
        (NODES + ARC.format("", label("inscription", 0)), "weight is 0"),
        (NODES + ARC.format("", label("inscription", "#(q)")), "depends on the marking"),
        (NODES + ARC.format("", "") * 2, "stands twice"),
        (NODES + '<arc source="t" target="p" type="inhibitor"/>', "Turn it round"),
        (NODES + '<arc source="p" target="q"/>', "joins two places"),
        (NODES + '<arc source="pp" target="t"/>', "id 'pp'. Did you mean 'p'"),
        (NODES + '<transition id="p"/>', "another node has the id 'p'"),
        (NODES + "<place/>", "place number 3 of its page: it has no id"),
        (NODES + '<referencePlace id="r" ref="s"/><referencePlace id="s" ref="r"/>', "circle"),
        (NODES + '</net><net id="m">', r"2 nets \('n', 'm'\)"),
        (NODES + '<page id="t"><net><place id="q"/><transition id="u"/></net></page>', "differ in q"),
        (NODES + '<page id="x"><net><transition id="u"/></net></page>', "no transition has its id"),
        (with_place(label("initialMarking", "A," + "a" * 200_000)), "not a number"),
        ("", "no places"),
        ("<page>" * 200 + "</page>" * 200, "nested"),
        ("<place", "not well-formed"),
    ],
    ids=lambda value: value[-24:],
)
def test_refusals_name_the_cause(read, body, cause):
    with pytest.raises(cp.InputError, match=cause):
        read(body)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<graphml/>", "GraphML"),
        (
            '<pnml><net type="http://www.pnml.org/version-2009/grammar/symmetricnet"/></pnml>',
            "'symmetricnet'",
        ),
        ('<!DOCTYPE pnml [<!ENTITY a "b">]><pnml>&a;</pnml>', "entities"),
    ],
)
def test_other_xml_is_named(write, text, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_net(write(text))


@pytest.mark.parametrize(
    ("name", "size", "markings"),
    [
        ("mcc_philosophers5.pnml", (25, 25, 0, 0), 243),  # published
        ("greatspn_traffic_light.pnml", (4, 5, 2, 0), 6),  # three lights, by day and by night
        ("pipe_classic_gspn.xml", (3, 3, 0, 0), 6),  # two tokens in three places
        ("pipe_inhibitor_immediate.xml", (5, 4, 1, 2), None),
        ("storm_gspn.pnml", (4, 5, 1, 3), None),
        ("tapaal_inhibitors.pnml", (23, 26, None, 0), None),
        ("woped_subprocesses.pnml", (9, 8, 0, 0), 12),  # the start, 2 by 5 in the branches, and the end
        ("mcc_referendum15.pnml", (46, 31, 0, 0), None),
    ],
)
def test_real_files(corpus, tmp_path, name, size, markings):
    net = cp.read_net(corpus / "pnml" / name)
    inhibitors = sum(len(item.inhibitors) for item in net.transitions)
    in_text = (corpus / "pnml" / name).read_text().count('type="inhibitor"')
    assert (len(net.places), len(net.transitions), inhibitors) == (*size[:2], size[2] or in_text)
    assert sum(item.priority > 0 for item in net.transitions) == size[3]
    checked = cp.check_net(net, count_markings=True, max_states=2000)
    assert (checked.can_run, checked.markings if markings else None) == (True, markings)
    cp.write_net(net, tmp_path / "again", format="pnml")
    assert cp.read_net(tmp_path / "again") == net


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mcc_peterson2_coloured.pnml", "coloured"),
        ("pipe_coloured.xml", "coloured"),
        ("pm4py_stochastic.pnml", "'UNIFORM'"),
    ],
)
def test_real_files_that_cannot_be_represented(corpus, name, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_net(corpus / "pnml" / name)


def test_snakes_inhibitor_is_no_input():
    with pytest.raises(cp.InputError, match="arc from 'h' to 't': <inscription> holds <inhibitor>"):
        cp.read_net(Path(__file__).parents[1] / "cases/nets/snakes-real.pnml")


@pytest.mark.parametrize(
    "body",
    [
        *(
            NODES + ARC.format("", inner)
            for inner in (
                "<inscription><test><value><token/></value></test></inscription>",
                "<inscription><flush><variable>x</variable></flush></inscription>",
                '<inscription><value><object type="int">5</object></value></inscription>',
                "<type><inhibitor/></type>",
                '<type name="inhibitor"/>',
                "<inhibitor/>",
                label("kind", "reset", "text"),
                '<toolspecific tool="Other"><arcType>inhibitor</arcType></toolspecific>',
                '<toolspecific tool="Other"><property key="type" value="read"/></toolspecific>',
                '<toolspecific tool="Other" type="inhibitorArc"/>',
            )
        ),
        NODES + ARC.format('isInhibitor="true"', ""),
        NODES + '<resetArc source="p" target="t"/>',
        with_place("<initialMarking><multiset><item/></multiset></initialMarking>"),
        with_place(label("marking", 2)),
        with_transition(label("type", "immediate")),
        with_transition('<toolspecific tool="Other"><duration>4</duration></toolspecific>'),
    ],
)
def test_a_label_that_changes_the_meaning_is_never_passed_over(read, body):
    with pytest.raises(cp.InputError, match="cannot be read"):
        read(body)


def test_a_label_that_only_sounds_like_one_is(read):
    labels = label("name", "reset", "text") + '<toolspecific tool="ProM" activity="test"/>'
    net = read(NODES + ARC.format('inhibitor="false"', labels))
    assert net.transitions[0].inputs == {"p": 1}
