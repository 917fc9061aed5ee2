"""The logs that a team collects: a plain list, a sheet, or DeTT&CT's data sources."""

from pathlib import Path

from counterplay.knowledge.logs import Logs


def read_logs(paths: list[Path]) -> tuple[Logs, list[str]]:
    raise NotImplementedError
