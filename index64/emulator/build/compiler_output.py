"""Reads a compiler's output, and keeps what concerns the user's own lines."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

# The name under which the shim's use of each function is compiled.
CALL_SITE = "index64-call"

_PLACE = re.compile(
    r"(?:In file included from |\s+from )?(?P<file>[^\s].*?)"
    r"(?::(?P<line>\d+)(?::\d+)?[:,]|\((?P<nvcc_line>\d+)\):)\s*(?P<text>.*)"
)
_NVCC_CONTEXT = re.compile(r"at line (?P<line>\d+) of (?P<file>.+?)\s*$")
_ERROR = re.compile(r"(?:fatal |catastrophic )?error(?: #[\w-]+)?: (.*)")


@dataclass(frozen=True)
class Diagnostic:
    file: Path
    line: int
    text: str

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


def _real(file: str) -> Path:
    return Path(os.path.realpath(file) if file.startswith("/") else file)


def errors_in(output: str, texts: Mapping[Path, str]) -> list[Diagnostic]:
    """Returns each error, at the user's line nearest to it: its own, or the one that led to it."""
    own = {*texts, Path(CALL_SITE)}
    found: list[Diagnostic] = []
    context: list[tuple[Path, int]] = []  # g++ gives it before the error, the others after
    for row in output.splitlines():
        if match := _PLACE.match(row):
            place = _real(match["file"]), int(match["line"] or match["nvcc_line"])
            text = match["text"]
        elif match := _NVCC_CONTEXT.search(row):
            place, text = (_real(match["file"]), int(match["line"])), "note: requested here"
        else:
            context = [] if " In " in row else context
            continue
        if error := _ERROR.match(text):
            nearest = context[0] if context and place[0] not in own else place
            found.append(Diagnostic(*nearest, error[1]))
        elif place[0] not in own:
            continue
        elif text.startswith("required "):
            context.append(place)
        elif (found and found[-1].file not in own and text.startswith("note:")) or (
            found and "in expansion of macro" in text
        ):
            found[-1] = Diagnostic(*place, found[-1].text)
    return list(dict.fromkeys(found))


def show(errors: list[Diagnostic], texts: Mapping[Path, str], limit: int = 3) -> str:
    rows = []
    for error in errors[:limit]:
        rows.append(f"  {error.location}: {error.text[:300]}")
        lines = texts.get(error.file, "").split("\n")
        if error.file in texts and error.line <= len(lines):
            rows.append(f"      {lines[error.line - 1].strip()[:200]}")
    if len(errors) > limit:
        rows.append(f"  and {len(errors) - limit} more")
    return printable("\n".join(rows))


def last_words(output: str) -> str:
    """Returns the telling lines of a failure that names no line, such as the linker's."""
    noise = re.compile(r"\[\d+/\d+\]|ninja:|FAILED:|Error building|.* -o \S+")
    rows = [row[:300] for row in output.splitlines() if row.strip() and not noise.match(row)]
    return printable("\n".join(f"  {row}" for row in rows[-8:] or [output[-300:]]))


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()
