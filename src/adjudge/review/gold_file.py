"""The CSV file that a review adds its answers to."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from adjudge.errors import InputError
from adjudge.io import atomic_write, check_destination
from adjudge.io.text import csv_line, guarded, unguarded
from adjudge.votes.gold import CANNOT_TELL
from adjudge.votes.names import name_key

_ANOTHER = "Add one more `gold` with a new name that ends in .csv; the last one takes the answers."
_RECORDED = {"purpose", "annotator", "anytime", "auditdesign", "frozenlabels"}


class GoldFile:
    """An ordinary gold file, locked against other reviews. The rows that it had stay as they are.

    Attributes:
        path: Where it is.
        earlier: The rows that it had when it was opened.
    """

    def __init__(self, path: Path, inputs: Iterable[object] = (), label: str = "label") -> None:
        if path.suffix.lower() != ".csv":
            raise InputError(f"Answers are saved as CSV, which {str(path)!r} is not. {_ANOTHER}")
        real = check_destination(path, inputs, overwrite=True)
        self.path, self._lock = path, FileLock(real.with_name(f".{real.name}.lock"))
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another review is adding to {str(path)!r}. Open its address in a new tab, where "
                "you can give your name, or stop it first."
            ) from None
        try:
            self._read(label)
        except BaseException:
            self.close()
            raise

    def _read(self, label: str) -> None:
        self._stamp = self._current_stamp()
        unfit = f"Answers can be added only to a UTF-8 file with the columns item and {label}."
        try:
            text = self.path.read_bytes().decode() if self._stamp else ""
            rows = [*filter(None, csv.reader(io.StringIO(text.lstrip("\ufeff"), newline="")))]
        except (UnicodeError, csv.Error) as error:
            raise InputError(f"{unfit} {_ANOTHER}") from error
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._header, *self.earlier = rows or [["item", label]]
        self._keys = [
            "label" if key == name_key(label) else key for key in map(name_key, self._header)
        ]
        if set(self._keys[1:]) - _RECORDED == {"label"}:
            self._keys[0] = "item"  # whatever the ids are called
        if not {"item", "label"} <= set(self._keys):
            raise InputError(f"{unfit} {_ANOTHER}")
        self._lines: dict[int, str] = {}

    @property
    def passed_over(self) -> list[str]:
        """The items that someone was asked to teach with earlier, and could not tell."""
        return [
            unguarded(row.get("item", ""))
            for row in self._records
            if (row.get("label"), row.get("purpose")) == (CANNOT_TELL, "learn")
        ]

    @property
    def fingerprints(self) -> set[str]:
        """Those of the labels that its earlier answers have audited."""
        audits = (row for row in self._records if row.get("purpose") == "audit")
        return {row.get("frozenlabels", "") for row in audits} - {""}

    @property
    def _records(self) -> list[dict[str, str]]:
        return [dict(zip(self._keys, row, strict=False)) for row in self.earlier]

    def write(self, added: Sequence[Mapping[str, str]]) -> None:
        """Put the earlier rows and these on the disk, whole or not at all."""
        if self._current_stamp() != self._stamp:
            raise InputError(
                f"Another program has changed {str(self.path)!r}, so this was not saved. Stop the "
                "review and start it again."
            )
        used = dict.fromkeys(name for row in added for name, cell in row.items() if cell)
        extra = [name for name in used if name_key(name) not in self._keys]
        keys = [*self._keys, *map(name_key, extra)]
        if len(keys) not in self._lines:
            padded = ([*row, *[""] * (len(keys) - len(row))] for row in self.earlier)
            self._lines[len(keys)] = "".join(map(csv_line, padded))
        by_key = ({name_key(name): cell for name, cell in row.items()} for row in added)
        new = (csv_line([guarded(row.get(key, "")) for key in keys]) for row in by_key)
        text = [self._mark, csv_line([*self._header, *extra]), self._lines[len(keys)], *new]
        with atomic_write(self.path, overwrite=True) as draft:
            draft.write_bytes("".join(text).encode(errors="backslashreplace"))
        self._stamp = self._current_stamp()

    def close(self) -> None:
        self._lock.release()

    def _current_stamp(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_mtime_ns, status.st_size)
