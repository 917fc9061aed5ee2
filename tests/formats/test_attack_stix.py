import gzip
import json

import msgspec
import pytest

import counterplay as cp
from scripts import build_attack_table


def item(kind, id_, **more):
    reference = {"source_name": "mitre-attack", "external_id": id_}
    return {"type": kind, "id": id_, "name": id_.lower(), "external_references": [reference], **more}


def link(source, kind, target, **more):
    ends = {"source_ref": source, "relationship_type": kind, "target_ref": target}
    return {"type": "relationship", "id": f"{source}{kind}{target}", **ends, **more}


def technique(id_, tactic, **more):
    return item("attack-pattern", id_, kill_chain_phases=[{"phase_name": tactic}], **more)


BUNDLE = {
    "objects": [
        item("x-mitre-tactic", "TA1", x_mitre_shortname="stealth"),
        item("x-mitre-tactic", "TA2", x_mitre_shortname="initial-access"),
        item("x-mitre-matrix", "enterprise-attack", tactic_refs=["TA2", "TA1"]),
        item("x-mitre-matrix", "old", tactic_refs=["TA1"] * 3, x_mitre_deprecated=True),
        technique("T1685", "stealth"),
        technique("T1001", "initial-access", x_mitre_data_sources=["Process"]),
        technique("T1562", "stealth", revoked=True),
        technique("T1089", "stealth", revoked=True),
        technique("T1004", "stealth", x_mitre_deprecated=True),
        item("intrusion-set", "G1", aliases=["g1", "Other"]),
        item("intrusion-set", "G2", revoked=True),
        item("campaign", "C1"),
        item("x-mitre-detection-strategy", "DET1", x_mitre_analytic_refs=["AN1"]),
        item(
            "x-mitre-analytic",
            "AN1",
            x_mitre_platforms=["Linux"],
            x_mitre_log_source_references=[{"name": "auditd"}],
        ),
        link("DET1", "detects", "T1685"),
        link("T1089", "revoked-by", "T1562"),
        link("T1562", "revoked-by", "T1685"),
        link("G1", "uses", "T1001"),
        link("G1", "uses", "T1004"),
        link("G1", "uses", "T1685", x_mitre_deprecated=True),
        link("G2", "uses", "T1001"),
        link("C1", "uses", "T1685"),
        link("C1", "attributed-to", "G1"),
    ]
}


def test_a_small_bundle(write):
    attack = cp.read_attack(write(gzip.compress(json.dumps(BUNDLE).encode())))
    assert [tactic.key for tactic in attack.tactics] == ["initial-access", "stealth"]
    assert attack.prevalence == {"T1001": 1, "T1685": 1}
    assert attack.repertoire(attack.actors["G1"]) == {"T1001", "T1685"}
    assert attack.actors["G1"].aliases == ("Other",)
    assert (attack.successor("T1089"), attack.deprecated) == ("T1685", ("T1004",))
    assert attack.techniques["T1685"].log_sources == {"auditd": ("Linux",)}
    assert attack.techniques["T1001"].log_sources == {"Process": ()}


def test_a_release_that_has_the_v19_ids_keeps_them(write):
    coverage = cp.coverage_from_scores({"T1685": 0.2, "T1562": 0.4}, attack=cp.read_attack(write(BUNDLE)))
    assert coverage.remapped == {"T1562": ("T1685",)}
    assert coverage.detection["T1685"] == 0.2  # The lower score counts.
    assert 0.8 <= cp.rank_chains(coverage, threats="G1").unseen < 0.9


@pytest.mark.parametrize(
    ("content", "cause"),
    [({"techniques": []}, "not a STIX"), ({"objects": []}, "no matrix"), ({"objects": [7]}, r"objects\[0\]")],
)
def test_other_files_are_refused(write, content, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_attack(write(content))


def test_the_built_in_table_is_what_its_script_makes():
    assert build_attack_table.TABLE.read_text(encoding="utf-8") == build_attack_table.table_text()


def test_the_built_in_table_equals_mitres_bundle(corpus):
    from_stix = cp.read_attack(corpus / "attack/enterprise-18.1.json.gz")
    assert msgspec.structs.replace(from_stix, release="18.1") == cp.read_attack()


def test_v12_has_the_papers_counts(corpus):
    summary = cp.read_attack(corpus / "attack/enterprise-12.1.json.gz").summary()
    assert (len(summary.tactics), summary.techniques - summary.sub_techniques, summary.software) == (
        14,
        193,
        620,
    )


@pytest.mark.parametrize(
    ("name", "title", "stages"),
    [("ics-18.1", "ATT&CK ICS v18.1", 11), ("mobile-17.1", "ATT&CK Mobile v17.1", 10)],
)
def test_other_domains_can_be_assessed(corpus, name, title, stages):
    attack = cp.read_attack(corpus / f"attack/{name}.json.gz")
    assessment = cp.run_assessment(
        cp.coverage_from_scores(dict.fromkeys(attack.techniques, 0.1), attack=attack)
    )
    assert (attack.title, len(attack.tactics)) == (title, 12)
    assert len(assessment.chains.stages) == stages and 0.9**stages < assessment.chains.unseen < 0.9
