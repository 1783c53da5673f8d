"""Ways of arranging a little more than `n` elements, and the boundaries that each is swept over."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

Shape = tuple[int, ...]

SHORT = ("past_int16", "past_uint16")
FLOAT = ("past_half_pixel_float32", "past_float32")

# Enough for whole vectors of 2-byte elements, and a ragged tail.
_CHANNELS = 35


@dataclass(frozen=True)
class Layout:
    label: str
    shape: Callable[[int], Shape]
    # The boundaries of the quick tier.
    boundaries: tuple[str, ...] = SHORT + FLOAT
    # Keyword arguments for the record's function.
    options: Mapping[str, Any] = field(default_factory=dict)

    def variant(self, label: str, **options: Any) -> "Layout":
        return replace(self, label=label, options={**self.options, **options})

    def only(self, *boundaries: str) -> "Layout":
        return replace(self, boundaries=boundaries)


def _side(n: int, rank: int) -> int:
    """The least even side of a square or cube whose last row starts at or past element `n`."""
    side = max(math.floor(n ** (1 / rank)) // 2 * 2, 6)
    while side**rank - side < n:
        side += 2
    return side


def _stack(n: int, item: Shape) -> Shape:
    """Enough items for the last to start at or past element `n`."""
    return (-(-n // math.prod(item)) + 1, *item)


FLAT = Layout("flat", lambda n: (max(n, 8),))
ONE_ROW = Layout("one_row", lambda n: (1, max(n, 8)))
SHORT_ROWS = Layout("short_rows", lambda n: _stack(n, (7,)), ("past_uint16", "past_float32"))
SQUARE = Layout("square", lambda n: (_side(n, 2),) * 2, ("past_int16", "past_float32"))
MATRICES = (ONE_ROW, SHORT_ROWS, SQUARE)


@dataclass(frozen=True)
class Images:
    """Layouts of (N, C, ...) with `rank` spatial axes."""

    rank: int

    @property
    def long(self) -> Layout:
        """One axis holds everything."""
        return Layout("long", lambda n: (1,) * (self.rank + 1) + (max(n, 8),))

    @property
    def plane(self) -> Layout:
        """One channel holds everything."""
        boundaries = ("past_uint16", "past_float32")
        return Layout("plane", lambda n: (1, 1, *[_side(n, self.rank)] * self.rank), boundaries)

    @property
    def batch(self) -> Layout:
        """More small images than a grid has blocks along y or z."""
        item = (2, *[(64,), (4, 16), (2, 4, 8)][self.rank - 1])
        return Layout("batch", lambda n: _stack(n, item), ("past_float32",))

    @property
    def planes(self) -> Layout:
        """Many images of an everyday size."""
        item = (2, *[(4096,), (64, 256), (16, 16, 256)][self.rank - 1])
        return Layout("planes", lambda n: _stack(n, item), ())

    @property
    def channels_last(self) -> tuple[Layout, ...]:
        """The position within a channel meets the low boundaries, and the offset the others."""
        if self.rank == 1:
            return ()

        def shape(pixels: int) -> Shape:
            return (1, _CHANNELS, *[_side(pixels, self.rank)] * self.rank)

        options = {"channels_last": True}
        return (
            Layout("channels_last_plane", shape, SHORT, options),
            Layout("channels_last", lambda n: shape(n // _CHANNELS), ("past_float32",), options),
        )

    @property
    def quick(self) -> tuple[Layout, ...]:
        planar = () if self.rank == 1 else (self.plane,)
        return (self.long, *planar, self.batch, *self.channels_last)

    @property
    def large(self) -> Layout:
        return self.planes if self.rank == 1 else self.plane
