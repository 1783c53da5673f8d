"""Gives pytest every operator that a module in this folder defines."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

import index64.suites
from index64 import Operator

if TYPE_CHECKING:
    from index64.cases import Case

OPERATORS = [
    value
    for module in pkgutil.iter_modules(index64.suites.__path__)
    if not module.ispkg and not module.name.startswith("test_")
    for value in vars(import_module(f"index64.suites.{module.name}")).values()
    if isinstance(value, Operator)
]
OPERATORS.sort(key=lambda operator: (operator.name.startswith("cub_"), operator.name))


def index64_rerun(case: "Case") -> list[str]:
    return ["run", case.origin.name, "-k", case.id]
