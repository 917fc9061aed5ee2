import gzip

import pytest

from counterplay import InputError
from counterplay.core.io import files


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


def test_a_newer_format_version_asks_for_an_upgrade():
    with pytest.raises(InputError, match="upgrade"):
        files.check_format({"format": "thing", "version": 2}, "thing", 1)
