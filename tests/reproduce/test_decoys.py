import json
import time
from pathlib import Path

import numpy as np
from defusedxml.ElementTree import parse

import counterplay as cp
from counterplay.core.training import device
from counterplay.reproduce.decoys import run as decoys, timing as decoys_timing


def test_a_quick_run_writes_its_results_and_reuses_its_models(cli, monkeypatch):
    monkeypatch.setattr(decoys, "QUICK_SHARE", 0.002)
    monkeypatch.setattr(decoys_timing, "POWER_SECONDS", 0.0)
    code, out, _ = cli("reproduce decoys --scale quick --out out")
    assert (code, "92.34%" in out, "fictitious play" in out) == (0, True, True)
    saved = json.loads(Path("out/decoys.json").read_text())
    assert len({run["model"] for run in saved["runs"]}) == len(list(Path("out/models").iterdir())) == 14
    regrets = {item["method"]: item["scores"]["regret_share"] for item in saved["timings"]}
    assert regrets["exact"] < 1e-9 < regrets["fictitious play"] < 0.02 < regrets["Graph Transformer"]
    assert "a quick run" in "".join(parse(saved["figure"]).getroot().itertext())
    again = json.loads(cli("reproduce decoys --scale quick --out out --json")[1])
    assert [run["seconds"] for run in again["runs"]] == [run["seconds"] for run in saved["runs"]]


def test_power_is_read_only_after_a_spell_of_work(examples, monkeypatch):
    def watts_of(_device):
        read_at.append(time.perf_counter())
        return 200.0

    read_at, games = [], cp.learn.decoy_games(cp.read_network(examples / "attack-graph.csv"), 20)
    model = cp.learn.train_decoy_model(
        games, cp.learn.Design(features="matrix", width=4, layers=1), cp.learn.Training(1)
    )
    monkeypatch.setattr(device, "watts_of", watts_of)
    monkeypatch.setattr(decoys_timing, "POWER_SECONDS", 0.05)
    played, network, exact = decoys_timing.timings(model, games, "cpu")
    assert np.diff(read_at).min() >= 0.05
    assert (played.watts, network.watts, exact.games_a_joule) == ((), (200,) * 10, None)
    assert 1e6 / network.slowest <= 200 * network.games_a_joule <= 1e6 / network.fastest
