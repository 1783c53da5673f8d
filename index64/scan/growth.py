"""Chooses the sizes that a user controls, and finds by trial what must grow with each."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, islice

from index64.model.expressions import cdiv
from index64.model.results import Cause
from index64.scan.draft import GRID, SEGMENTS, Draft, Formula, Slot
from index64.scan.evidence import Evidence
from index64.scan.ties import Tie, addends, ties_of
from index64.scan.trials import Survey, Trials

_MOST_NAMES, _MOST_GUESSES = 6, 32
# The names of the sizes that users make large, whether or not the tests vary them.
_USUAL = ("n", "rows", "batch", "length")
_LARGEST_TRIED, _LARGEST_BLOCK = 2**14, 2**9
# As shares of a tensor. Between the two, a ragged tail or a padding may explain the difference.
_SHORT_OF_THE_END, _AT_THE_END = 0.8, 0.95
# These are what a check looks for. In a large trial they do not show that a guess is wrong.
_FAULTS_OF_SIZE: tuple[Cause, ...] = ("invalid_launch", "signed_overflow", "lost_bits")
# The widths of real models, widest first. In a tensor of four axes the last is a head's.
_HIDDEN_WIDTHS, _HEAD_WIDTHS = (16384, 4096, 1024, 256), (256, 128)
# A norm of one head has so few columns, and often a kernel of its own.
_NARROW_WIDTH = 128
# Eight 4-bit weights share an int32.
_MOST_TIMES = 8


def _varied(draft: Draft, evidence: Evidence) -> Iterator[Slot]:
    """Yields each axis, but for a tensor's last, to which the tests give several sizes."""
    for leaf, tensor in draft.tensors.items():
        slots = (Slot(leaf, axis) for axis in range(len(tensor.shape) - 1))
        yield from (each for each in slots if len(set(evidence.series(each))) > 1)


def _seeds(draft: Draft, evidence: Evidence) -> Iterator[tuple[Slot, str]]:
    """Yields batches, tokens, the rows of tables and what else varies, each with a name for it."""
    tensors = {leaf: each for leaf, each in draft.tensors.items() if each.shape}
    data = [leaf for leaf in tensors if not evidence.is_weight(leaf)] or list(tensors)[:1]
    of_weights = {evidence.series(each) for each in draft.sizes if evidence.is_weight(each.leaf)}
    widths = {
        evidence.series(Slot(leaf, len(each.shape) - 1))
        for leaf, each in tensors.items()
        if len(each.shape) > 1 and "float" in each.dtype
    }
    for leaf in data[:1]:
        # Tests often give all samples one length, and a total must not be tied to their number.
        totals = (e.bound for e in draft.contents.values() if e.bound and e.kind in SEGMENTS)
        first = evidence.series(Slot(leaf, 0))
        yield from ((each, "total") for each in totals if evidence.series(each) != first)
        rank = len(tensors[leaf].shape)
        yield Slot(leaf, 0), ("n", "rows", "batch")[min(rank, 3) - 1]
    for contents in draft.contents.values():
        if (bound := contents.bound) and (
            contents.kind != "index" or not (bound.axis or evidence.series(bound) in widths)
        ):
            name = draft.leaves[bound.leaf].name
            if contents.kind != "index":
                yield bound, "total"
            else:
                yield bound, f"{name}_rows" if bound.axis == 0 else name
    for leaf in [each for each in data if len(tensors[each].shape) > 2][:1]:
        inner = [Slot(leaf, axis) for axis in range(1, len(tensors[leaf].shape))]
        fixed = of_weights | {
            evidence.series(Slot(at, 0)) for at in tensors if len(tensors[at].shape) == 1
        }
        indices = (e.bound for e in draft.contents.values() if e.bound and e.kind == "index")
        fixed |= set(map(evidence.series, indices))
        inner = [each for each in inner if evidence.series(each) not in fixed]
        last = len(tensors[leaf].shape) - 1
        # The last of three axes may be a length, as in a convolution. That of four is a width.
        if middle := [each for each in inner if each.axis != last or (last == 2 and not inner[1:])]:
            yield max(middle, key=lambda each: sum(evidence.series(each))), "length"
    for leaf in data[1:]:
        is_first_again = evidence.series(Slot(leaf, 0)) == evidence.series(Slot(data[0], 0))
        is_alike = is_first_again and len(tensors[leaf].shape) > 2
        if evidence.series(Slot(leaf, 0)) not in of_weights | widths and not is_alike:
            yield Slot(leaf, 0), f"{draft.leaves[leaf].name}_rows"
    for slot in _varied(draft, evidence):
        if evidence.series(slot) not in widths:
            yield slot, f"{draft.leaves[slot.leaf].name}_{'size' if slot.axis else 'rows'}"


