"""MITRE's own library as the reader of our layers."""

import json

import pytest
from mitreattack.navlayers import Layer

import counterplay as cp


@pytest.mark.parametrize("work_out", [cp.rank_chains, cp.fix_first])
def test_mitreattack_python_loads_a_layer_whole(examples, tmp_path, capsys, work_out):
    coverage, path = cp.read_coverage(examples / "coverage.csv"), tmp_path / "layer.json"
    cp.export(work_out(coverage), coverage, layer=path)
    ours, theirs = json.loads(path.read_text()), Layer()
    theirs.from_file(str(path))
    assert capsys.readouterr().out == ""  # It prints what it refuses, and goes on without it.

    rows, gradient = ours["techniques"], theirs.layer.gradient
    # It keeps the whole part of a score.
    assert [(row.techniqueID, row.tactic, row.score, row.comment) for row in theirs.layer.techniques] == [
        (row["techniqueID"], row.get("tactic"), row.get("score") and int(row["score"]), row.get("comment"))
        for row in rows
    ]
    assert gradient.maxValue - 1 < max(row.get("score", 0) for row in rows) <= gradient.maxValue
