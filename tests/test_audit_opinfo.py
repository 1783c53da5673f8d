"""Operators that are grown from samples. The faults that these tests rely on are planted here."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from index64.suites.audit.grown.guesses import guesses
from index64.suites.audit.grown.trial import backward_of, confirm, settled

PLANTED = """
from dataclasses import replace

import torch

from index64.suites.audit.grown.guesses import guesses
from index64.suites.audit.grown.operator import operator_of
from index64.suites.audit.grown.trial import settled

form, _ = settled(next(guesses("torch.neg", [torch.linspace(-9, 9, 20)], {}, False)))
rounded = form.code.replace("(x0)", "(x0[torch.arange(n).float().long().clamp(max=n - 1)])")
WIDE = "torch.Tensor.to", [torch.arange(20), torch.uint64]
OPERATORS = [
    operator_of("sound", {"outer": form}),
    operator_of("wide", {"outer": settled(next(guesses(*WIDE, {}, False)))[0]}),
    operator_of("rounds", {"outer": replace(form, code=rounded)}),
]
"""


def grown(function, *args, is_inner=False, **kwargs):
    for guess in guesses(function, args, kwargs, is_inner):
        try:
            if found := settled(guess):
                return found[0]
        except RuntimeError:
            continue
    return None


def axes(operands):
    return [each.axis for each in operands.values()]


def test_tied_axes_grow_and_weights_stay():
    form = grown("torch.addmm", torch.rand(4, 3), torch.rand(4, 5), torch.rand(5, 3))
    assert (axes(form.inputs), axes(form.outputs), form.unit) == ([0, 0, None], [0], 5)
    gradient, _ = settled(backward_of(form))
    assert [each.shape for each in gradient.outputs.values()] == [(1, 3), (1, 5)]


def test_a_size_among_the_arguments_follows():
    assert "(n, 6)" in grown("torch.reshape", torch.rand(4, 2, 3), (4, 6)).code


@pytest.mark.parametrize("function", ["torch.cumsum", "torch.softmax"])
def test_an_axis_along_which_no_law_holds_is_not_grown(function):
    assert grown(function, torch.rand(4, 5), dim=1)
    assert not grown(function, torch.rand(4, 5), dim=1, is_inner=True)


@pytest.mark.filterwarnings("ignore:The given buffer is not writable")
def test_a_form_that_holds_only_while_it_is_small_is_dropped():
    form = grown("torch.narrow_copy", torch.rand(4, 3), 0, 0, 4)
    confirm(form)
    with pytest.raises(ValueError, match="shape"):
        confirm(replace(form, code=form.code.replace("0, 0, n)", "0, 0, min(n, 20))")))


def test_a_float_index_is_caught_and_its_script_shows_it(project):
    project.write("test_planted.py", PLANTED)
    done = project.pytest()
    outcomes = {name: (each["outcome"], each["values"]) for name, each in done.cases.items()}
    assert outcomes.pop("rounds[float32-outer_past_float32]") == ("failed", "self")
    assert set(outcomes.values()) == {("passed", "self")}
    script = done.cases["rounds[float32-outer_past_float32]"]["script"]
    assert "index64" not in script
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "actual:" in shown.stderr


def test_torchs_own_list_is_read_and_a_reason_is_given(project):
    names = ["torch.softmax", "torch.randn_like", "torch.empty_like"]
    listed = project.run("index64", "audit", "--list-opinfo", *names).output
    assert "backward_outer" in listed
    assert "cannot be grown: no slice of its result" in listed
    assert "cannot be grown: its result is not repeatable" in listed
    done = project.run("index64", "audit", "torch.softmax", "--device=cpu", "-k", "past_uint16")
    assert done.status == 0, done.output
    assert {each["values"] for each in done.cases.values()} == {"self"}
    hurried = project.run("index64", "audit", "torch.softmax", "--device=cpu", "--timeout=1e-9")
    assert (hurried.status, {e["outcome"] for e in hurried.cases.values()}) == (2, {"skipped"})
