"""What `index64 check` was asked, in a form that reaches pytest and its workers."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from index64.check.expressions import Number

VARIABLE = "INDEX64_CHECK"
DEFAULT_UP_TO = 256 * 2**30
_LAUNCH_OPTIONS = {"grid": "--grid", "block": "--block", "shared_bytes": "--shared"}


@dataclass(frozen=True)
class Request:
    file: str
    call: str
    where: list[str] = field(default_factory=list)
    launch: dict[str, str] = field(default_factory=dict)  # grid, block and shared_bytes
    include_dirs: list[str] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    up_to: int = DEFAULT_UP_TO
    # Paths are kept as they were typed, for the command that reruns a case.
    folder: str = field(default_factory=os.getcwd)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def for_gateway(self, specification: str) -> str:
        """An xdist gateway with the request in its environment, which need not be ours."""
        # "//" separates a gateway's settings, and JSON lets a slash be escaped.
        escaped = self.to_json().replace("/", "\\/")
        return f"{specification}//env:{VARIABLE}={escaped}"

    @classmethod
    def from_environment(cls) -> "Request | None":
        text = os.environ.get(VARIABLE)
        return cls(**json.loads(text)) if text else None

    def path(self, typed: str) -> Path:
        return (Path(self.folder) / typed).resolve()

    def arguments(self, sizes: Mapping[str, Number]) -> list[str]:
        """The arguments of `index64` that check these sizes alone."""
        file = f"./{self.file}" if self.file.startswith("-") else self.file
        words = ["check", file, "--call", self.call]
        derived = [rule for rule in self.where if rule.partition("=")[0].strip() not in sizes]
        for rule in (*derived, *(f"{name}={value}" for name, value in sizes.items())):
            words += ["--where", rule]
        for keyword, text in self.launch.items():
            words += [_LAUNCH_OPTIONS[keyword], text]
        words += [word for folder in self.include_dirs for word in ("-I", folder)]
        words += [word for define in self.defines for word in ("-D", define)]
        if self.up_to != DEFAULT_UP_TO:
            words += ["--up-to", str(self.up_to)]
        return words
