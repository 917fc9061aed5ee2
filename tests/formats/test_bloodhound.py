import gzip
import io
import json
from itertools import pairwise

import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.core.io import json_stream
from counterplay.formats.networks.bloodhound.kinds import TRAVERSABLE, WRITING_TO
from tests.support.directories import DOMAIN, computer, files, group, record, refs, sid, user, zipped

# ann -> HELPDESK -> PC -> root -> DOMAIN ADMINS, and bob -> root.
LAB = {
    "users": [
        user(1101, "ann"),
        user(1102, "bob"),
        user(
            1103, "root", aces=[(1102, "ForceChangePassword"), (1102, "WriteDacl"), (1101, "WriteOwnerRaw")]
        ),
        user(1104, "gone", enabled=False),
        user(1105, "service$"),
    ],
    "groups": [group(512, "DOMAIN ADMINS", 1202), group(1202, "NESTED", 1103), group(1201, "HELPDESK", 1101)],
    "computers": [computer(1301, "PC", sessions=[1103], local={544: [1201]}), computer(1302, "OFF")],
    "domains": [record(DOMAIN, "LAB")],
}


def steps(network, *, without=("MemberOf",)):
    names = {node.id: node.name for node in network.nodes}
    return {(names[e.source], names[e.target], e.label) for e in network.edges if e.label not in without}


def named(network, role):
    return {node.name for node in network.nodes if getattr(node, role)}


@pytest.fixture
def read(write):
    def with_records(roles=None, **more):
        merged = {type_: LAB.get(type_, []) + more.get(type_, []) for type_ in LAB | more}
        return cp.read_network(write(zipped(files(**merged))), **roles or {})

    return with_records


def test_a_small_domain_has_the_roles_and_steps_worked_out_by_hand(read):
    network = read()
    assert named(network, "is_entry") == {"ann", "bob"}
    assert named(network, "is_target") == {"LAB", "DOMAIN ADMINS", "NESTED", "root"}
    assert steps(network) == {
        ("HELPDESK", "PC", "AdminTo"),
        ("PC", "root", "HasSession"),
        ("bob", "root", "WriteDacl, ForceChangePassword"),
    }
    assert ("ann", "HELPDESK", "MemberOf") in steps(network, without=())
    assert [cp.place_decoys(network, count).value for count in (0, 1, 2)] == pytest.approx([1, 0.5, 0])
    assert "1 had no session data" in " ".join(network.notes)
    assert "ADCS" in " ".join(network.notes)


def test_decoys_go_only_where_one_can_be_put_and_are_named_in_the_users_terms(read):
    network = read({"entries": ["pc"]})
    assert not any(edge.allowed for edge in network.edges if edge.label == "MemberOf")
    assert cp.place_decoys(network, 1).deploy.descriptions == (
        "a decoy session of root on PC (T1003.001, HasSession)",
    )
    printed = cp.decoys_on(network, ["a decoy session of root on PC (T1003.001, HasSession)"])
    assert cp.evaluate_decoys(network, printed).value == 0
    with pytest.raises(cp.InputError, match="a decoy can go on 'HELPDESK->PC'"):
        cp.decoys_on(network, ["PC"])


@pytest.mark.parametrize(
    ("more", "step"),
    [
        ({"computers": [computer(1302, "OFF", local={555: [1102]})]}, ("bob", "OFF", "CanRDP")),
        ({"computers": [computer(1302, "OFF", local={562: [1102]})]}, ("bob", "OFF", "ExecuteDCOM")),
        (
            {"computers": [computer(1302, "OFF", local={580: [1102], 545: [1101]})]},
            ("bob", "OFF", "CanPSRemote"),
        ),
        (
            {"computers": [computer(1302, "OFF", LocalAdmins={"Results": refs(1102)})]},
            ("bob", "OFF", "AdminTo"),
        ),
        ({"computers": [computer(1302, "OFF", AllowedToAct=refs(1102))]}, ("bob", "OFF", "AllowedToAct")),
        (
            {"computers": [computer(1302, "OFF", DumpSMSAPassword=refs(1105))]},
            ("OFF", "service$", "DumpSMSAPassword"),
        ),
        ({"users": [user(1102, "bob", AllowedToDelegate=refs(1302))]}, ("bob", "OFF", "AllowedToDelegate")),
        ({"users": [user(1102, "bob", HasSIDHistory=refs(1101))]}, ("bob", "ann", "HasSIDHistory")),
        ({"users": [user(1102, "bob", SpnTargets=[{"ComputerSID": sid(1302)}])]}, ("bob", "OFF", "SQLAdmin")),
        ({"sessions": [{"UserSID": sid(1102), "ComputerSID": sid(1302)}]}, ("OFF", "bob", "HasSession")),
        ({"ous": [record("ou", "OU", ChildObjects=refs(1102))]}, ("OU", "bob", "Contains")),
        ({"ous": [record("ou", "OU", ContainedBy=refs(DOMAIN)[0])]}, ("LAB", "OU", "Contains")),
        (
            {"gpos": [record("ABC", "GPO")], "ous": [record("ou", "OU", Links=[{"GUID": "abc"}])]},
            ("GPO", "OU", "GPLink"),
        ),
        (
            {
                "ous": [
                    record(
                        "ou", "OU", GPOChanges={"LocalAdmins": refs(1102), "AffectedComputers": refs(1302)}
                    )
                ]
            },
            ("bob", "OFF", "AdminTo"),
        ),
        (
            {"computers": [record(1302, "OFF", properties={"unconstraineddelegation": True})]},
            ("OFF", "LAB", "CoerceToTGT"),
        ),
    ],
)
def test_each_kind_runs_the_way_that_an_attacker_moves(read, more, step):
    assert steps(read(**more)) - steps(read()) == {step}


