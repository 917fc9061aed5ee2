import json

from defusedxml.ElementTree import parse

import counterplay as cp
from counterplay.cli import run
from counterplay.reproduce import nets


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
