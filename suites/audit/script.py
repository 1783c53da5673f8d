"""The stand-alone program that goes with a finding."""

import math

import torch

from index64 import Input
from index64.suites.audit.call import Call
from index64.suites.audit.data import Formula

# With no wrong element known, an output of up to this size is searched for one.
_SEARCHED = 20_000


def write_script(
    call: Call, threads: int, device: str, output: str | None, index: tuple[int, ...] | None
) -> str:
    output = output or next(iter(call.outputs))
    expected = call.outputs[output]
    last = tuple(size - 1 for size in expected.shape)
    lines = [f"torch.set_num_threads({threads})"] if device == "cpu" else []
    lines += [*tensor_lines(call, device), call.code, f"right = {expected.right}"]
    if index is None and math.prod(expected.shape) <= _SEARCHED:
        lines += [
            f"places = itertools.product(*map(range, {tuple(expected.shape)}))",
            f"at = next((at for at in places if {output}[at].item() != int(right(*at))), {last})",
        ]
    else:
        lines.append(f"at = {last if index is None else tuple(index)}")
    lines.append(f'print(at, "actual:", {output}[at].item(), "right:", int(right(*at)))')
    body = "\n".join(lines)
    imports = ["import itertools"] * ("itertools." in body) + ["import torch"]
    imports += ["import torch.nn.functional as F"] * ("F." in body)
    return "\n".join([*imports, "", body, ""])


def tensor_lines(call: Call, device: str) -> list[str]:
    lines: list[str] = []
    positions = None
    for name, spec in call.tensors.items():
        if isinstance(spec, Input) and isinstance(spec.values, Formula):
            count = min(spec.values.period or spec.span, spec.span)
            if count != positions:
                lines.append(f"i = torch.arange({count})")
                positions = count
            lines.append(f"{name} = ({spec.values.text}){_laid_out(spec, count, device)}")
        elif name not in call.returned:
            lines.append(f"{name} = {_empty(tuple(spec.shape), spec.dtype, device)}")
    return lines


def _laid_out(spec: Input, count: int, device: str) -> str:
    text = f'.to("{device}", {spec.dtype})'
    if count < spec.span:
        text += f".repeat({-(-spec.span // count)})[:{spec.span}]"
    if spec.strides is not None:
        return f"{text}.as_strided({spec.shape}, {spec.strides})"
    return text if len(spec.shape) == 1 else f"{text}.view{spec.shape or '(())'}"


def _empty(shape: tuple[int, ...], dtype: torch.dtype, device: str) -> str:
    # Not torch.empty: an element that stays unwritten must not be right by chance.
    return f'torch.full({shape}, 127, dtype={dtype}, device="{device}")'
