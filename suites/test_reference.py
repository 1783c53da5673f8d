"""Gives pytest every operator that a module in this folder defines, and its plain version."""

import pkgutil
from importlib import import_module

import index64.suites
from index64 import Operator
from index64.suites.reference import plain

OPERATORS = [
    value
    for module in pkgutil.iter_modules(index64.suites.__path__)
    if not module.ispkg and not module.name.startswith("test_")
    for value in vars(import_module(f"index64.suites.{module.name}")).values()
    if isinstance(value, Operator)
]
OPERATORS += [plain(each) for each in OPERATORS if not each.name.startswith("cub_")]
OPERATORS.sort(key=lambda operator: (operator.name.startswith("cub_"), operator.name))
