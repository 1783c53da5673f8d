"""One entry of the project file: a request whose mistakes cost no other entry its check."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from index64.describe.request import Request
from index64.model.errors import Index64Error

if TYPE_CHECKING:
    from index64.model.operators import Operator


@dataclass(frozen=True)
class Entry(Request):
    project: str = ""
    # Its line in that file.
    place: str = ""
    # The command checks every entry of the file, each as it is written there.
    is_of_whole_file: bool = False

    @property
    def home(self) -> Path:
        return Path(self.project).parent

    def operators(self) -> "list[Operator]":
        try:
            return super().operators()
        except Index64Error as error:
            return [_failing(str(self.name), type(error)(f"{self.place}: {error}"))]

    def rerun(self, name: str, case_id: str, sizes: Mapping[str, Any]) -> list[str]:
        is_here = Path(self.project) == Path("index64.toml").absolute()
        pins = [f"--where={size}={value}" for size, value in sizes.items()]
        return ["check", *([] if is_here else [os.path.relpath(self.project)]), name, *pins]


def _failing(name: str, error: Index64Error) -> "Operator":
    """Returns an operator with one case, which ends in this error."""
    from index64.model.operators import Operator
    from index64.model.sizes import Size

    def fail(*_: object) -> NoReturn:
        raise error

    sizes = [Size("small", {})]
    return Operator(name, kernel=fail, tensors=lambda p: {}, launch=fail, golden=None, sizes=sizes)
