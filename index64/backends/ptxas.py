"""Reads what NVIDIA's assembler says of each kernel that it has compiled."""

import re
from collections.abc import Iterable

from index64.backends.target import Registers

CAPABILITY = 90
_USAGE = re.compile(
    r"entry function '([\w$]+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers", re.DOTALL
)


def usage_in(output: str) -> dict[str, Registers]:
    """Returns the registers of each kernel, by its symbol, from the output of `ptxas -v`."""
    return {name: Registers(int(used), int(spilt)) for name, spilt, used in _USAGE.findall(output)}


def most_by_kernel(instances: Iterable[tuple[str, Registers]]) -> dict[str, Registers]:
    """Returns the most that any instance of each kernel needs."""
    found: dict[str, Registers] = {}
    for name, used in instances:
        found[name] = max(used, found.get(name, used))
    return found
