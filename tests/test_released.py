"""What programs and known-failure lists may rely on. data/released.json is the first release's."""

import inspect
import json
from pathlib import Path

import click
import pytest

import index64
from index64.cli import index64 as commands
from index64.describe.call_syntax import parse_call
from index64.describe.modules import ModuleSource
from index64.describe.sizes import Sizer
from index64.model.cases import all_cases
from index64.model.origin import origins_in

RELEASED = json.loads((Path(__file__).parent / "data" / "released.json").read_text())


@pytest.mark.parametrize(("name", "parameters"), RELEASED["names"].items())
def test_a_public_name_keeps_its_parameters(name, parameters):
    assert name in index64.__all__
    public = getattr(index64, name)
    if parameters:
        assert list(inspect.signature(public).parameters)[: len(parameters)] == parameters


@pytest.mark.parametrize(("name", "flags"), RELEASED["commands"].items())
def test_a_command_keeps_its_flags(name, flags):
    command = commands.get_command(click.Context(commands), name)
    assert set(flags) <= {flag for parameter in command.params for flag in parameter.opts}


def test_pytest_keeps_its_flags_fixtures_and_marker(project):
    told = "".join(
        project.start("pytest", f"--{w}").communicate()[0] for w in ("help", "fixtures", "markers")
    )
    assert [name for name in RELEASED["pytest"] if name not in told] == []


@pytest.mark.parametrize(("module", "operators"), RELEASED["cases"].items(), ids=["run", "audit"])
def test_every_case_id_is_still_there(module, operators):
    ids = {case.id for origin in origins_in(ModuleSource(module)) for case in all_cases(origin)}
    assert {f"{op}[{case}]" for op, cases in operators.items() for case in cases.split()} <= ids


@pytest.mark.parametrize("released", RELEASED["calls"], ids=lambda each: each["call"][:5])
def test_a_call_keeps_the_names_of_its_sizes(released):
    sizes = Sizer(parse_call(released["call"], released["where"]), 2**38).sizes()
    assert set(released["sizes"].split()) <= {size.name for size in sizes}
