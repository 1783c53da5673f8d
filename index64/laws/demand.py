"""Finds the law that a case obeys, and holds the large case's outputs to it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch

from index64.laws.common import Evaluator, Expectation, NoLaw, Positions, differing
from index64.laws.lookups import lookup_expectations
from index64.laws.slices import SliceLaw
from index64.laws.sums import sum_expectations
from index64.memory import patterns
from index64.model.cases import Case, all_cases
from index64.model.units import format_count
from index64.model.verdict import Mismatch, ValueCheck, Verdict, wrong_values

# Whether any of these elements of an output can be looked at.
Wanted = Callable[[str, Positions], bool]
# Below every limit of 24 or 32 bits. A law that fails here as well is no law.
_SAFE_ELEMENTS = 2**22
_CONTROLS = 13
_slice_laws: dict[object, SliceLaw | NoLaw] = {}


@dataclass(frozen=True)
class Breach:
    expectation: Expectation
    positions: Positions
    actual: torch.Tensor
    expected: torch.Tensor

    def verdict(self, note: str = "") -> Verdict:
        position, first = int(self.positions[0]), self.actual[:1]
        unwritten = patterns.as_bits(self.actual) == patterns.poison(self.actual.dtype)
        mismatch = Mismatch(
            len(self.positions),
            int(unwritten.sum()) if self.actual.dtype.itemsize > 1 else 0,
            position,
            tuple(int(at) for at in np.unravel_index(position, self.expectation.shape)),
            "still poisoned" if unwritten[0] and first.dtype.itemsize > 1 else repr(first.item()),
            repr(self.expected[0].item()),
        )
        found = wrong_values(self.expectation.name, mismatch, first.dtype.itemsize)
        reason = f"{found.reason}\nThat is the kernel's own result {self.expectation.law}.{note}"
        return Verdict("failed", found.cause, reason, values=ValueCheck("self"))


def _teacher(case: Case, family: object, evaluator: Evaluator) -> Case:
    """Returns the first of the operator's sizes in the family, whichever has run first."""
    for each in (e for e in all_cases(case.origin) if e.size.resize and e.dtype == case.dtype):
        with suppress(NoLaw):
            if SliceLaw(each, evaluator).family(each) == family:
                return each
    return case


def _slice_law(case: Case, evaluator: Evaluator, alone: bool = False) -> SliceLaw:
    """Returns the case's slice law.

    Probes are many and quick, so a family of sizes shares its law until one size breaks it.
    """
    law = SliceLaw(case, evaluator)
    family = law.family(case), evaluator.is_safe
    own = family, law.small(case).describe()
    key = own if alone or own in _slice_laws or not evaluator.is_safe else family
    if key not in _slice_laws:
        try:
            law.learn(case if key is own else _teacher(case, family[0], evaluator))
            _slice_laws[key] = law
        except NoLaw as why:
            _slice_laws[key] = why
    if isinstance(known := _slice_laws[key], NoLaw):
        raise NoLaw(str(known))
    return known


def learn_alone(case: Case, evaluator: Evaluator) -> None:
    """Learns a law for this size alone.

    A law may hold only for some remainders of the size, as where a ratio is whole.
    """
    with suppress(NoLaw):
        _slice_law(case, evaluator, alone=True)


def expectations(
    case: Case, evaluator: Evaluator, wanted: Wanted, with_sums: bool
) -> list[Expectation]:
    """Returns what the laws expect of the case's outputs.

    It raises NoLaw if they expect nothing.
    """
    if not case.size.resize:
        raise NoLaw(
            "it is a small size itself" if case.size.tier == "small" else "it has no `resize`"
        )
    if case.constant is not None:
        return sum_expectations(case, evaluator)
    if found := lookup_expectations(case, evaluator):
        return found
    try:
        return list(_slice_law(case, evaluator).expectations(case, wanted))
    except NoLaw:
        with suppress(NoLaw):
            if with_sums and (found := sum_expectations(case, evaluator)):
                return found
        raise


def why_no_law(case: Case, evaluator: Evaluator) -> str | None:
    """Says why no value of a probe could be compared, in which case none need be worked out."""
    try:
        expectations(case, evaluator, lambda name, positions: False, with_sums=False)
    except NoLaw as why:
        return str(why)
    return None


def elements(tensor: torch.Tensor, positions: Positions) -> torch.Tensor:
    index = np.unravel_index(positions, tensor.shape) if tensor.ndim else ()
    chosen = patterns.as_bits(tensor)[
        tuple(torch.from_numpy(each).to(tensor.device) for each in index)
    ]
    return chosen.reshape(-1).cpu().view(tensor.dtype)


def breach_of(
    expectation: Expectation, seen: np.ndarray, read: Callable[[Positions], torch.Tensor]
) -> Breach | None:
    """Returns the elements that break an expectation, if any do.

    `seen` says which of the expectation's elements can be looked at.
    """
    # Where the small case wrote nothing, it says nothing.
    written = patterns.as_bits(expectation.values) != patterns.poison(expectation.values.dtype)
    seen = seen & written.numpy()
    positions, expected = expectation.positions[seen], expectation.values[torch.from_numpy(seen)]
    actual = read(positions)
    wrong = differing(actual.to(expected.dtype), expected)
    if not wrong.any():
        return None
    return Breach(expectation, positions[wrong.numpy()], actual[wrong], expected[wrong])


def safe_version(case: Case, elements: int = _SAFE_ELEMENTS) -> Case | None:
    """Returns the case too small for any fault of width, and large enough for a slow dependence on
    position.
    """
    extent = case.present_extent
    safe = extent * elements // (max(spec.numel for spec in case.specs.values()) + 1)
    aligned = (safe - (safe - extent) % unit for unit in (3072, 48, 1) if 2 * unit <= safe)
    return case.resized(next(aligned, 0)) if 0 < safe < extent else None


def safe_versions(case: Case) -> list[Case]:
    """Returns several, since at one place a result that depends on position may agree by chance."""
    sizes = (_SAFE_ELEMENTS * share // _CONTROLS for share in range(_CONTROLS, 0, -1))
    return list(dict.fromkeys(filter(None, (safe_version(case, each) for each in sizes))))


def place_read(case: Case, evaluator: Evaluator, breach: Breach) -> str:
    """Returns a sentence on where the inputs were really read, if reading them there gives the
    wrong values.
    """
    step, name = breach.expectation.step, breach.expectation.name
    if step is None:
        return ""
    chosen = torch.from_numpy(np.isin(breach.expectation.positions, breach.positions))

    def explains(moved: int) -> torch.Tensor:
        others = _slice_law(case, evaluator).at(case, step, moved)
        return ~differing(breach.actual, next(e for e in others if e.name == name).values[chosen])

    sizes = {spec.dtype.itemsize for spec in case.specs.values()} | {1}
    span = case.max_offset + 1
    wraps = {span // unit * unit for size in sizes for unit in (2**32 // size, 2**31 // size)}
    try:
        for distance in sorted({*wraps, 2**31, 2**32} - {0}, reverse=True):
            if distance <= span and explains(-distance).all():
                return f"\nIt really read its input {format_count(distance)} elements earlier."
        if torch.stack([explains(moved) for moved in (-2, -1, 1, 2)]).any(0).all():
            return "\nIt really read a neighbouring input, as when a float holds an index."
    except NoLaw:
        pass
    return ""