def test_dcsync_takes_both_rights_which_may_come_through_different_nested_groups(read):
    groups = [group(1203, "A", 1201, 1102), group(1204, "B", 1101)]
    domains = [record(DOMAIN, "LAB", aces=[(1203, "GetChanges"), (1204, "GetChangesAll")])]
    network = read(groups=groups, domains=domains)
    assert steps(network) - steps(read()) == {("ann", "LAB", "DCSync")}
    assert cp.place_decoys(network, 5).value == pytest.approx(0.5)


@pytest.mark.parametrize("everybody", ["LAB-S-1-5-11", "LAB-S-1-1-0", 513])
def test_every_user_holds_what_everybody_holds(read, everybody):
    network = read(users=[user(1106, "cy"), user(1103, "root", aces=[(everybody, "GenericAll")])])
    assert len(cp.place_decoys(network, 0).attacks) == 3


def test_a_trusted_domains_users_are_authenticated_but_not_the_other_way(read):
    other = "S-1-5-21-7-8-9"
    guest = user(f"{other}-1101", "guest") | {"PrimaryGroupSID": f"{other}-513"}
    guest["Properties"] |= {"domain": "OTHER", "domainsid": other}
    root = user(1103, "root", aces=[("LAB-S-1-5-11", "GenericAll")])
    for direction, attacks in (("Outbound", 3), (2, 3), ("Inbound", 2)):
        trust = {"TargetDomainSid": other, "TrustDirection": direction, "TrustType": "External"}
        network = read(users=[guest, root], domains=[record(DOMAIN, "LAB", Trusts=[trust])])
        assert len(cp.place_decoys(network, 0).attacks) == attacks


def test_tier_zero_holds_controllers_and_no_local_administrator(read):
    machines = [computer(1303, "DC", PrimaryGroupSID=sid(516), local={544: ["S-1-5-21-4-5-6-500"]})]
    network = read(computers=machines, containers=[record("x", "ADMINSDHOLDER@LAB")])
    assert named(network, "is_target") - named(read(), "is_target") == {"DC", sid(516), "ADMINSDHOLDER@LAB"}


def test_deleted_objects_are_gone_with_their_edges(read):
    assert steps(read(deleted=[sid(1301)])) == {("bob", "root", "WriteDacl, ForceChangePassword")}


def test_a_zip_a_folder_and_loose_files_give_the_same(read, write, tmp_path):
    (tmp_path / "loose").mkdir()
    saved = [
        b"\xef\xbb\xbf" + json.dumps(json.loads(text), indent=2).encode() for text in files(**LAB).values()
    ]
    loose = [write(gzip.compress(data) if at else data, f"loose/{at}") for at, data in enumerate(saved)]
    write("notes", "loose/README.md")
    assert cp.read_network(loose).edges == cp.read_network(tmp_path / "loose").edges == read().edges
    assert "Files passed over: README.md." in cp.read_network(tmp_path / "loose").notes


def test_no_description_reaches_any_output(cli, write, tmp_path):
    write(zipped(files(**LAB)), "lab.zip")
    said = [cli("decoys place lab.zip --json --graphml g --dot d --tickets t")]
    said.append(cli("assess --coverage examples/coverage.csv --network lab.zip --out out"))
    written = [tmp_path / "g", tmp_path / "d", tmp_path / "t", *(tmp_path / "out").iterdir()]
    assert [code for code, *_ in said] == [0, 0]
    assert "hunter2" not in str(said) + "".join(path.read_text() for path in written)


