"""Builds ahead of the cases."""

import psutil

from index64.backends.cuda.build.library import is_built
from index64.backends.cuda.targets import build_request
from index64.describe.modules import ModuleSource
from index64.engine.prebuilding import Prebuilder
from index64.fixtures.devices import Device
from index64.model.cases import all_cases
from index64.model.origin import Origin

MODULE = """
from index64 import Kernel, Operator, Size
OPERATORS = [
    Operator(name, kernel=Kernel("pair.cu", name), tensors=lambda p: {}, launch=print,
             golden=None, sizes=[Size("small", {})])
    for name in ("first", "second")
]
"""


def cases_in(folder):
    (folder / "pair.cu").write_text("void first() {}\nvoid second() {}\n")
    (folder / "pair.py").write_text(MODULE)
    origins = [
        Origin(ModuleSource(folder.name, str(folder / "pair.py")), name)
        for name in ("first", "second")
    ]
    return [case for origin in origins for case in all_cases(origin)]


def workers():
    """They are forked from a child of ours, which stays."""
    return {each.pid for child in psutil.Process().children() for each in child.children(True)}


def built(cases):
    return [is_built(build_request(case.operator, "host")) for case in cases]


def test_missing_libraries_are_built(tmp_path):
    cases = cases_in(tmp_path)
    assert built(cases) == [False, False]
    Prebuilder(cases, Device("host"), builders=1).wait()
    assert built(cases) == [True, True]


def test_closing_stops_the_builders(tmp_path):
    cases = cases_in(tmp_path)
    before = workers()
    Prebuilder(cases, Device("host"), builders=2).close()
    assert workers() <= before
    assert built(cases) == [False, False]