def _guesses(ties: Sequence[Tie], draft: Draft) -> Iterator[frozenset[Tie]]:
    """Yields the likely ties, and then sets that differ from those in more and more."""
    likely, open_ = frozenset(each for each in ties if each.is_likely), ties[1:]
    alike = {(draft.sizes[e.slot], e.is_likely): None for e in open_}
    groups = [[e for e in open_ if (draft.sizes[e.slot], e.is_likely) == key] for key in alike]
    quotients = [each for each in likely if _is_quotient(each, draft)]
    flips = chain(
        [(), quotients],
        combinations(open_, 1),
        groups,
        combinations(open_, 2),
        combinations(open_, 3),
    )
    seen = set()
    for guess in (likely.symmetric_difference(each) for each in flips):
        if guess not in seen:
            seen.add(guess)
            yield guess


def _is_quotient(tie: Tie, draft: Draft) -> bool:
    return tie.formula.dividend is not None and draft.leaves[tie.slot.leaf].name != GRID


class _Growth:
    def __init__(self, draft: Draft, evidence: Evidence, base: Survey, trials: Trials) -> None:
        self.draft, self._evidence, self._base, self._trials = draft, evidence, base, trials

    def _stops_short(self, draft: Draft, name: str, survey: Survey) -> bool:
        """Tells whether it leaves the end of a tensor that the recorded call went through, or the
        end of an axis that has this name.
        """
        # How far a detector's boxes lead into their pictures is a matter of chance.
        by_boxes = {e.bound.leaf for e in self.draft.contents.values() if e.bound and e.numbers}
        trios = zip(self.draft.tensors, survey.footprints, self._base.footprints, strict=True)
        reaches = []
        for at, new, old in (each for each in trios if each[0] not in by_boxes):
            axes = enumerate(zip(new.along, old.along, strict=False))
            reaches += [pair for axis, pair in axes if name in draft.formula(Slot(at, axis)).names]
            reaches.append((new.reach, old.reach))
        return any(new <= _SHORT_OF_THE_END and old >= _AT_THE_END for new, old in reaches)

    def _holds(self, draft: Draft, name: str, value: int) -> bool:
        """Tells whether the call runs at this size, and gets as far into each tensor as the
        recorded one did.
        """
        survey = self._trials.survey(draft.at(**{name: value}))
        return survey.passed and not self._stops_short(draft, name, survey)

    def _follows(self, draft: Draft, name: str, value: int) -> bool:
        """Tells whether a guess holds at this size, and leaves no count behind at a larger one."""
        if not self._holds(draft, name, value):
            return False
        if value >= draft.free[name]:
            return True
        # A count that was left behind is ample for less, and shows only with more.
        larger = self._trials.survey(draft.at(**{name: 2 * draft.free[name]}))
        is_overrun = larger.verdict.cause == "out_of_bounds"
        return not (is_overrun or (larger.passed and self._stops_short(draft, name, larger)))

    def _may_be(self, draft: Draft, name: str, value: int, faults: Sequence[Cause] = ()) -> bool:
        """Tells whether the call runs at this size, refuses it, or has one of these faults."""
        verdict = self._trials.survey(draft.at(**{name: value})).verdict
        return verdict.outcome in ("passed", "refused") or verdict.cause in faults

    def _tied(self, name: str, value: int, order: Sequence[Tie], ties: frozenset[Tie]) -> Draft:
        formulas = {**self.draft.formulas, **{e.slot: e.formula for e in order if e in ties}}
        return replace(self.draft, formulas=formulas, free={**self.draft.free, name: value})

    def grow(self, seed: Slot, wish: str, addend: int) -> bool:
        """Gives the seed a name if some set of ties to it holds in trials, and tells if it did."""
        draft, series = self.draft, self._evidence.series(seed)
        numbers = (e for e in draft.sizes if e.axis is None and self._evidence.series(e) == series)
        own = [draft.leaves[each.leaf].name for each in numbers] if series[0] > 1 else []
        name = draft.new_name(*[e for e in own if not re.search("stride|BLOCK", e)][:1], wish, "n")
        value, ties = ties_of(draft, self._evidence, seed, name, addend)
        # A number of blocks shows that it follows only where there are several.
        block = max((e.formula.factor for e in ties if e.formula.dividend), default=1)
        times = max(3, cdiv(2 * block + 1, value) if block <= _LARGEST_BLOCK else 0)
        other = times * value if times * value <= _LARGEST_TRIED else value // 2
        for guess in islice(_guesses(ties, draft), _MOST_GUESSES):
            if self._follows(self._tied(name, value, ties, guess), name, other):
                break
        else:
            return False
        # Small counts are often a quotient by chance, as 2 heads are of a length of 512.
        needed = frozenset(each for each in guess if not _is_quotient(each, draft))
        if needed != guess and self._follows(self._tied(name, value, ties, needed), name, other):
            guess = needed
        if len(set(series)) == 1:
            # With one size to go by, a number that need not follow is equal by chance.
            for tie in (each for each in ties[1:] if each in guess and each.slot.axis is None):
                is_bound = any(each.bound == tie.slot for each in draft.contents.values())
                is_kept = is_bound or re.search(
                    r"max|stride|^n|size|len", draft.leaves[tie.slot.leaf].name.lower()
                )
                if not is_kept and self._follows(
                    self._tied(name, value, ties, guess - {tie}), name, other
                ):
                    guess -= {tie}
        draft = self._tied(name, value, ties, guess)
        # Past every other size, as a table of positions or a chance bound would not allow.
        times = min(2 * max(draft.sizes.values()), _LARGEST_TRIED) // value
        if times > 3 and not self._may_be(draft, name, value * times, _FAULTS_OF_SIZE):
            return False
        is_offsets = seed.leaf in draft.contents and ties[0].formula.addend
        self.draft = self._with_rule(draft, name, other, 1 if is_offsets else math.gcd(*series))
        return True

    def _with_rule(self, draft: Draft, name: str, other: int, common: int) -> Draft:
        """Returns the draft with the step and the least value that the name needs.

        Where the tests use only multiples, the kernel may be written for no others.
        """
        value = draft.free[name]
        steps = [2**n for n in range(11) if common % 2**n == 0 and 2**n < common]
        # A multiple may depend on other arguments, which the tests vary too.
        steps += [each for each in range(common, min(value, 1024), common) if value % each == 0]
        steps += [each for each in range(3, min(value, 64), 2) if value % each == 0]
        # With a batch of one, an overrun into the next sample would not show.
        twice = {e: 2 for e, size in draft.free.items() if size == 1 and e not in draft.where}
        roomy = replace(draft, free={**draft.free, **twice})
        step = next((each for each in steps if self._holds(roomy, name, other + each)), value)
        starts = (step * 8**n for n in range(5) if step * 8**n < value)
        least = next((each for each in starts if self._may_be(roomy, name, each)), value) - step
        if step == 1 and not least:
            return draft
        rule = (f"{step} * " if step > 1 else "") + f"{name}_k" + (f" + {least}" if least else "")
        return replace(draft, where={**draft.where, name: rule})


