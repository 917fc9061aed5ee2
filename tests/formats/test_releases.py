import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

import pytest

import counterplay as cp

TACTICS = """
    reconnaissance resource-development initial-access execution persistence privilege-escalation stealth
    defense-impairment credential-access discovery lateral-movement collection command-and-control
    exfiltration impact
"""


def release_like_v19():
    """Today's release, with defense evasion split in two and T1562.001 revoked by T1685."""
    attack = cp.read_attack("built-in")

    def stix(type_, id_, **keys):
        reference = {"source_name": "mitre-attack", "external_id": id_}
        return {"type": type_, "id": id_, "name": id_, "external_references": [reference], **keys}

    def link(kind, source, target):
        return {
            "type": "relationship",
            "id": source + target,
            "relationship_type": kind,
            "source_ref": source,
            "target_ref": target,
        }

    def technique(id_, tactics):
        phases = [{"phase_name": key.replace("defense-evasion", "stealth")} for key in tactics]
        return stix("attack-pattern", id_, kill_chain_phases=phases, revoked=id_ == "T1562.001")

    actors = [attack.actors[id_] for id_ in ("G0016", "G0032")]
    objects = [
        stix("x-mitre-matrix", "enterprise-attack", tactic_refs=TACTICS.split()),
        *(stix("x-mitre-tactic", key, x_mitre_shortname=key) for key in TACTICS.split()),
        *(technique(item.id, item.tactics) for item in attack.techniques.values()),
        technique("T1685", ["defense-impairment"]),
        link("revoked-by", "T1562.001", "T1685"),
        *(stix("intrusion-set", actor.id) for actor in actors),
        *(link("uses", actor.id, id_) for actor in actors for id_ in (*actor.uses, "T1685")),
    ]
    return json.dumps({"objects": objects}).encode()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("COUNTERPLAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    versions = [{"version": name, "url": f"/{name}"} for name in ("9.0", "19.0", "18.5", "17.0", "16.0")]
    pages = {
        "/index.json": json.dumps(
            {"collections": [{"name": "Enterprise ATT&CK", "versions": versions}]}
        ).encode(),
        "/19.0": (bundle := release_like_v19()),
        "/18.5": bundle,
        "/17.0": b"<html>Sign in</html>",
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Length", str(len(page := pages.get(self.path, b""))))
            self.end_headers()
            self.wfile.write(page[:1000] if self.path == "/18.5" else page)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        served.pages, served.index = pages, f"http://127.0.0.1:{served.server_port}/index.json"
        yield served
        served.shutdown()


def test_the_newest_release_replaces_the_built_in_one_with_all_its_15_tactics(cli, server, write, tmp_path):
    shares = []
    assert (
        cp.update_attack(url=server.index, progress=lambda _, share: shares.append(share)).release == "19.0"
    )
    assert shares[-1] == 1
    assert len(json.loads(cli("attack info --json")[1])["tactics"]) == 15
    assert json.loads(cli("attack info --json --attack built-in")[1])["release"] == "18.1"
    write("technique,detection\nT1562.001,0.5\n", "old.csv")
    code, out, _ = cli("assess --coverage old.csv --budget 2 --json")
    assessment = json.loads(out)
    assert (code, assessment["coverage"]["detection"]["T1685"]) == (0, 0.5)
    assert len(assessment["chains"]["stages"]) == 11 and 0.5 < assessment["chains"]["unseen"] < 0.9


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--release 18.5", "ended after 1,000"),
        ("--release v17", "not valid JSON"),
        ("--release 16.0", "Not Found"),
        ("--release 3", "It lists: 19.0, 18.5"),
        ("ics", "no ics release"),
    ],
)
def test_a_failed_download_leaves_the_old_data_whole(cli, server, tmp_path, options, cause):
    assert cli(f"attack update --url {server.index}")[0] == 0
    before = {path: path.read_bytes() for path in (tmp_path / "cache").iterdir()}
    code, _, said = cli(f"attack update {options} --url {server.index}")
    assert (code, cause in said) == (2, True)
    assert {path: path.read_bytes() for path in (tmp_path / "cache").iterdir()} == before


def test_capec_is_downloaded_for_net_from_capec(cli, server, examples):
    server.pages["/capec"] = (examples / "capec.json").read_bytes()
    assert cli("net from-capec 9001 --out a.toml")[0] == 2
    assert cli(f"attack update capec --url {urljoin(server.index, '19.0')}")[0] == 2
    assert cli(f"attack update capec --url {urljoin(server.index, 'capec')}")[0] == 0
    assert cli("net from-capec 9001 --out a.toml")[0] == 0


def test_a_domain_that_is_not_downloaded_says_how(cli, server):
    assert "attack update mobile" in cli("attack info --attack mobile")[2]
