import json
from pathlib import Path

from defusedxml.ElementTree import parse

from counterplay.reproduce import decoys


def test_a_quick_run_writes_its_results_and_reuses_its_models(cli, monkeypatch):
    monkeypatch.setattr(decoys, "QUICK_SHARE", 0.002)
    code, out, _ = cli("reproduce decoys --scale quick --out out")
    assert (code, "92.34%" in out, "fictitious play" in out) == (0, True, True)
    saved = json.loads(Path("out/decoys.json").read_text())
    assert len({run["model"] for run in saved["runs"]}) == len(list(Path("out/models").iterdir())) == 14
    regrets = {item["method"]: item["scores"]["regret_share"] for item in saved["timings"]}
    assert regrets["exact"] < 1e-9 < regrets["fictitious play"] < 0.02 < regrets["Graph Transformer"]
    assert "a quick run" in "".join(parse(saved["figure"]).getroot().itertext())
    again = json.loads(cli("reproduce decoys --scale quick --out out --json")[1])
    assert [run["seconds"] for run in again["runs"]] == [run["seconds"] for run in saved["runs"]]