def grown(draft: Draft, evidence: Evidence, base: Survey, trials: Trials) -> list[Draft]:
    """Returns a series of drafts, each with one more size that grows."""
    growth, drafts, tried = _Growth(draft, evidence, base, trials), list[Draft](), set[Slot]()
    first = next((at for at in draft.tensors if not evidence.is_weight(at)), None)
    last_resort = [(each, "n") for each in draft.sizes if each.leaf == first]
    usual = list(_seeds(draft, evidence))
    for at, (seed, wish) in enumerate(usual + last_resort):
        is_given = seed.leaf in draft.contents and draft.contents[seed.leaf].kind == "tensor"
        is_open = growth.draft.formula(seed).is_constant and draft.sizes[seed] > 0 and not is_given
        if is_open and seed not in tried and len(drafts) < (_MOST_NAMES if at < len(usual) else 1):
            tried.add(seed)
            if any(growth.grow(seed, wish, e) for e in addends(growth.draft, evidence, seed)):
                drafts.append(growth.draft)
    return drafts


def frozen_axes(draft: Draft, evidence: Evidence) -> tuple[str, ...]:
    """Names the batch, the length and the axes that the tests vary, if they have not grown."""
    usual = (e for e, wish in _seeds(draft, evidence) if wish in _USUAL and draft.sizes[e] > 1)
    slots = dict.fromkeys([*usual, *_varied(draft, evidence)])
    frozen = (each for each in slots if draft.formula(each).is_constant)
    return tuple(f"{draft.leaves[each.leaf].name}.shape[{each.axis}]" for each in frozen)


