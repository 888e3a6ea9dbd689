"""Finished cells, kept on disk as they arrive: one JSON object to a line."""

import json
from pathlib import Path

from kthfit.comparison.cell import Record
from kthfit.errors import InputError
from kthfit.runtime.atomic_files import writing_to

FORMAT = 1
_OPENING = '{"kthfit journal": '


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("a+", encoding="utf-8", errors="replace") as file:
                file.seek(0)
                lines = file.read().splitlines()
        except OSError as error:
            raise InputError(f"Cannot keep the cells in {str(path)!r}: {error.strerror}.") from None
        if not all(_OPENING.startswith(line[: len(_OPENING)]) for line in lines):
            raise InputError(f"{str(path)!r} is not a journal of cells. Choose another file.")
        self.records: dict[str, Record] = {}
        for line in lines:
            self._recall(line)

    def keep(self, key: str, record: Record) -> None:
        line = json.dumps({"kthfit journal": FORMAT, "key": key, "record": record})
        with writing_to(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{line}")  # first a line break, in case the last write was cut short

    def _recall(self, line: str) -> None:
        try:
            entry = json.loads(line)
        except json.JSONDecodeError:
            return
        if entry["kthfit journal"] > FORMAT:
            raise InputError(
                f"{str(self.path)!r} was written by a later kthfit. Upgrade to read it."
            )
        self.records[entry["key"]] = entry["record"]
