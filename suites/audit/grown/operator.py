"""The sizes at which an operator's forms are run, and the script that goes with a finding."""

import textwrap
import time
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import torch

from index64 import Operator, Params, Size, Tensors, Unsupported
from index64.suites.audit import temporaries
from index64.suites.audit.call import Call
from index64.suites.audit.grown.form import Form
from index64.suites.audit.refusals import classified
from index64.suites.audit.script import tensor_lines

_LIMITS = {"past_uint16": 2**16 + 3, "past_float32": 2**24 + 2, "past_int32": 2**31 + 4099}
# With so few elements to a step, the axis itself can pass the smaller limits.
_NARROW = 4
# Well under the time at which a launch is taken to hang.
_MOST_SECONDS, _TIMED_ELEMENTS = 90, 2**20
_COMPARISON = """
count = min(n, {count})
for start in sorted({{(n - count) * step // 64 for step in range(65)}}):
    parts = run(count, {sliced})
    for large, small, axis in zip(whole, parts, {axes}):
        step = small.shape[axis] // count
        actual, right = large.narrow(axis, start * step, count * step).double(), small.double()
        margin = 0.03 * right.nan_to_num(0, 0, 0).abs().max().item() * small.is_floating_point()
        wrong = ~torch.isclose(actual, right, 0, margin, equal_nan=True)
        if wrong.any():
            found = f"actual: {{actual[wrong][0]}}, right: {{right[wrong][0]}}"
            raise SystemExit(f"in the slice from {{start}}, {{found}}")
print("no slice differs")
"""


def _size(label: str, form: Form, boundary: str, tier: Any) -> Size:
    limit = _LIMITS[boundary]
    n = limit if form.unit <= _NARROW and boundary != "past_int32" else limit // form.unit + 2

    def resize(n: int) -> dict[str, Any] | None:
        return {"form": label, "n": n} if n > 1 else None

    params = {"form": label, "n": n}
    return Size(
        f"{label}_{boundary}", params, tier=tier, dtypes=[form.dtype], extent=n, resize=resize
    )


def _sizes(forms: Mapping[str, Form]) -> Iterator[Size]:
    forward = {label: each for label, each in forms.items() if "backward" not in label}
    cheapest = min(forward, key=lambda label: forward[label].bytes_for_an_element)
    narrow = [label for label in (cheapest, *forms) if forms[label].unit <= _NARROW]
    for label, form in forms.items():
        if label != "bytes":
            yield _size(label, form, "past_uint16", "quick")
        if label in narrow:
            is_quick = label == narrow[0] and label in forward
            yield _size(label, form, "past_float32", "quick" if is_quick else "nightly")
        if label != "outer" or label == cheapest:
            yield _size(label, form, "past_int32", "nightly")


def _temporaries(form: Form, n: int, device: torch.device) -> int:
    def call_at(elements: int) -> Call:
        return form.call(elements // form.unit + 2)

    try:
        if n * form.unit > 2**28 and device.type == "cpu":
            sample, seconds = call_at(_TIMED_ELEMENTS), []
            tensors = sample.allocate(device)
            for _ in range(2):
                started = time.process_time()
                sample.run(tensors, 1)
                seconds.append((time.process_time() - started) * n * form.unit / _TIMED_ELEMENTS)
            if min(seconds) > _MOST_SECONDS:
                raise Unsupported(f"on this CPU it would take about {min(seconds):,.0f} s")
        return temporaries.estimate(form.call(n), call_at, 1, device)
    except RuntimeError:
        return 0  # the launch will meet the same error, and is the place to judge it


def _script(form: Form, n: int, device: str) -> str:
    names, outputs = ", ".join(form.inputs), ", ".join(form.outputs)
    sliced = (
        name if each.axis is None else f"{name}.narrow({each.axis}, start, count).contiguous()"
        for name, each in form.inputs.items()
    )
    comparison = _COMPARISON.format(
        count=max(8, 8192 // form.unit),
        sliced=", ".join(sliced),
        axes=[each.axis for each in form.outputs.values()],
    )
    body = textwrap.indent(f"{form.code}\nreturn [{outputs}]", "    ")
    lines = ["import torch\n", f"def run(n, {names}):", body, "", "torch.set_num_threads(1)"]
    lines += [*tensor_lines(form.call(n), device), f"n = {n}", f"whole = run(n, {names})"]
    return "\n".join(lines) + comparison


def _launch(forms: Mapping[str, Form], run: Any, t: Tensors, p: Params) -> Any:
    with classified():
        return run(forms[p.form].call(p.n), t, 1)


def operator_of(name: str, forms: Mapping[str, Form]) -> Operator:
    return Operator(
        name,
        kernel=Call.run,
        tensors=lambda p: forms[p.form].call(p.n).tensors,
        launch=partial(_launch, forms),
        golden=None,
        sizes=list(_sizes(forms)),
        dtypes=list(dict.fromkeys(each.dtype for each in forms.values())),
        modes=("full", "sharded"),
        temporaries=lambda p, device: _temporaries(forms[p.form], p.n, device),
        script=lambda p, device, *_: _script(forms[p.form], p.n, device),
    )
