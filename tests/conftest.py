import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import counterplay as cp
from counterplay.cli import run

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The installs take longest, and would otherwise end the run on one core."""
    items.sort(key=lambda item: item.path.name != "test_install.py")


@pytest.fixture(scope="session", autouse=True)
def _no_downloads(tmp_path_factory):
    """A developer's own downloads must not change a test's ATT&CK."""
    os.environ["COUNTERPLAY_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("COUNTERPLAY_CORPUS"):
        pytest.skip("COUNTERPLAY_CORPUS does not name a folder of real files")
    return Path(os.environ["COUNTERPLAY_CORPUS"])


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="session")
def demo():
    return cp.run_demo()


@pytest.fixture
def write(tmp_path):
    """Write bytes, text or a JSON document to a file whose name says nothing of its format."""

    def written(content, name="input"):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return written


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch, examples):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)

    def called(command):
        code = run(shlex.split(command))
        return code, *capsys.readouterr()

    return called
