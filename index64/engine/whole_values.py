"""Compares a whole launch that has no golden with the kernel at small sizes, as a black box."""

import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from index64.backends import target_for
from index64.engine.outcomes import launch, match_returned
from index64.laws import demand
from index64.laws.common import Evaluator, Expectation, NoLaw, TensorsByName
from index64.laws.sums import counting_constant
from index64.memory import layouts
from index64.memory.buffers import buffers_for
from index64.model.cases import Case
from index64.model.operators import Tensors
from index64.model.verdict import Ending, ValueCheck, Verdict
from index64.probe import intervals
from index64.probe.constant_data import CONSTANTS

_LARGEST_LEARNT_FROM = 2**27


@dataclass(frozen=True)
class Learnt:
    # Pickled by hand, since torch would send a tensor to another process through shared memory.
    pickled: bytes = pickle.dumps([])
    why_not: str | None = None
    # Data that makes a count grow as fast as it can.
    constant: int | None = None

    @property
    def is_empty(self) -> bool:
        return self.pickled == Learnt.pickled and self.constant is None


def evaluate(device: torch.device, case: Case, inputs: TensorsByName) -> TensorsByName:
    """Launches a small case whole on these inputs, and returns its outputs on the CPU."""
    kernel = target_for(case.operator, device).load(case.dtype)
    with buffers_for(case.specs, layouts.full(case.specs), device, given=inputs) as buffers:
        tensors = {name: each.tensor for name, each in buffers.items()}
        launched = launch(case, kernel, Tensors(**tensors), device)
        if launched.verdict.ending is Ending.FATAL and device.type != "cpu":
            raise RuntimeError(launched.verdict.reason)
        if launched.verdict.outcome != "passed":
            raise NoLaw("a small version of it does not run to its end")
        outputs = {name: tensors[name] for name in case.outputs if name in tensors}
        outputs |= match_returned(case, launched.returned)
        return {name: tensor.detach().to("cpu", copy=True) for name, tensor in outputs.items()}


def _evaluator(device: torch.device) -> Evaluator:
    return Evaluator(partial(evaluate, device), _LARGEST_LEARNT_FROM)


def learn(case: Case, device: torch.device) -> Learnt:
    """Finds what the laws expect of the case.

    It runs apart from the case, so that a crash at a small size is not taken for the case's.
    """
    if device.type != "cpu":
        torch.get_device_module(device).set_device(device)
    found, why, constant = [], None, None
    try:
        found = demand.expectations(case, _evaluator(device), lambda *_: True, with_sums=True)
    except NoLaw as error:
        why = str(error)
    if case.constant is None and case.size.resize and not any(e.step is not None for e in found):
        with suppress(NoLaw):
            constant = counting_constant(case, _evaluator(device), CONSTANTS)
    return Learnt(pickle.dumps(found), why, constant)


def breaches(
    case: Case, learnt: Learnt, outputs: Mapping[str, torch.Tensor], shard: layouts.Shard
) -> Iterator[Verdict]:
    """Yields a verdict for each expectation that this launch's real memory can be held to."""
    expectations: list[Expectation] = pickle.loads(learnt.pickled)
    for each in expectations:
        tensor = outputs.get(each.name)
        if tensor is not None and tuple(tensor.shape) == each.shape:
            spans = shard[each.name].compared if each.name in shard else [(0, tensor.numel())]
            seen = intervals.members(np.array(spans, np.int64).reshape(-1, 2), each.positions)
            if breach := demand.breach_of(each, seen, partial(demand.elements, tensor)):
                yield breach.verdict(demand.place_read(case, _evaluator(tensor.device), breach))
            elif seen.any():
                yield Verdict(values=ValueCheck("self"))
