from pathlib import Path

import pytest

import counterplay as cp

CASES = Path(__file__).parents[1] / "cases/flows"

# Phishing leads through a condition and a bare action to a loop of two, or else to a last step.
BLOCKS = {
    "a": ("action", "T1566.001", None, ["if", "laptop"]),
    "if": ("condition", None, None, ["bare", "d"]),
    "bare": ("action", None, None, ["or"]),
    "or": ("operator", None, None, ["b"]),
    "b": ("action", "t1053.005", "TA0003", ["c"]),
    "c": ("action", "T1086", None, ["b"]),
    "d": ("action", "1685.005", "TA0112", []),
    "laptop": ("asset", None, None, ["c"]),
}


def as_stix(blocks=BLOCKS, scope="incident"):
    objects = [{"type": "attack-flow", "id": "flow", "name": "Ours", "scope": scope, "start_refs": ["a"]}]
    for key, (kind, technique, tactic, effects) in blocks.items():
        onward = (
            {"on_true_refs": effects[:1], "on_false_refs": effects[1:]}
            if kind == "condition"
            else {"effect_refs": effects}
        )
        objects.append(
            {"type": f"attack-{kind}", "id": key, "technique_id": technique, "tactic_id": tactic, **onward}
        )
    return {"type": "bundle", "objects": objects}


def as_builder():
    objects = [{"id": "flow", "instance": "flow", "properties": [["name", "Ours"]]}]
    lines = [(tail, head) for tail, block in BLOCKS.items() for head in block[-1]]
    for key, (kind, technique, tactic, _) in BLOCKS.items():
        properties = [["ttp", [["tactic", tactic], ["technique", technique]]]]
        kind = kind.replace("operator", "OR_operator")
        objects.append(
            {"id": kind, "instance": key, "properties": properties, "anchors": {"0": f"{key}-anchor"}}
        )
        latches = [f"{line}{side}" for line in lines for side in (0, 1) if line[side] == key]
        objects.append({"id": "vertical_anchor", "instance": f"{key}-anchor", "latches": latches})
    objects += [{"id": "dynamic_line", "source": f"{line}0", "target": f"{line}1"} for line in lines]
    return {"schema": "attack_flow_v2", "objects": objects}


@pytest.mark.parametrize("document", [as_stix(), as_builder()])
def test_steps_run_from_cause_to_effect(write, document):
    (incident,) = cp.learn.read_flows(write(document))
    assert [(node.technique, node.tactic) for node in incident.nodes] == [
        ("T1566.001", "initial-access"),
        ("T1053.005", "persistence"),
        ("T1059.001", "execution"),
        ("T1070.001", "defense-evasion"),
    ]
    assert (incident.name, sorted(incident.edges)) == ("Ours", [(0, 1), (0, 3), (1, 2), (2, 1)])
    assert "1 action with no technique" in incident.notes[0]


def test_a_bundle_may_hold_several_flows(examples):
    assert [len(incident.edges) for incident in cp.learn.read_flows(examples / "flows.json")] == [3, 3]


def test_a_folder_names_what_it_passes_over_and_counts_no_file_twice(write, tmp_path):
    flow = write(as_stix(), "flow.json")
    write({"techniques": []}, "layer.json")
    write(as_stix(scope="attack-tree"), "tree.afb")
    write(as_builder(), "same.afb")
    incidents = cp.learn.read_flows([tmp_path, flow])
    assert [len(incident.edges) for incident in incidents] == [4, 0, 0, 0]
    assert all("passed over" in incident.notes[0] for incident in incidents[1:])


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"techniques": []}, "not an Attack Flow but a Navigator layer"),
        ({"objects": []}, "no attack-flow object"),
        ({"objects": [3]}, "Expected `object`"),
        ({"schema": {}, "objects": []}, "old Builder"),
        (as_stix({"a": ("action", "T1566", None, ["gone"])}), "'gone', which the bundle lacks"),
        (as_stix({"a": ("action", "T0866", None, [])}), "(?s)no flow has a step.*T0866"),
        (as_stix({str(at): ("action", None, None, []) for at in range(2001)}), "limit of 2,000"),
    ],
)
def test_bad_flows_name_the_cause(write, document, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.learn.read_flows(write(document))


def test_real_incidents_break_the_papers_rule(corpus):
    learned = cp.learn.learn_order(cp.learn.read_flows([corpus / "flows", corpus / "flows/stix"]))
    rule, common, ours = learned.scores
    assert (rule.allowed.mean, learned.backward) == pytest.approx((0.34, 0.34), abs=0.06)
    assert ours.bits.mean < common.bits.mean < rule.bits.mean and ours.allowed.mean > 0.9
    assert common.bits_above_learned.mean == pytest.approx(common.bits.mean - ours.bits.mean)


def test_a_conditions_link_may_be_a_relationship(write):
    (incident,) = cp.learn.read_flows(CASES / "flow-condition-sro.json")
    assert incident.edges == ((0, 1), (1, 2))
    text = (CASES / "flow-condition-sro.json").read_text()
    assert cp.learn.read_flows(write(text.replace("related-to", "duplicate-of")))[0].edges == ((0, 1),)
    with pytest.raises(cp.InputError, match="which the bundle lacks"):
        cp.learn.read_flows(write(text.replace('"id": "attack-action--3"', '"id": "attack-action--4"')))


def test_an_old_builders_file_is_named_by_its_version():
    with pytest.raises(cp.InputError, match="old Builder's file"):
        cp.learn.read_flows(CASES / "flow-v2.afb")


def test_an_action_that_is_stepped_over_is_not_quoted(write):
    (incident,) = cp.learn.read_flows(write(as_stix(BLOCKS | {"bare": ("action", "hunter2", None, ["or"])})))
    assert "hunter2" not in str(incident)
    assert "1 action with no technique ID" in incident.notes[0]