def _in_proportion(
    draft: Draft, evidence: Evidence, width: Slot, name: str
) -> Iterator[tuple[Slot, Formula]]:
    """Yields the last axes that are the same multiple or part of a varied width in every call,
    as a rotary table has half a head's columns.
    """
    series = evidence.series(width)
    lasts = (Slot(at, len(each.shape) - 1) for at, each in draft.tensors.items() if each.shape)
    for slot in (e for e in lasts if len(set(series)) > 1 and draft.formula(e).is_constant):
        own = evidence.series(slot)
        for times in range(2, _MOST_TIMES + 1):
            if own == tuple(times * each for each in series):
                yield slot, Formula(times, (name,))
            elif series == tuple(times * each for each in own):
                yield slot, Formula(times, dividend=width)


def with_pins(draft: Draft, evidence: Evidence) -> Draft:
    """Names the width that the model fixes, so that one edit changes it everywhere."""
    for leaf, tensor in draft.tensors.items():
        slot = Slot(leaf, len(tensor.shape) - 1)
        if len(tensor.shape) > 1 and draft.formula(slot).is_constant and tensor.shape[-1] > 1:
            width, series = tensor.shape[-1], evidence.series(slot)
            same = [
                e
                for e in draft.sizes
                if evidence.series(e) == series and draft.formula(e).is_constant
            ]
            names = {e: draft.leaves[e.leaf].name for e in same if e.axis is None}
            same = [e for e in same if not re.search(f"BLOCK|warps|{GRID}", names.get(e, ""))]
            name = draft.new_name(
                *[names[e] for e in same if "stride" not in names.get(e, "stride")][:1], "cols"
            )
            formulas = {**draft.formulas, **dict.fromkeys(same, Formula(1, (name,)))}
            formulas |= dict(_in_proportion(draft, evidence, slot, name))
            for each, old in draft.formulas.items():
                if old.names and old.factor % width == 0:
                    formulas[each] = old._replace(
                        factor=old.factor // width, names=(*old.names, name)
                    )
            return replace(draft, formulas=formulas, where={**draft.where, name: width})
    return draft


def with_other_widths(draft: Draft, base: Survey, trials: Trials) -> Draft:
    """Lists beside the pinned width a narrow and a wide one of real models, if they work."""

    def works(name: str, width: int) -> bool:
        survey = trials.survey(draft.at(**{name: width}))
        # A kernel whose block has a fixed width would leave the rest of each row alone.
        pairs = zip(survey.footprints, base.footprints, strict=True)
        if not (survey.passed and all(new.reach == 1 or old.reach < 1 for new, old in pairs)):
            return False
        # A width that was left behind may overrun only where there are few rows.
        pinned = replace(draft, where={**draft.where, name: width})
        return trials.rehearse(pinned.request()).outcome == "passed"

    for name, width in ((e, value) for e, value in draft.where.items() if isinstance(value, int)):
        holders = (slot.leaf for slot, each in draft.formulas.items() if name in each.names)
        rank = max(len(draft.tensors[at].shape) for at in holders if at in draft.tensors)
        limits = (e for e in (_HEAD_WIDTHS if rank >= 4 else _HIDDEN_WIDTHS) if e >= 2 * width)
        # Doubling keeps it a multiple of whatever the kernel needs it to be.
        wide = (width << ((limit // width).bit_length() - 1) for limit in limits)
        others = [_NARROW_WIDTH] if width > _NARROW_WIDTH and works(name, _NARROW_WIDTH) else []
        others += islice((each for each in wide if works(name, each)), 1)
        if others:
            return replace(draft, where={**draft.where, name: [width, *others]})
    return draft
