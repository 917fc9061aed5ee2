import json
from pathlib import Path

import pytest

import counterplay as cp

COVERAGE = "--coverage examples/coverage.csv"


def test_generate_prints_the_fixed_keys(cli):
    code, out, _ = cli(f"chains generate {COVERAGE} --count 12 --nodes 4 --stealth 80% --merge --json")
    result = json.loads(out)
    assert (code, len(result["graphs"]), result["stealth"]) == (0, 12, 0.8)
    for graph in result["graphs"]:
        assert [set(node) for node in graph["nodes"]] == [{"technique", "tactic"}] * 4
        assert {end for edge in graph["edges"] for end in edge} == {0, 1, 2, 3}
        assert all(node in result["merged"]["nodes"] for node in graph["nodes"])
    text = cli(f"chains generate {COVERAGE} --count 2 --seen T1003 --merge")[1]
    assert text.count("Synthetic graph") == 2 and "(seen)" in text and "goes below" in text


@pytest.mark.parametrize(
    "options",
    [
        f"{COVERAGE} --rounds 1 --costs examples/effort.csv --term effort=0.5 --thinning spine --nodes 9",
        "--flows examples/flows.json --order learned",
    ],
)
def test_a_trained_model_generates_and_is_scored(cli, options):
    code, out, _ = cli(f"chains train {options} --epochs 2 --out model")
    assert code == 0 and "Wrote model" in out and not Path("model.checkpoint").exists()
    assert "Synthetic graph 1" in cli(f"chains generate {COVERAGE} --model model")[1]
    text = cli(f"chains evaluate {COVERAGE} --model model --count 20")[1]
    assert "The floor" in text and ("gap" in text) == ("--nodes 9" in options)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train --out m --preset paper", "--coverage"),
        ("train --out m --grid", "only the preset paper, with --coverage, takes --grid"),
        ("train --out m --order learned", "--flows"),
        (f"train --out m {COVERAGE} --term effort", "go together"),
        (f"train --out m {COVERAGE} --costs examples/effort.csv --term energy", "no column 'energy'"),
        (f"train --out m {COVERAGE} --costs examples/effort.csv --term effort=much", "no number"),
        (f"train --out examples/coverage.csv {COVERAGE}", "overwrite an input"),
        (f"generate {COVERAGE} --model examples/coverage.csv", "not a safetensors file"),
    ],
)
def test_bad_input_exits_with_two(cli, command, cause):
    code, out, err = cli(f"chains {command}")
    assert (code, out) == (2, "") and cause in err and not Path("m").exists()


def test_costs_become_rewards(write):
    sheet = write(
        "Attack costs\nTechnique ID;Effort (days)\nT1059.001;1\nt1059.003;3,0\n\nPhishing (T1566);8\nT1105;\n"
    )
    (term,) = cp.learn.read_reward_terms(sheet, {"effort": 0.5})
    assert [term.reward(None, added) for added in ("T1059", "T1566", "T1105", None)] == [0.75, 0, 0.375, 1]
    with pytest.raises(
        cp.InputError, match=r"(?s)line 3: T1566 has the effort 1.*line 4: cannot price T9999"
    ):
        cp.learn.read_reward_terms(write("technique,effort\nT1566,1\nT1566,2\nT9999,1\n"), {"effort": 1})
