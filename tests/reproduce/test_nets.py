import json
import shutil
from pathlib import Path

import msgspec
import pytest
from defusedxml.ElementTree import parse

import counterplay as cp
from counterplay.cli import run
from counterplay.reproduce.nets import run as nets


def test_a_quick_run_writes_results_plots_and_strategies(tmp_path, examples, monkeypatch, capsys):
    monkeypatch.setattr(nets, "QUICK_SHARE", 0.002)
    monkeypatch.setattr(nets, "CHECKPOINTS", nets.CHECKPOINTS[:5])
    net = cp.read_net(examples / "phishing.toml")
    cp.write_net(net, tmp_path / "capec63.json")
    assert run(["reproduce", "nets", "--quick", "--nets", str(tmp_path), "--out", str(tmp_path / "out")]) == 0
    assert "As its Table 2" in capsys.readouterr().out
    saved = json.loads((tmp_path / "out/nets.json").read_text())
    assert {(at["cost"], at["method"]) for at in saved["runs"]} == {
        (cost, method) for cost in ("linear", "exponential") for method in nets.METHODS
    }
    assert all(at["reward"] <= at["bound"] + 4 * at["stderr"] for at in saved["runs"])
    assert len([cp.read_strategy(path, net) for path in (tmp_path / "out/strategies").iterdir()]) == 10
    for figure in saved["figures"]:
        assert "upper bound" in "".join(parse(figure).getroot().itertext())


def test_a_stopped_sweep_repeats_no_run_and_ends_the_same(tmp_path, examples, monkeypatch):
    monkeypatch.setattr(nets, "QUICK_SHARE", 0.002)
    monkeypatch.setattr(nets, "CHECKPOINTS", nets.CHECKPOINTS[:2])
    monkeypatch.setattr(nets, "METHODS", ("static", "monte-carlo"))
    net, begun, optimize = cp.read_net(examples / "phishing.toml"), [], nets.optimize
    monkeypatch.setattr(nets, "optimize", lambda *on, **how: begun.append(how) or optimize(*on, **how))
    cp.write_net(net, tmp_path / "capec63.json")

    def sweep(out, **how):
        """How many runs it made, and all that it found."""
        begun.clear()
        runs = cp.learn.reproduce_nets(tmp_path, tmp_path / out, quick=True, **how).runs
        strategies = {path.name: path.read_bytes() for path in (tmp_path / out).glob("strategies/*-0.*")}
        return len(begun), ([msgspec.structs.replace(at, seconds=0) for at in runs], strategies)

    def stop(_task, share):
        if share >= 0.75:
            raise KeyboardInterrupt

    _, whole = sweep("whole")
    with pytest.raises(KeyboardInterrupt):
        sweep("out", progress=stop)
    assert sweep("out") == (1, whole)

    cp.write_net(net.with_player("Attacker", prize=1.0), tmp_path / "capec63.json")
    made, other = sweep("out")
    assert made == 4 and other != whole
    cp.write_net(net, tmp_path / "capec63.json")
    assert sweep("out") == (0, whole)


def test_a_stored_run_is_still_read(tmp_path):
    case = nets.Case("capec63", "Attacker", "linear", "static", 0)
    file = tmp_path / f"{case.name}-sample.checkpoint"
    shutil.copy(Path(__file__).parents[1] / "stored/checkpoint-1-net-run.safetensors", file)
    kept = nets.RunCheckpoint(tmp_path, case, "sample")
    found, strategy = kept.load()
    assert (found.method, len(found.running_mean)) == ("static", 2) and b"counterplay-strategy" in strategy
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(cp.InputError, match="truncated or damaged"):
        kept.load()
