import gzip

import pytest

from counterplay import InputError
from counterplay.core import files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_comes_back_in_any_encoding(write, encoding):
    text = "source,target\nZürich office,Malmö data centre\n"
    assert files.read_text(write(text.encode(encoding))) == text


@pytest.mark.parametrize("name", ["DB ✅ → €", "Suë Görô-Saçdôtä", "财务", "Сервер"])
def test_valid_utf8_is_never_taken_for_something_else(write, name):
    assert files.read_text(write(f"a,{name}")) == f"a,{name}"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \n", "empty"),
        (gzip.compress(b"text " * 99)[:-9], "truncated"),
        (b"PK\3\4\0\0\xff" * 9, "binary"),
    ],
)
def test_unreadable_content_is_named(write, content, cause):
    with pytest.raises(InputError, match=cause):
        files.read_text(write(content))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_holds_after_unpacking(write, monkeypatch, pack):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 1 MB"):
        files.read_text(write(pack(b"a" * (2**20 + 1))))


@pytest.mark.parametrize(
    ("text", "cause"), [('{"a": [1,', "truncated"), ("[" * 99_999, "nested"), ('{\n"a" 1}', "line 2")]
)
def test_bad_json_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        files.parse_json(text)


def test_a_failed_write_changes_nothing(tmp_path):
    (tmp_path / "first").write_text("old")
    (tmp_path / "second").mkdir()
    with pytest.raises(InputError, match="second: cannot write"):
        files.write_atomically({tmp_path / "first": "new", tmp_path / "second": "new"})
    assert (tmp_path / "first").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second"]


def test_trying_a_place_leaves_no_folder_behind(tmp_path):
    files.require_writable(tmp_path / "new" / "deeper" / "file")
    assert not list(tmp_path.iterdir())
    (tmp_path / "plain").touch()
    with pytest.raises(InputError, match="cannot write"):
        files.require_writable(tmp_path / "plain" / "deeper" / "file")


def test_a_private_file_stays_private_when_replaced(write):
    path = write("old")
    path.chmod(0o600)
    files.write_atomically({path: "new"})
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_newer_format_version_asks_for_an_upgrade():
    with pytest.raises(InputError, match="upgrade"):
        files.check_format({"format": "thing", "version": 2}, "thing", 1)
