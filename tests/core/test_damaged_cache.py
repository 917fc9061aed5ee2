"""Whatever happens to the kernel cache, a kernel gives the right answer."""

import errno
import importlib.util
import logging
import os
import sys

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from counterplay.core import kernel_cache

CONSTANT = 0x1122334455667788
DAMAGE = {
    "empty": lambda _: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "another pickle": lambda _: b"K\x01.",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Load a kernel anew, as a later run does. Gives its answer, and whether it came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    path = tmp_path / "kept.py"

    def ran(answer=CONSTANT):
        source = f"from counterplay.core.jit import kernel\n@kernel\ndef answer():\n    return {answer}\n"
        if not path.exists() or path.read_text() != source:
            path.write_text(source)
        spec = importlib.util.spec_from_file_location("kept", path)
        monkeypatch.setitem(sys.modules, "kept", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.answer(), bool(module.answer.stats.cache_hits)

    return ran


def full_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_replaced(run, tmp_path, files, damage):
    run()
    (file,) = tmp_path.rglob(files)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [run(), run()] == [(CONSTANT, False), (CONSTANT, True)]


def test_damaged_machine_code_is_not_run(run, tmp_path):
    run()
    (file,) = tmp_path.rglob("*.nbc")
    content = file.read_bytes()
    damaged = content.replace(CONSTANT.to_bytes(8, sys.byteorder), bytes(8))
    if damaged == content:
        pytest.skip("this processor's code holds the constant in pieces")
    file.write_bytes(damaged)
    assert [run(), run()] == [(CONSTANT, False), (CONSTANT, True)]


def test_a_full_disk_is_passed_over_and_named_once(run, tmp_path, monkeypatch, caplog):
    run()
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full_disk)
    kernel_cache._announce_unsaved.cache_clear()
    with caplog.at_level(logging.INFO, "counterplay"):
        assert [run(), run()] == [(CONSTANT, False)] * 2
    assert caplog.text.count("NUMBA_CACHE_DIR") == 1


def test_a_disk_that_fills_after_the_index_does_not_bring_back_old_code(run, monkeypatch):
    run()
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", full_disk)
        assert run(CONSTANT * 4) == (CONSTANT * 4, False)
    assert [run(CONSTANT * 4), run(CONSTANT * 4)] == [(CONSTANT * 4, False), (CONSTANT * 4, True)]


def test_an_index_that_can_be_neither_read_nor_replaced_is_passed_over(run, tmp_path):
    run()
    (index,) = tmp_path.rglob("*.nbi")
    index.unlink()
    index.mkdir()
    assert run() == (CONSTANT, False)
