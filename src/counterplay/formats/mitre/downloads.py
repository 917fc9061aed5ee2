"""Downloads of MITRE's official releases. This is the only code that reaches the internet."""

import http.client
import urllib.request
from urllib.parse import urljoin, urlsplit

import msgspec

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, listed, quoted, require_choice
from counterplay.core.io.files import MAX_FILE_BYTES, convert, decode, parse_json, stamped
from counterplay.core.io.outputs import require_writable, write_atomically
from counterplay.core.progress import Progress, silent
from counterplay.formats.mitre.attack_stix import attack_from_bundle
from counterplay.formats.mitre.capec import capec_from_bundle
from counterplay.knowledge.attack import DOMAINS
from counterplay.knowledge.releases import FORMAT, VERSION, downloaded

PATIENCE_SECONDS, BLOCK_BYTES = 60, 2**18


class Download(msgspec.Struct, frozen=True):
    name: str
    release: str | None
    url: str
    file: str


class _Version(msgspec.Struct):
    version: str
    url: str


class _Collection(msgspec.Struct):
    name: str
    versions: list[_Version]


class _Index(msgspec.Struct):
    collections: list[_Collection]


@checked
def update_attack(
    domain: str = "enterprise",
    *,
    release: str | None = None,
    url: str | None = None,
    progress: Progress = silent,
) -> Download:
    """Download ATT&CK or CAPEC. What was there stays until the new data is whole and has been read.

    Args:
        domain: "enterprise", "ics", "mobile" or "capec".
        release: Such as "18.1". By default, the newest.
        url: A mirror of MITRE's index.json, or of CAPEC's bundle.
        progress: Called with what is being done, and the share of it that is done.
    """
    require_choice("the domain", domain, (*DOMAINS, "capec"))
    require_writable(file := downloaded(domain if domain == "capec" else f"{domain}-attack"))
    if domain == "capec":
        if release:
            raise InputError("MITRE publishes only the newest CAPEC as STIX. Drop `release=`.")
        with in_file(url := url or defaults.CAPEC_URL):
            capec_from_bundle(parse_json(text := _fetch(url, progress)))
        write_atomically({file: text})
        return Download("CAPEC", None, url, str(file))

    with in_file(index := url or defaults.ATTACK_INDEX_URL):
        version = _version(convert(parse_json(_fetch(index, silent)), _Index), domain, release)
    with in_file(url := urljoin(index, version.url)):
        attack = attack_from_bundle(parse_json(_fetch(url, progress)))
        if attack.domain != f"{domain}-attack":
            raise InputError(f"this bundle is {attack.title}, not the domain {domain}.")
    attack = msgspec.structs.replace(attack, release=attack.release or version.version)
    write_atomically({file: msgspec.json.encode(stamped(FORMAT, VERSION, attack))})
    return Download(attack.title, attack.release, url, str(file))


def _version(index: _Index, domain: str, release: str | None) -> _Version:
    versions = {
        version.version: version
        for collection in index.collections
        if collection.name.casefold().startswith(domain)
        for version in collection.versions
    }
    newest_first = sorted(
        versions, key=lambda name: [part.zfill(9) for part in name.split(".")], reverse=True
    )
    wanted = (release or "").casefold().removeprefix("v")
    for name in newest_first:
        if not wanted or wanted in (name, name.partition(".")[0]):
            return versions[name]
    raise InputError(
        f"there is no {domain} release {quoted(wanted)}. It lists: {listed(newest_first) or 'none'}."
    )


def _fetch(url: str, progress: Progress) -> str:
    data = bytearray()
    try:
        if urlsplit(url).scheme not in ("http", "https"):
            raise InputError("this is no http or https address. Pass a file with `attack=` or `capec=`.")
        with urllib.request.urlopen(url, timeout=PATIENCE_SECONDS) as response:
            size = int(response.headers.get("Content-Length", 0))
            while max(size, len(data)) <= MAX_FILE_BYTES and (block := response.read(BLOCK_BYTES)):
                data += block
                progress(f"Downloading, {len(data) / 1e6:.0f} MB", len(data) / size if size else 0)
        if max(size, len(data)) > MAX_FILE_BYTES:
            raise InputError(f"it holds more than the limit of {MAX_FILE_BYTES // 2**20} MB.")
        if len(data) < size:
            raise OSError(f"it ended after {len(data):,} of {size:,} bytes")
    except InputError:
        raise
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"the download failed: {cause}. Nothing was changed; try again.") from None
    return decode(bytes(data))
