import json
from pathlib import Path


def test_a_quick_reproduction_has_every_part(cli, corpus):
    code, out, _ = cli(f"reproduce chains --attack {corpus}/attack/enterprise-12.1.json.gz --quick --out out")
    result = json.loads(Path("out/chains.json").read_text())
    assert code == 0 and "The paper, on one draw" in out
    assert [row["label"] for row in result["table"][:7]] == [row["label"] for row in result["published"]]
    assert all("<svg" in Path(figure).read_text() for figure in result["figures"])
    recalls = {at["method"]: at["on_later"]["mean"] for at in result["recalls"]}
    assert (
        result["later_actors"] == 212
        and 0.35 < recalls["popularity"] < 0.4 < recalls["EASE"] < recalls["likeness"]
    )
    walk, spine = result["thinnings"]
    assert spine["late"]["mean"] > walk["late"]["mean"]
    bias = {at["novelty"]: at["bias"]["mean"] for at in result["novelties"]}
    assert bias[0] / 2 < bias[0.15] < 0 < bias[0.5]
