"""Keeps the outputs of a guess for which a slice of the result is the result for that slice."""

import math
import mmap
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from index64 import Tensors
from index64.suites.audit.data import PERIOD
from index64.suites.audit.grown.form import Form, Operand

_WHOLE, _SLICES = 13, ((0, 5), (5, 8), (3, 7))
_MOST_OUTPUTS, _MOST_CONFIRMED = 3, 2**19


def _inputs(form: Form, n: int) -> dict[str, torch.Tensor]:
    return vars(form.call(n).allocate(torch.device("cpu")))


def _result(form: Form, given: dict[str, torch.Tensor], start: int, n: int) -> Any:
    before = {
        name: given[name] if each.axis is None else given[name].narrow(each.axis, start, n)
        for name, each in form.inputs.items()
    }
    inputs = {k: each.clone(memory_format=torch.contiguous_format) for k, each in before.items()}
    exec(form.code, names := {"torch": torch, "n": n, **inputs})
    if any(each._version or not torch.equal(each, before[name]) for name, each in inputs.items()):
        raise ValueError("it writes to an input")
    return names["y"]


def _read_only(tensor: torch.Tensor) -> torch.Tensor:
    with tempfile.TemporaryFile() as file:
        file.write(tensor.contiguous().flatten().view(torch.uint8).numpy().data)
        file.flush()
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return torch.frombuffer(memory, dtype=tensor.dtype).view(tensor.shape)


def confirm(form: Form) -> None:
    """Runs it on all the data that it will meet. As in a case, a write to an input crashes."""
    n = max(min(PERIOD // math.gcd(PERIOD, form.unit), _MOST_CONFIRMED // form.unit), 2 * _WHOLE)
    call, given = form.call(n), _inputs(form, n)
    results = call.run(Tensors(**{name: _read_only(each) for name, each in given.items()}), 1)
    if [each.shape for each in results] != [each.at(n) for each in form.outputs.values()]:
        raise ValueError("the shape of its result depends on the data")


def _tensors_in(result: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """Each with the text that makes it from `y`."""
    is_many = isinstance(result, list | tuple)
    for at, each in enumerate(result[:_MOST_OUTPUTS] if is_many else [result]):
        text = f"y[{at}]" if is_many else "y"
        if isinstance(each, torch.Tensor) and each.layout == torch.strided and each.is_cpu:
            if each.is_complex():
                text, each = (
                    f"torch.view_as_real({text}.resolve_conj())",
                    torch.view_as_real(each.resolve_conj()),
                )
            yield text, each.detach()


def _obeying(whole: torch.Tensor, parts: list[torch.Tensor]) -> Operand | None:
    grown = [
        at
        for at, sizes in enumerate(zip(whole.shape, parts[0].shape, strict=True))
        if len(set(sizes)) > 1
    ]
    if len(grown) != 1 or not whole.numel():
        return None
    [axis], step = grown, whole.shape[grown[0]] // _WHOLE
    found = Operand(whole.dtype, (*whole.shape[:axis], step, *whole.shape[axis + 1 :]), axis)
    for part, (start, n) in zip(parts, _SLICES, strict=True):
        if (whole.shape, part.shape) != (found.at(_WHOLE), found.at(n)):
            return None
        own, rtol = whole.narrow(axis, start * step, n * step), 0.01 * whole.is_floating_point()
        if not torch.allclose(own.double(), part.double(), rtol, 1e-6, equal_nan=True):
            return None
    return found


def settled(guess: Form) -> tuple[Form, bool] | None:
    """With whether its first output varies, as it must to show a wrong read."""
    given = _inputs(guess, _WHOLE)
    whole = dict(_tensors_in(_result(guess, given, 0, _WHOLE)))
    parts = [dict(_tensors_in(_result(guess, given, *each))) for each in _SLICES]
    found = {text: _obeying(each, [part[text] for part in parts]) for text, each in whole.items()}
    if not (kept := {text: each for text, each in found.items() if each}):
        return None
    lines = [f"out{at} = {text}.detach().contiguous()" for at, text in enumerate(kept)]
    outputs = {f"out{at}": each for at, each in enumerate(kept.values())}
    first = whole[next(iter(kept))].double()
    varies = bool(first.isfinite().all() and first.min() < first.max())
    return replace(guess, code="\n".join([guess.code, *lines]), outputs=outputs), varies


def backward_of(form: Form) -> Form:
    """A guess at the gradients of the inputs that grow. The result serves as its own gradient."""
    names = [n for n, e in form.inputs.items() if e.axis is not None and e.dtype.is_floating_point]
    forward, first, *_ = form.code.split("\n")
    lines = [f"{name} = {name}.detach().requires_grad_()" for name in names]
    lines += [forward, first.replace("out0", "y").removesuffix(".detach().contiguous()")]
    lines.append(f"y = torch.autograd.grad(y, [{', '.join(names)}], y.detach(), allow_unused=True)")
    return Form("\n".join(line for line in lines if line != "y = y"), form.inputs, {})
