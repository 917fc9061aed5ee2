"""The wheel, on this environment's dependencies. `make check-install` tries fresh ones."""

import os
import sys

from scripts.installed import User, build_wheel, clean_copy, read_only, run

EXTRAS = ["torch", "sklearn", "matplotlib", "stable_baselines3", "dask", "distributed", "cloudpickle"]


def test_the_demo_runs_from_a_read_only_wheel_with_no_extras(tmp_path):
    wheel, site = build_wheel(clean_copy(tmp_path / "source"), tmp_path / "dist"), tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "-t", site, wheel)
    (site / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({EXTRAS}))")
    user, counterplay = User(tmp_path, {"PYTHONPATH": os.fspath(site)}), site / "bin/counterplay"
    with read_only(site, user.home, user.work):
        assert str(site) in user.run(sys.executable, "-c", "import counterplay; print(counterplay.__file__)")
        user.demo(counterplay, "--out", tmp_path / "out")
        told = user.run(counterplay, "chains", "train", "--out", tmp_path / "model", exits=2)
    assert "'torch>=" in told
    assert any(user.temporary.rglob("*.nbc")) and not any(site.rglob("__pycache__"))
