"""Applies edits to a file's bytes, and shows or writes the result with nothing else changed."""

import difflib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from index64.model.results import Edit
from index64.reports.excerpts import from_the_top
from index64.reports.files import explained

_BYTE_ORDER_MARK = "\ufeff"


def edited(data: bytes, edits: Iterable[Edit]) -> bytes:
    """Makes the edits, which are within lines. One whose text is no longer there is left out."""
    lines = [each.decode(errors="surrogateescape") for each in data.splitlines(keepends=True)]
    for edit in sorted(set(edits), key=lambda each: (each.line, each.column), reverse=True):
        line = lines[edit.line - 1]
        start = edit.column - 1 + line.startswith(_BYTE_ORDER_MARK)
        if line.startswith(edit.old, start):
            lines[edit.line - 1] = line[:start] + edit.new + line[start + len(edit.old) :]
    return "".join(lines).encode(errors="surrogateescape")


def _hunks(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[bytes]:
    """Compares lines by their number, since no edit moves one. By their text alone, difflib takes
    a line that is common in the file for a changed one.
    """
    numbered = list(enumerate(old)), list(enumerate(new))
    for group in difflib.SequenceMatcher(None, *numbered).get_grouped_opcodes():
        span = b"%d,%d" % (group[0][1] + 1, group[-1][2] - group[0][1])
        yield b"@@ -%s +%s @@\n" % (span, span)
        for tag, start, stop, _, _ in group:
            sides = [(b" ", old)] if tag == "equal" else [(b"-", old), (b"+", new)]
            yield from (sign + each for sign, lines in sides for each in lines[start:stop])


@dataclass(frozen=True)
class Patch:
    """Files as they were when they were checked, and as they should be."""

    before: Mapping[Path, bytes]
    after: Mapping[Path, bytes]

    @property
    def files(self) -> list[Path]:
        return sorted(file for file, data in self.after.items() if data != self.before[file])

    @property
    def changed_lines(self) -> list[tuple[Path, int]]:
        """Lists the file and the number of each line that differs."""
        changed = []
        for file in self.files:
            pairs = zip(self.before[file].splitlines(), self.after[file].splitlines(), strict=True)
            changed += [(file, at) for at, (old, new) in enumerate(pairs, 1) if old != new]
        return changed

    def without(self, lines: Iterable[tuple[Path, int]]) -> "Patch":
        """Returns the patch with these lines left as they were."""
        after = {file: data.splitlines(keepends=True) for file, data in self.after.items()}
        for file, number in lines:
            after[file][number - 1] = self.before[file].splitlines(keepends=True)[number - 1]
        return Patch(self.before, {file: b"".join(each) for file, each in after.items()})

    def unified(self, home: Path) -> Iterator[bytes]:
        """Yields the lines of a diff that `git apply` and `patch -p1` take."""
        for file in self.files:
            name = os.fsencode(from_the_top(file, home))
            old, new = (each[file].splitlines(keepends=True) for each in (self.before, self.after))
            yield from (b"--- a/%s\n" % name, b"+++ b/%s\n" % name)
            for line in _hunks(old, new):
                yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

    def apply(self) -> list[Path]:
        """Writes each file at one stroke, and returns those that have changed since the check."""
        stale = []
        for file in self.files:
            with explained("write", file), tempfile.TemporaryDirectory(dir=file.parent) as folder:
                (draft := Path(folder, file.name)).write_bytes(self.after[file])
                shutil.copymode(file, draft)
                if file.read_bytes() == self.before[file]:
                    draft.replace(file)
                else:
                    stale.append(file)
        return stale
