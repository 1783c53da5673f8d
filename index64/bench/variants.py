"""One benchmark's data, in real memory, and the ways of doing its work that are timed on it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

import torch

from index64.backends import target_for
from index64.engine.comparison import compare
from index64.engine.golden_inputs import golden_inputs
from index64.engine.outcomes import awaited, match_returned
from index64.memory import layouts, patterns
from index64.memory.buffers import buffers_for
from index64.model.cases import Case
from index64.model.errors import Refused
from index64.model.operators import Operator, Params, Tensors
from index64.model.results import Variant
from index64.model.sizes import INT32_MAX
from index64.model.tensors import InOut, Workspace

_FORCED_BITS = {"int32": 32, "int64": 64}
_EQUAL_CHUNK = 2**28


def variants_of(case: Case, device: torch.device) -> list[Variant]:
    narrow = case.max_offset < INT32_MAX - 1
    variants: list[Variant] = []
    if hasattr(case.params, "index_bits"):
        variants += ["int32", "int64"] if narrow else ["int64"]
    variants.append("auto")
    baseline = case.operator.baseline
    if isinstance(baseline, Operator):
        variants += [] if target_for(baseline, device).excluded else ["baseline"]
    elif baseline and narrow:
        # Past INT_MAX a fault in torch could take the whole run with it. That is the audit's job.
        variants.append("baseline")
    return [*variants, "copy"]


def label_of(case: Case, variant: Variant) -> str:
    baseline = case.operator.baseline
    if variant != "baseline":
        return variant
    return baseline.name if isinstance(baseline, Operator) else "torch"


def bytes_moved(case: Case) -> int:
    """Returns the bytes of each input read once and each output written once."""
    return sum(
        spec.numel * spec.dtype.itemsize * (1 + isinstance(spec, InOut))
        for spec in case.specs.values()
        if not isinstance(spec, Workspace)
    )


def memory_needed(case: Case) -> int:
    """Returns the bytes of the tensors, of the copy's two buffers, and of outputs that are known to
    be right.
    """
    right = sum(spec.nbytes for spec in case.outputs.values())
    return case.tensor_bytes + bytes_moved(case) + right


class Bench:
    def __init__(self, case: Case, device: torch.device, stack: ExitStack) -> None:
        self._case, self._device = case, device
        buffers = stack.enter_context(buffers_for(case.specs, layouts.full(case.specs), device))
        self._tensors = {name: each.tensor for name, each in buffers.items()}
        self._right: dict[str, torch.Tensor] = {}
        self._checked: dict[Variant, Callable[[], object] | Exception] = {}

    def checked(self, variant: Variant) -> Callable[[], object]:
        """Returns the variant's work, once its result has been found right.

        Raises Refused otherwise.
        """
        if variant not in self._checked:
            try:
                self._checked[variant] = work = self._work(variant)
                if variant != "copy":
                    self._check(work)
            except (Refused, AssertionError, RuntimeError) as error:
                self._checked[variant] = error
        outcome = self._checked[variant]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    @cached_property
    def _copy(self) -> Callable[[], object]:
        source = torch.ones(bytes_moved(self._case) // 2, dtype=torch.uint8, device=self._device)
        return partial(torch.empty_like(source).copy_, source)

    def _work(self, variant: Variant) -> Callable[[], object]:
        if variant == "copy":
            return self._copy
        operator, tensors = self._case.operator, Tensors(**self._tensors)
        params = Params(**vars(self._case.params))
        if variant in _FORCED_BITS:
            params.index_bits = _FORCED_BITS[variant]
        if variant == "baseline":
            assert operator.baseline is not None
            if not isinstance(operator.baseline, Operator):
                return partial(operator.baseline, tensors, params)
            operator = operator.baseline
        target = target_for(operator, self._device)
        kernel = target.load(params.dtype)

        def queue() -> Any:
            with target.queueing(kernel):
                return operator.launch(kernel, tensors, params)

        return queue

    def _check(self, work: Callable[[], object]) -> None:
        case = self._case
        for seed, (name, spec) in enumerate(case.specs.items()):
            if isinstance(spec, InOut):
                patterns.tile(self._tensors[name].view(-1), patterns.one_period(spec, seed))
            elif name in case.outputs and name in self._tensors:
                patterns.as_bits(self._tensors[name]).fill_(patterns.poison(spec.dtype))
        outputs = {**self._tensors, **match_returned(case, awaited(work(), self._device))}
        for name, golden in case.goldens.items():
            output = outputs[name]
            if name in self._right and _equal(output, self._right[name]):
                continue
            with golden_inputs(case.specs) as inputs:
                expected, operator = partial(golden, inputs, case.params), case.operator
                spans, poison = [(0, output.numel())], patterns.poison(output.dtype)
                found = compare(output, spans, expected, poison, operator.rtol, operator.atol)
            if found.mismatch:
                raise AssertionError(found.mismatch.describe(name, output.dtype.itemsize))
            if name not in self._right:
                self._right[name] = output.clone()


def _equal(first: torch.Tensor, second: torch.Tensor) -> bool:
    chunks = (torch.split(tensor.reshape(-1), _EQUAL_CHUNK) for tensor in (first, second))
    return all(torch.equal(*pair) for pair in zip(*chunks, strict=True))
