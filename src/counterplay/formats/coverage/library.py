from counterplay.core.arguments import checked
from counterplay.core.io.archives import Paths
from counterplay.formats.coverage.read import read_coverage
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.rules import Library


@checked
def read_library(path: Paths, attack: Attack | None = None) -> Library:
    """Read rules that a team could deploy, for `library=`.

    Args:
        path: Files, folders or zips of rules, in any of the formats that `read_coverage` takes.
        attack: The ATT&CK release, from `read_attack`. By default, the one that every command uses.
    """
    return Library(read_coverage(path, attack=attack).rules)