@pytest.mark.parametrize(
    "roles", [{}, {"targets": ["root=1", "DOMAIN ADMINS=9"]}, {"entries": ["root"], "targets": ["NESTED"]}]
)
def test_cutting_a_large_collection_to_its_routes_changes_no_loss(read, monkeypatch, roles):
    whole = read(roles)
    monkeypatch.setattr("counterplay.formats.networks.bloodhound.collection.MOST_LINKS_KEPT_WHOLE", 0)
    cut = read(roles)
    assert len(cut.edges) < len(whole.edges)
    assert [cp.place_decoys(cut, k).value for k in (0, 1)] == [
        cp.place_decoys(whole, k).value for k in (0, 1)
    ]
    with pytest.raises(cp.InputError, match="cut to its roles"):
        cut.with_roles({"gone": None}, {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (files(**LAB)["0.json"][:-60], "truncated"),
        ("", "empty"),
        (files(**LAB)["0.json"].encode("utf-16"), "UTF-8"),
        ('{"data": [{"Aces": 5}], "meta": {"type": "users"}}', r"data\[0\].Aces"),
        ('{"data": [{"a": 1,}], "meta": {"type": "users"}}', "not valid JSON"),
        ('{"data": []}', "meta"),
        ('{"data": [{"kind": "AZUser"}], "meta": {"type": "azure"}}', "AzureHound"),
        ('{"data": [' + "[" * 10**5, "nested"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_one_damaged_file_stops_the_collection_by_name(write, text, cause):
    with pytest.raises(cp.InputError, match=f"bad.json: .*{cause}"):
        cp.read_network(write(zipped(files(**LAB) | {"bad.json": text})))


def test_every_kinds_technique_is_live():
    ids = {kind.technique for kind in TRAVERSABLE.values()} | set(WRITING_TO.values())
    assert ids - {""} <= cp.read_attack().techniques.keys()


JSON = st.recursive(
    st.none() | st.integers() | st.text('a"\\,[]{}é', max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text('a"]', max_size=2), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(max_examples=150)
@given(
    st.lists(JSON, max_size=5),
    st.dictionaries(st.just("x"), JSON),
    st.integers(150, 170),
    st.sampled_from([None, 1]),
)
def test_streaming_gives_what_parsing_whole_does(items, meta, block, indent):
    stream = io.BytesIO(json.dumps({"data": items, "meta": meta}, indent=indent).encode())
    short_reads = type("Short", (), {"read": lambda _, size: stream.read(block - 149)})()
    reader = json_stream.JsonStream(short_reads, 10**6)
    assert [item for _, batch in reader.batches() for item in json.loads(batch)] == items
    assert json.loads(reader.rest) == {"data": [], "meta": meta}


def graph(nodes, *edges):
    return {
        "graph": {"nodes": nodes, "edges": [{"start": a, "end": b, "kind": kind} for a, b, kind in edges]}
    }


def test_opengraph_matches_ends_by_id_name_and_property_and_joins_a_collection(write):
    nodes = [{"id": "r1", "kinds": ["Repo"], "properties": {"name": "code", "url": "u", "secret": "hunter2"}}]
    by_url = {
        "match_by": "property",
        "property_matchers": [{"key": "url", "operator": "equals", "value": "u"}],
    }
    document = graph(
        nodes,
        ({"match_by": "name", "value": "ANN", "kind": "User"}, {"value": "R1"}, "CanPush"),
        (by_url, {"value": sid(1103)}, "RunsAs"),
        ({"value": "r1"}, {"value": "elsewhere"}, "Deploys"),
        ({"value": "r1"}, {"value": DOMAIN}, "GetChanges"),
    )
    alone, collection = write(document, "graph.json"), write(zipped(files(**LAB)))
    network = cp.read_network([collection, alone])
    assert steps(network) - steps(cp.read_network(collection)) == {
        ("ann", "code", "CanPush"),
        ("code", "root", "RunsAs"),
        ("code", "elsewhere", "Deploys"),
    }
    assert "elsewhere" in " ".join(network.notes)
    assert cp.place_decoys(cp.read_network(alone, entries=["ann"], targets=["elsewhere"]), 0).value == 1


def test_an_opengraph_name_that_fits_two_nodes_is_refused(write):
    twins = [{"id": id_, "properties": {"name": "x"}} for id_ in "ab"]
    with pytest.raises(cp.InputError, match="could be the nodes a, b"):
        cp.read_network(write(graph(twins, ({"match_by": "name", "value": "x"}, {"value": "a"}, "K"))))


def test_the_known_path_of_a_real_lab_is_found(corpus):
    network = cp.read_network(next((corpus / "networks/bloodhound").glob("SEVENKINGDOMS*")))
    people = {tuple(name.partition("@")[0] for name in step[:2]) for step in steps(network)}
    path = ["TYWIN.LANNISTER", "JAIME.LANNISTER", "JOFFREY.BARATHEON", "TYRON.LANNISTER", "SMALL COUNCIL"]
    assert set(pairwise(path)) <= people
    assert cp.place_decoys(network, 0).value == pytest.approx(1)


@pytest.mark.parametrize("name", ["ad_sampledata.zip", "fixtures_v5_ingest"])
def test_real_collections_are_solved(corpus, name):
    plan = cp.place_decoys(cp.read_network(corpus / "networks/bloodhound" / name))
    assert plan.value < plan.undefended
    assert plan.gap < 1e-6


def test_a_collection_whose_routes_all_need_certificates_says_what_is_missing(corpus):
    with pytest.raises(cp.InputError, match=r"(?s)reaches any target.*ADCS"):
        cp.place_decoys(cp.read_network(corpus / "networks/bloodhound/fixtures_v6_all"))
