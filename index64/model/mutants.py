"""One narrowed integer in a kernel's source."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Mutant:
    file: Path
    line: int
    column: int
    start: int
    end: int
    old: str
    new: str
    # The line with @ in place of the type. It names the site however the file is moved about.
    site: str

    @property
    def name(self) -> str:
        return f"{self.file.name}:{self.line}:{self.column}-{self.new or 'removed'}"

    @property
    def change(self) -> str:
        return f"{self.old} -> {self.new or 'nothing'} in `{self.site}`"

    def applied_to(self, text: str) -> str:
        return text[: self.start] + self.new + text[self.end :]
