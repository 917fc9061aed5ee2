import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from counterplay import InputError
from counterplay.core.io import outputs
from counterplay.core.io.seals import BLANK, Kind, is_unedited, sealed

KILLED_AT = """
import os, signal, sys
from pathlib import Path
from counterplay.core.io.outputs import write_atomically
os.{} = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
write_atomically({{Path(sys.argv[1]): "new"}})
"""


@pytest.fixture(params=["nameless", "named"])
def either_staging(request, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)


def test_a_failed_write_changes_nothing(tmp_path, either_staging):
    (tmp_path / "first").write_text("old")
    (tmp_path / "second").mkdir()
    with pytest.raises(InputError, match="second: cannot write"):
        outputs.write_atomically({tmp_path / "first": "new", tmp_path / "second": "new"})
    assert (tmp_path / "first").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second"]


def test_trying_a_place_leaves_no_folder_behind(tmp_path, either_staging):
    outputs.require_writable(tmp_path / "new" / "deeper" / "file")
    assert not list(tmp_path.iterdir())
    (tmp_path / "plain").touch()
    with pytest.raises(InputError, match="cannot write"):
        outputs.require_writable(tmp_path / "plain" / "deeper" / "file")


def test_a_private_file_stays_private_when_replaced(write, either_staging):
    path = write("old")
    path.chmod(0o600)
    outputs.write_atomically({path: "new"})
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_secret_is_private_whatever_it_replaces(write, tmp_path, either_staging):
    old, new = write("old"), tmp_path / "new"
    old.chmod(0o666)
    outputs.write_atomically({old: "a", new: "b"}, is_private=True)
    assert [path.stat().st_mode & 0o777 for path in (old, new)] == [0o600, 0o600]


def test_a_link_is_written_through(write, tmp_path, either_staging):
    links = {tmp_path / "link": write("old"), tmp_path / "dangling": tmp_path / "far" / "away"}
    for link, target in links.items():
        link.symlink_to(target)
    outputs.write_atomically(dict.fromkeys(links, "new"))
    assert [(link.is_symlink(), target.read_text()) for link, target in links.items()] == [(True, "new")] * 2


def test_a_loop_of_links_is_refused(tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    with pytest.raises(InputError, match="cannot write"):
        outputs.check_outputs([loop], Kind.NET)


def test_a_pipe_and_a_device_are_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (null := tmp_path / "null").symlink_to(os.devnull)
    outputs.check_outputs([pipe, null], Kind.NET)
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_text)
        outputs.write_atomically({pipe: "through", null: "gone"})
    assert (read.result(), pipe.is_fifo(), null.is_char_device()) == ("through", True, True)


def test_a_redirected_descriptor_keeps_what_comes_before_and_after(tmp_path):
    with (tmp_path / "log").open("wb", buffering=0) as log:
        log.write(b"before ")
        outputs.check_outputs([name := Path(f"/dev/fd/{log.fileno()}")], Kind.NET)
        outputs.write_atomically({name: "ours"})
        log.write(b" after")
    assert (tmp_path / "log").read_text() == "before ours after"


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has files with no name")
def test_a_run_killed_while_writing_leaves_no_copy(write, tmp_path):
    path = write("old")
    assert subprocess.run([sys.executable, "-c", KILLED_AT.format("fsync"), path]).returncode == -9
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_the_next_run_clears_what_a_kill_in_the_last_instant_left(write, tmp_path):
    path = write("old")
    subprocess.run([sys.executable, "-c", KILLED_AT.format("replace"), path])
    assert len(list(tmp_path.iterdir())) == 2
    outputs.write_atomically({path: "newer"})
    assert list(tmp_path.iterdir()) == [path]


@given(st.binary(), st.binary(), st.data())
def test_any_edit_breaks_a_seal(tmp_path, before, after, data):
    path, whole = tmp_path / "file", sealed(before + BLANK.encode() + after, Kind.NET)
    path.write_bytes(whole)
    assert is_unedited(path, Kind.NET) and not is_unedited(path, Kind.STRATEGY)
    at = data.draw(st.integers(0, len(whole) - 1))
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    assert not is_unedited(path, Kind.NET)


def test_a_seal_is_the_same_in_every_release():
    """As `printf 'a converted net# \\0\\n' | sha256sum` gives it."""
    assert sealed(f"# {BLANK}\n", Kind.NET) == b"# counterplay-seal:8fdbe068c8dc86a5\n"
