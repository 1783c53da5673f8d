"""Chooses the values of a call's names: a small size, then one for each way to break."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, combinations, product, repeat
from operator import mul

from index64.model.arguments import SIZED_CONTENTS, TensorArgument
from index64.model.calls import Call
from index64.model.errors import Index64Error
from index64.model.expressions import Number
from index64.model.sizes import MEMBERS, Layout, Size, axis_sizes, matrix_sizes, span_sizes
from index64.model.tensors import TensorSpec
from index64.model.units import format_size

SMALL, AIMED = "small", "aimed"
Values = Mapping[str, Number]

# For the last name, the one before it, and so on: unequal, and whole vectors and warps.
_FRIENDLY = (128, 64, 32, 8)
_FRIENDLY_ALONE = 1024  # a whole block of any size
_SMALL_ELEMENTS = 2**21
_TOO_MANY_ELEMENTS = 2**25
_LITTLE_WORK = 2**14
_PIN_STEP = 256
# Up to this a pin is likely to be what the kernel was written for, so it shrinks last.
_MODEST_PIN = 2**14
_FILLING = (
    "past_float32",
    "words_past_int32_bytes",
    "twice_passes_int32",
    "int32_max",
    "past_int32",
    "uint32_max",
    "past_uint32",
    "vectors_past_int32",
    "vectors_past_uint32",
)
_SQUARES = ("square_past_int32", "square_last_row_past_int32", "square_past_uint32")
# With the call's own words, all that the name of a size is made of.
WORDS_IN_NAMES = (SMALL, AIMED, "pinned", "by", "total", "up_to", *MEMBERS)


def _shrunk(pin: Number) -> Number:
    """Returns a small value for a pin, with the same remainder."""
    return min(pin, pin % _PIN_STEP + _PIN_STEP) if type(pin) is int else pin


class Sizer:
    def __init__(self, call: Call, up_to: int, returns_tensors: bool = False) -> None:
        self.call = call
        self.up_to = up_to
        self.returns_tensors = returns_tensors
        self.names = call.names_in(call.expressions())
        self.pinned = {
            name: call.where[name].value({}) for name in self.names if name in call.where
        }
        self.free = [name for name in self.names if name not in self.pinned]
        within = {e for each in call.tensors for e in (*each.shape, *each.strides)}
        self._outside_tensors = [each for each in call.expressions() if each not in within]
        self.dimensions = call.names_in([size for tensor in call.tensors for size in tensor.shape])

    def sizes(self) -> list[Size]:
        friendly, small = self._friendly(), self._small
        self._evaluate(friendly)
        large = [
            self._along_name(size.name, size.params, name)
            for size, name in self._families({**small, **self.pinned})
        ]
        if not self.free or self._shrunk_pins != self.pinned:
            large.insert(0, self._pinned(friendly))
        distinct = {
            tuple(small.values()): Size(SMALL, small, miniature=self._below_any_limit(small))
        }
        for size in large:
            if fitting := self._within_limit(size):
                distinct.setdefault(tuple(fitting.params.values()), fitting)
        if len(distinct) == 1 and (self.free or friendly != small) and not self.call.bounds:
            most = format_size(self.up_to)
            raise Index64Error(
                f"nothing to check: every large size needs more than --up-to ({most})"
            )
        return list(distinct.values())

    def starts(self) -> list[Values]:
        usual = {**self._small, **self.pinned}
        few = self._layout(self._few) or usual
        listed = {e: (usual[e], *values) for e, values in self.call.other_values.items()}
        choices = (dict(zip(listed, e, strict=True)) for e in product(*listed.values()))
        others = filter(None, (self._layout({**few, **each}) for each in choices))
        return list({tuple(each.values()): each for each in (usual, few, *others)}.values())

    @cached_property
    def _few(self) -> Values:
        """Gives each name the least value above 1, at which an index times a stride would be 0."""
        usual = {**self._small, **self.pinned}
        return {**usual, **{e: min(max(self._least[e], 2), usual[e]) for e in self.free}}

    def allows(self, values: Values) -> bool:
        """Tells whether the call has this size.

        Only the arguments count, since a survey measures what it allocates.
        """
        specs = self._tensors_at(values)
        return specs is not None and sum(spec.nbytes for spec in specs) <= self.up_to

    def size_at(self, values: Values) -> Size:
        if not self.free:
            return replace(self._pinned(values), name=AIMED)
        name = max(self.free, key=lambda each: values[each])
        # What is normal for a kernel at one width says nothing of another.
        moved = {e: values[e] for e in self.call.other_values if values[e] != self.pinned[e]}
        small = {**self._few, **moved} if moved else self._small
        return replace(self._along_name(AIMED, values, name), miniature=self._along(small, name))

    def numbers(self, values: Values) -> list[Number]:
        return self.call.numbers(self.call.resolve(values))

    def measures(self, values: Values, name: str) -> list[int]:
        def counts(at: Values) -> list[int]:
            shapes = [spec.shape for spec in self._tensors_at(at) or ()]
            return [count for each in shapes for count in (*each, *accumulate(each, mul))]

        pairs = zip(counts(values), counts({**values, name: 2 * values[name]}), strict=False)
        return sorted({int(values[name]), *(now for now, doubled in pairs if now != doubled)})

    def nbytes(self, values: Values) -> int:
        sizes = [spec.nbytes for spec in self._evaluate(values)]
        # Until it runs, the best guess for what a function returns is its largest argument.
        return sum(sizes) + self.returns_tensors * max(sizes, default=0)

    def _span(self, tensor: TensorArgument, values: Values) -> int:
        known = self.call.resolve(values)
        shape = [size.whole(known) for size in tensor.shape]
        if tensor.strides and all(shape):
            steps = zip(shape, tensor.strides, strict=True)
            return 1 + sum((size - 1) * stride.whole(known) for size, stride in steps)
        return math.prod(shape)

    def _evaluate(self, values: Values) -> list[TensorSpec]:
        """Returns the call's tensors at this size.

        It raises if any part of the call has no value.
        """
        known = self.call.resolve(values)
        for expression in self._outside_tensors:
            expression.value(known)
        return [tensor.spec(known) for tensor in self.call.tensors]

    def _tensors_at(self, values: Values) -> list[TensorSpec] | None:
        """Returns the tensors, unless a bound is passed, one is empty or an expression has no
        value.
        """
        try:
            known, bounds = self.call.resolve(values), self.call.bounds
            if any(known[name] > most for name, most in bounds.items() if name not in self.pinned):
                return None
            specs = self._evaluate(values)
        except Index64Error:
            return None
        return specs if all(spec.numel for spec in specs) else None

    def _layout(self, values: Values) -> Layout:
        """Returns `values`, if the call has such a size."""
        try:
            values = self._with_room(values)
        except Index64Error:
            return None
        return values if self._tensors_at(values) else None

    def _with_room(self, values: Values) -> dict[str, Number]:
        """Returns the values with room for each input of distinct positions.

        Distinct positions need as many places, so a free bound grows with their number.
        """
        roomy = dict(values)
        for tensor in self.call.tensors:
            if tensor.holds == "unique" and (name := str(tensor.numbers[0])) in self.free:
                roomy[name] = max(roomy[name], self._span(tensor, roomy))
        return roomy

    def _friendly(self) -> dict[str, Number]:
        shaping = [name for name in self.free if name in self.dimensions]
        lengths = _FRIENDLY if len(shaping) > 1 else (_FRIENDLY_ALONE,)
        chosen = dict(zip(reversed(shaping), lengths, strict=False))
        for name in self.free:
            chosen.setdefault(name, _FRIENDLY[-1] if name in shaping else 2 * _FRIENDLY[0])
            chosen[name] = min(chosen[name], int(self.call.bounds.get(name, 2**62)))
        return self._with_room({name: {**chosen, **self.pinned}[name] for name in self.names})

    @cached_property
    def _shrunk_pins(self) -> dict[str, Number]:
        return {name: self._small[name] for name in self.pinned}

    @cached_property
    def _small(self) -> dict[str, Number]:
        """Shrinks the largest name until the tensors are small. Pins keep their remainder."""
        values = self._friendly()

        def smaller(name: str) -> Number:
            value = values[name]
            if name in self.pinned:
                return _shrunk(value)
            return max(value // 2, 2)

        def elements(of: Values) -> int:
            own = [self._span(tensor, of) for tensor in self.call.tensors]
            return max(own, default=0)

        shaping = self.call.names_in(
            [size for tensor in self.call.tensors for size in (*tensor.shape, *tensor.strides)]
            + [each.numbers[0] for each in self.call.tensors if each.holds in SIZED_CONTENTS]
        )
        lone = [name for name in self.free if name in self.dimensions]
        if self.returns_tensors:
            # A pin may be what makes the result large, though the arguments are not.
            values |= {
                name: smaller(name)
                for name in self.pinned
                if (values[name] > _MODEST_PIN and not lone)
                or (values[name] > 2**20 and name not in shaping)
            }
        if len(lone) == 1:
            # Its work may grow with its square, and each element may get a block.
            while elements(values) > _LITTLE_WORK and values[lone[0]] > _FRIENDLY[0]:
                values[lone[0]] = smaller(lone[0])
        while elements(values) > _SMALL_ELEMENTS:
            order = sorted(
                shaping,
                key=lambda name: (
                    name in self.pinned and values[name] <= _MODEST_PIN,
                    -values[name],
                ),
            )
            trials = (self._layout({**values, name: smaller(name)}) for name in order)
            better = next((dict(trial) for trial in trials if trial and trial != values), None)
            if better is None:
                break
            values = better
        has_cut = False
        # Several modest pins may be large together. The outermost are least likely to be fixed.
        for name in (each for each in shaping if each in self.pinned and type(values[each]) is int):
            if elements(values) > _TOO_MANY_ELEMENTS or (
                has_cut and elements(values) > _SMALL_ELEMENTS
            ):
                fewer = self._layout({**values, name: min(values[name], values[name] % 2 + 2)})
                values, has_cut = dict(fewer or values), True
        if elements(values) > _TOO_MANY_ELEMENTS:
            raise Index64Error(
                "the call has no small size to learn from: give its large dimensions names, "
                "and pin them with --where"
            )
        self._evaluate(values)
        return values

    def _below_any_limit(self, small: Values) -> Callable[[int], Layout] | None:
        """Returns what makes a size smaller still, if one is needed.

        The small size may keep a pin that is past 16 bits, and so shows a fault already.
        """
        wide = [name for name in self.pinned if type(small[name]) is int and small[name] >= 2**15]
        shrunk = {**small, **{name: _shrunk(small[name]) for name in wide}}
        return (lambda _: self._layout(shrunk)) if wide else None

    def _along_name(self, label: str, values: Values, name: str) -> Size:
        """Returns a size that grows and shrinks by this one name."""
        return Size(
            label,
            values,
            tier="nightly",
            extent=int(values[name]),
            resize=self._along(values, name),
            pinned=name in self.pinned,
            miniature=self._along({**values, **self._shrunk_pins}, name),
        )

    def _pinned(self, values: Values) -> Size:
        whole = [name for name in self.pinned if type(values[name]) is int]
        if not whole:
            return Size("pinned", values, tier="nightly")
        largest = max(
            whole, key=lambda name: (name in self.dimensions or values[name] > 2**20, values[name])
        )
        return self._along_name("pinned", values, largest)

    def _within_limit(self, size: Size) -> Size | None:
        """Returns the size or, if that is over --up-to, the largest of its family that is not."""
        if self.allows(size.params) if size.pinned else self.nbytes(size.params) <= self.up_to:
            return size
        low, high = 0, size.extent
        while size.resize and not size.pinned and high - low > 1:
            values = size.resize(middle := (low + high) // 2)
            low, high = (
                (low, middle) if values and self.nbytes(values) > self.up_to else (middle, high)
            )
        # Whole vectors and warps, if it is long enough to spare the rest.
        low -= low % 128 if low > 2**16 else 0
        values = size.resize(low) if size.resize and low else None
        if values is None or max(spec.nbytes for spec in self._evaluate(values)) <= 2**31:
            return None
        return replace(size, name=f"{size.name}_up_to", params=values, extent=low)

    @cached_property
    def _least(self) -> dict[str, Number]:
        """Returns the least values that leave every tensor some elements."""
        least = {**self._small, **self.pinned}
        for name in self.free:
            trials = ({**least, name: value} for value in range(1, int(least[name]) + 1))
            least = next((trial for trial in trials if self._layout(trial) == trial), least)
        return least

    def _families(self, usual: Values) -> Iterator[tuple[Size, str]]:
        """Yields each size, with the name that makes it large."""
        least = dict(self._least)
        strides = self.call.names_in([size for item in self.call.tensors for size in item.strides])
        axes = [name for name in self.free if name in self.dimensions or name not in strides]
        least |= {name: usual[name] for name in self.free if name not in axes}
        for name in axes:
            yield from zip(axis_sizes(name, self._along(least, name)), repeat(name))
        for pair in combinations(axes, 2):
            outer, inner = pair
            holders = [item for item in self._holders(outer) if item in self._holders(inner)]
            if holders:
                outer, inner = sorted(pair, key=self._extents(holders[0]).index)
            label = f"{outer}_by_{inner}"
            matrix = self._matrix(least, outer, inner, holders[0] if holders else None)
            yield from zip(
                matrix_sizes(label, matrix, only=None if holders else _SQUARES), repeat(outer)
            )
        for name in self.free:
            for number, tensor in enumerate(self._holders(name)):
                label = f"{name}_total{number or ''}"
                layout = self._filling(usual, name, tensor)
                if name not in axes:
                    yield from zip(span_sizes(label, layout), repeat(name))
                elif name == next(each for each in self._extents(tensor) if each in axes):
                    # As in real use: the outermost dimension grows and the others stay usual.
                    yield from zip(axis_sizes(label, layout, only=_FILLING), repeat(name))

    def _extents(self, tensor: TensorArgument) -> list[str]:
        return self.call.names_in([*tensor.shape, *tensor.strides])

    def _holders(self, name: str) -> list[TensorArgument]:
        return [tensor for tensor in self.call.tensors if name in self._extents(tensor)]

    def _along(self, others: Values, name: str) -> Callable[[int], Layout]:
        return lambda length: self._layout({**others, name: length})

    def _matrix(
        self, others: Values, outer: str, inner: str, tensor: TensorArgument | None
    ) -> Callable[[int, int], Layout]:
        def layout(rows: int, cols: int) -> Layout:
            # With `8 * k` or a pinned dimension, a row is longer than its name's value.
            width = cols if tensor is None else self._reaching(others, inner, tensor, cols)
            return self._layout({**others, outer: rows, inner: width}) if width else None

        return layout

    def _filling(
        self, others: Values, name: str, tensor: TensorArgument
    ) -> Callable[[int], Layout]:
        """Moves one name until the whole tensor meets the boundary."""

        def layout(total: int) -> Layout:
            just_below = (total + 1).bit_count() == 1
            value = self._reaching(others, name, tensor, total + just_below)
            if value is None:
                return None
            exact = self._span(tensor, {**others, name: value}) == value
            # One step more, so that the last row starts past the boundary too.
            value += -1 if just_below else not exact
            return self._layout({**others, name: value})

        return layout

    def _reaching(self, others: Values, name: str, tensor: TensorArgument, span: int) -> int | None:
        """Returns the least value of `name` at which the tensor spans this many elements."""

        def reaches(value: int) -> bool:
            try:
                return self._span(tensor, {**others, name: value}) >= span
            except Index64Error:
                return False

        low, high = 0, 1
        while not reaches(high):
            low, high = high, 2 * high
            if high > 2**62:
                return None
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if reaches(middle) else (middle, high)
        return high
