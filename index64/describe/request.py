"""What `index64 check` was asked: a source of one operator."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from index64.describe.project_folder import home_of
from index64.model.errors import CallError, Index64Error
from index64.model.options import option, spelled
from index64.model.units import parse_size, spell_size

if TYPE_CHECKING:
    from index64.backends.target import Program
    from index64.model.operators import Operator


def _capability(architecture: str) -> int:
    if not (found := re.fullmatch(r"sm_([5-9]\d|1\d\d)[af]?", architecture)):
        raise CallError(f"--arch takes a name such as sm_90, not {architecture!r}")
    return int(found[1])


@dataclass(frozen=True)
class Request:
    file: str
    call: str = option("", "--call", "CALL", "a call of a function in the file")
    where: tuple[str, ...] = option(
        (), "--where", "NAME=VALUE", "pin a size; also NAME=[A,B] and NAME<=MOST"
    )
    grid: str | None = option(None, "--grid", "X[,Y[,Z]]", "the grid of a __global__ function")
    block: str | None = option(None, "--block", "X[,Y[,Z]]", "its block")
    shared: str | None = option(None, "--shared", "BYTES", "its dynamic shared memory")
    include: tuple[str, ...] = option((), "-I", "DIR", "a folder of headers")
    define: tuple[str, ...] = option((), "-D", "NAME[=V]", "a macro to define")
    up_to: int = option(
        2**38,
        "--up-to",
        "SIZE",
        "the most bytes of tensors (default 256 GiB)",
        parse=parse_size,
        spell=spell_size,
    )
    module: str | None = option(None, "-m", "MODULE", "a Python module, in place of a file")
    backward: bool = option(False, "--backward", None, "check the gradients too, through autograd")
    arch: tuple[str, ...] = option((), "--arch", "sm_NN", "check as this architecture only")
    other_files: tuple[str, ...] = ()
    # Of its operator, which is otherwise called after the function.
    name: str | None = None
    # Paths are kept as they were typed, for the command that reruns a case.
    folder: str = field(default_factory=os.getcwd)
    as_pinned: bool = False
    rehearsed, may_be_slow = True, False

    @property
    def files(self) -> list[str]:
        return [each for each in (self.file, *self.other_files) if each]

    @property
    def home(self) -> Path:
        return home_of(Path(self.folder))

    def program(self) -> "Program":
        # These import torch, which `--help` should not wait for.
        from index64.backends import program_for
        from index64.backends.target import Sources

        def paths(names: Sequence[str]) -> tuple[Path, ...]:
            return tuple(dict.fromkeys(Path(self.folder, each).resolve() for each in names))

        files, folders, home = paths(self.files), paths(self.include), Path(self.folder)
        inline = self.call.partition("(")[0].strip()[2:] if self.call.strip()[:2] == "::" else None
        how = self.define, self.backward, inline
        return program_for(Sources(files, self.module, home, folders, *how))

    def operators(self) -> "list[Operator]":
        from index64.describe.call_syntax import function_named_in, parse_call
        from index64.describe.operator import make_operator

        program = self.program()
        launch = {"grid": self.grid, "block": self.block, "shared_bytes": self.shared}
        try:
            call = parse_call(self.call, self.where, {k: v for k, v in launch.items() if v})
        except Index64Error as error:
            signatures = program.signatures(function_named_in(self.call))
            raise CallError("\n  ".join([str(error), *signatures])) from None
        entry = program.entry_point(call)
        operator = make_operator(self.name or entry.name, call, entry, self.up_to, self.as_pinned)
        return [replace(operator, architectures=tuple(dict.fromkeys(map(_capability, self.arch))))]

    def rerun(self, name: str, case_id: str, sizes: Mapping[str, Any]) -> list[str]:
        return self.command(where=self.pins_with(sizes))

    def pins_with(self, sizes: Mapping[str, Any]) -> tuple[str, ...]:
        kept = [rule for rule in self.where if rule.partition("=")[0].strip() not in sizes]
        return (*kept, *(f"{size}={value}" for size, value in sizes.items()))

    def command(self, **changes: Any) -> list[str]:
        files = (f"./{file}" if file.startswith("-") else file for file in self.files)
        return ["check", *files, *chain(*spelled(replace(self, **changes)))]
