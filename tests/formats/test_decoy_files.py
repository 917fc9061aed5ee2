import json
import pickle
from pathlib import Path

import msgspec
import numpy as np
import pytest

import counterplay as cp

STORED = Path(__file__).parents[1] / "stored"
ATTACKERS = "attacker,share,id,role,value\nspy,1,vpn,entry\nspy,,db,target,200\n"


@pytest.fixture(scope="module")
def office(examples):
    return cp.read_network(examples / "network.json")


@pytest.fixture(scope="module")
def graph(examples):
    return cp.read_network(examples / "attack-graph.csv")


def test_an_edges_cost_site_and_decoy_are_read(write):
    path = write("Source;Target;Cost;Site;Deployed\na;b;2,5;Host 1;no\nb;c;;;YES\n")
    edges = cp.read_network(path, entries=["a"], targets=["c"]).edges
    assert [(edge.cost, edge.site, edge.deployed) for edge in edges] == [
        (2.5, "Host 1", False),
        (None, "", True),
    ]


@pytest.mark.parametrize(
    "text",
    [
        ATTACKERS,
        "Our threats\n\nKind;Node;Role;Value\nspy;VPN;Entry;\n\n;db;TARGET;200,0\n",
        "attacker,id,role,value,share\nspy,,,,5\nSpy,vpn,entry\nspy,db,target,200\n",
    ],
)
def test_attackers_as_people_save_them(examples, write, text):
    (kind,) = cp.read_network(examples / "network.json", attackers=write(text)).attackers
    assert (kind.name, kind.entries, kind.targets) == ("spy", {"vpn": 1}, {"db": 200})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,role\nvpn,entry\n", "columns attacker, id and role"),
        (ATTACKERS + "spy,2,laptop,entry\n", "another share"),
        (ATTACKERS + "spy,,db,target,5\n", "listed twice"),
        (ATTACKERS + "spy,,lapto,entry\n", "laptop"),
        (ATTACKERS + "spy,,laptop,entyr\n", "entry or target"),
        (ATTACKERS + "thief,,laptop,entry\nthief,,db,target\n", "thief has no share"),
        (ATTACKERS + "thief,70%,laptop,entry\nthief,,db,target\n", "percent sign"),
        (ATTACKERS + "spy,,files,target\n", "files have no value"),
        (ATTACKERS + "thief,1,laptop,entry\n", "thief.*needs a target"),
    ],
)
def test_unclear_attackers_are_refused(examples, write, text, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.place_decoys(cp.read_network(examples / "network.json", attackers=write(text)))


def test_a_placement_may_rotate(office, write):
    own = cp.read_placement(write("Period;Source;Target\n1;files;db\n;JUMP;db\n2;vpn;jump\n"), office)
    assert (own.placements, own.chances) == (((6, 7), (2,)), (0.5, 0.5))


def test_a_placement_may_be_a_networks_own_rows(write):
    path = write("source,target,site,deployed\na,b,left,no\na,b,right,yes\nb,c\n")
    network = cp.read_network(path, entries=["a"], targets=["c"])
    assert cp.read_placement(path, network).placements == ((1,),)
    with pytest.raises(cp.InputError, match="not of the site 'left'"):
        cp.read_placement(write("source,target,site\nb,c,left\n"), network)
    with pytest.raises(cp.InputError, match="site is 'no'"):
        cp.read_network(write("source,target,site\na,c,no\n"), entries=["a"], targets=["c"])


def test_a_plan_reads_back_with_its_value(office, write):
    plan = cp.place_decoys(office, 1)
    own = cp.read_placement(write(msgspec.json.encode(plan)), office)
    assert cp.evaluate_decoys(office, own).value == pytest.approx(plan.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("source,target\ndb,files\n", "runs the other way"),
        ("source,target,chance\nfiles,db,0.2\n", "rotate evenly"),
        ("site\nnowhere\n", "no site 'nowhere'"),
        ("source,target\n", "no rows"),
        ("period,source,target\n,files,db\n2,jump,db\n", "no period"),
        ({"nodes": [], "edges": []}, "not a plan"),
        ({"placements": [{"edges": [["files", "db"]], "probability": 0.4}]}, "sum to 0.4"),
    ],
)
def test_an_unclear_placement_is_refused(office, write, content, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_placement(write(content), office)


def test_a_data_set_reads_back_and_opens_in_numpy(graph, tmp_path):
    games = cp.learn.decoy_games(graph, 20, payoffs=cp.Payoffs(capture=3))
    cp.learn.write_decoy_games(games, tmp_path / "games")
    again = cp.learn.read_decoy_games(tmp_path / "games")
    assert (again.network.edges, again.payoffs) == (graph.edges, games.payoffs)
    with np.load(tmp_path / "games") as file:
        for name in ("node_values", "coverage", "value"):
            assert (file[name] == getattr(games, name)).all() and (file[name] == getattr(again, name)).all()


@pytest.mark.parametrize(
    ("read", "name"),
    [
        (cp.learn.read_decoy_games, "decoy-games-1.npz"),
        (cp.learn.read_decoy_model, "decoy-model-1.safetensors"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(read, name, write):
    whole = (STORED / name).read_bytes()
    foreign = (STORED / "policy-1.safetensors").read_bytes(), pickle.dumps([1]), json.dumps({}), b""
    for content in (whole[:-50], whole[:20], *foreign):
        with pytest.raises(cp.InputError):
            read(write(content))


def test_the_stored_data_set_of_version_1_holds_its_answers():
    games = cp.learn.read_decoy_games(STORED / "decoy-games-1.npz")
    nodes = zip(games.network.nodes, games.node_values[3].tolist(), strict=True)
    game = cp.Network(tuple(msgspec.structs.replace(n, value=v) for n, v in nodes), games.network.edges)
    assert (len(games), cp.place_decoys(game, 1, game="path-reward").value) == (
        8,
        pytest.approx(games.value[3]),
    )


@pytest.mark.parametrize(
    ("name", "cross_entropy"),
    [
        ("decoy-model-1.safetensors", 0.9174),
        ("decoy-model-1-matrix.safetensors", 1.6123),
        ("decoy-model-1-gatv2.safetensors", 1.6393),
        ("decoy-model-1-gcn.safetensors", 1.7393),
    ],
)
def test_the_stored_models_of_version_1_predict_as_they_did(name, cross_entropy):
    model, games = (
        cp.learn.read_decoy_model(STORED / name),
        cp.learn.read_decoy_games(STORED / "decoy-games-1.npz"),
    )
    assert cp.learn.score_decoy_model(model, games).model.cross_entropy == pytest.approx(
        cross_entropy, abs=1e-3
    )


def test_the_stored_checkpoint_of_version_1_resumes(write):
    saved, shares = write((STORED / "checkpoint-1-decoys.safetensors").read_bytes()), []
    model = cp.learn.train_decoy_model(
        cp.learn.read_decoy_games(STORED / "decoy-games-1.npz"),
        cp.learn.Design(width=4, layers=2),
        cp.learn.Training(2, 4, optimizer="adam"),
        checkpoints=cp.learn.CheckpointFile(saved),
        progress=lambda _, share: shares.append(share),
    )
    assert (len(model.losses), shares) == (2, [0.5, 0.75])
