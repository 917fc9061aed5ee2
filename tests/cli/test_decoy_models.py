import json
from pathlib import Path

import pytest

GRAPH, TINY = "examples/attack-graph.csv", "--width 4 --layers 2 --epochs 2"


@pytest.mark.parametrize(
    "source", ["games.npz games.npz --features matrix", "--random-topologies 3 --loss payoff"]
)
def test_from_a_data_set_to_a_prediction(cli, source):
    assert cli(f"decoys dataset {GRAPH} --games 200 --out games.npz")[0] == 0
    assert len(json.loads(cli(f"decoys train {source} {TINY} --out model --json")[1])["losses"]) == 2
    assert not Path("model.checkpoint").exists()
    assert "mean mix" in cli("decoys evaluate games.npz --model model")[1]
    guess = json.loads(cli(f"decoys predict {GRAPH} --model model --json")[1])
    exact = json.loads(cli(f"decoys place {GRAPH} --game path-reward --decoys 1 --json")[1])
    assert guess["value"] + guess["gap"] == pytest.approx(exact["value"])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train --out m", "name a data set"),
        ("train games.npz --out games.npz", "games.npz"),
        ("train games.npz --out m --architecture gcn --features matrix", "no edge features"),
        ("train games.npz --random-topologies 1 --out m --features roles", "several networks"),
        ("train games.npz --out m --width 6", "multiple of 4"),
        (f"train {GRAPH} --out m", "not a whole data set"),
        (f"predict {GRAPH} --model games.npz", "not a safetensors file"),
        ("dataset examples/network.json --games 5 --out m", "`decoys place`"),
        (f"dataset {GRAPH} --games 1000000000 --out m", "at most 4 GB"),
        (f"place {GRAPH} --capture 2", "path-reward"),
        (f"place {GRAPH} --decoys 1 --budget 2", "not both"),
        (f"place {GRAPH} --fixed --periods 2", "no schedule"),
        ("evaluate games.npz --model m --decoys 0", "Drop the options"),
        ("evaluate", "name a network"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(cli, command, cause):
    cli(f"decoys dataset {GRAPH} --games 5 --out games.npz")
    before = Path("games.npz").read_bytes()
    code, _, err = cli(f"decoys {command}")
    assert (code, cause in " ".join(err.split())) == (2, True)
    assert (Path("games.npz").read_bytes(), list(Path().glob("m*"))) == (before, [])
