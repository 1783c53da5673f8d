"""Which line of whose code an instruction came from."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from index64.emulator.instrument.module import unescaped

_FIELD = re.compile(r'(\w+): (?:"([^"]*)"|!?(\w+))')
# These take floats apart, put them together or mix random bits: no index goes through them.
_NUMBER_FORMATS = re.compile(
    r"/(index64_float_formats|ptx/bits|ptx/libdevice)\.h$|/cuda_(fp|bf)\d+\.hpp$|/curand_\w+\.h$"
    r"|/util/(Half|BFloat16|Float8_\w+|floating_point_utils|bit_cast)(-inl)?\.h$"
)


class Place(NamedTuple):
    file: str
    line: int
    column: int
    is_users: bool = False
    is_number_format: bool = False
    # The user wrote the instruction itself, and not only a call that leads to it.
    is_own: bool = False


class Places:
    def __init__(self, metadata: Mapping[str, str], supplied: Sequence[str]) -> None:
        """A file is the user's unless its path starts with one of the `supplied`."""
        self._metadata, self._supplied = metadata, tuple(supplied)
        self._file = cache(self._file_of)
        self.of = cache(self._place)

    def _fields(self, node: str) -> dict[str, str]:
        return {key: text or word for key, text, word in _FIELD.findall(self._metadata[node])}

    def _file_of(self, scope: str) -> str:
        fields = self._fields(scope)
        if "file" in fields:
            return self._file(fields["file"])
        path = os.path.join(fields.get("directory", ""), fields.get("filename", ""))
        return os.path.realpath(os.fsdecode(unescaped(path)))

    def _frames(self, node: str | None) -> Iterator[Place]:
        """Yields the instruction's own line, then each that it was inlined at."""
        while node:
            fields = self._fields(node)
            file, line = self._file(fields["scope"]), int(fields["line"])
            is_users = not file.startswith(self._supplied)
            yield Place(file, line, int(fields.get("column", 0)), is_users)
            node = fields.get("inlinedAt")

    def _place(self, node: str | None) -> Place:
        """Returns the innermost line of the user's, if there is one."""
        frames = list(self._frames(node)) or [Place("", 0, 0)]
        chosen = next((each for each in frames if each.is_users and each.line), None)
        return (chosen or frames[0]._replace(is_users=False))._replace(
            is_own=chosen is frames[0],
            is_number_format=not frames[0].is_users
            and bool(_NUMBER_FORMATS.search(frames[0].file)),
        )
