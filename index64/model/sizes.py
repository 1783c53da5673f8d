"""Named sizes, one family for each way in which kernels break.

docs/reference/sizes.md has the reasons.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from index64.model.errors import Index64Error

if TYPE_CHECKING:
    import torch

INT32_MAX = 2**31 - 1
UINT32_MAX = 2**32 - 1
# A prime above any tile or page: whole blocks lie past the boundary, and the last is ragged.
_A_LITTLE = 4099
_ROW = 4096

Tier = Literal["small", "quick", "nightly", "probe"]
Layout = Mapping[str, Any] | None


@dataclass(frozen=True)
class Size:
    """The parameters of one case.

    A small size runs in every dtype, the others in the cheapest, unless `dtypes` names some. The
    quick tier verifies small and quick sizes, and probes the nightly ones unless `probe` is off.
    A size of tier "probe" is probed in both tiers. For a scan, `even` gives some parameters
    other values in a probe, which make all blocks count alike.
    `resize(extent)` gives the parameters at another extent, so that a failure can be shrunk.
    """

    name: str
    params: Mapping[str, Any]
    _: KW_ONLY
    tier: Tier = "small"
    dtypes: "Sequence[torch.dtype] | None" = None
    probe: bool = True
    extent: int = 0
    resize: Callable[[int], Layout] | None = field(default=None, compare=False, repr=False)
    # The user pinned this extent, so another may be tried only to learn from.
    pinned: bool = False
    # As `resize`, with whatever else is large made small too.
    miniature: Callable[[int], Layout] | None = field(default=None, compare=False, repr=False)
    even: Mapping[str, Any] | None = None


_AXIS = {
    "past_int16": 2**15 + 3,
    "past_uint16": 2**16 + 3,
    "past_half_pixel_float32": 2**23 + 2,
    "past_float32": 2**24 + 2,
    "grid_y_past_limit": 2**26 + _A_LITTLE,
    "words_past_int32_bytes": 2**29 + _A_LITTLE,
    "twice_passes_int32": 2**30 + _A_LITTLE,
    "tile_below_int32_max": INT32_MAX - 1000,
    "int32_max_minus_1": INT32_MAX - 1,
    "int32_max": INT32_MAX,
    "int32_max_plus_1": INT32_MAX + 1,
    "past_int32": 2**31 + _A_LITTLE,
    "uint32_max_minus_1": UINT32_MAX - 1,
    "uint32_max": UINT32_MAX,
    "uint32_max_plus_1": UINT32_MAX + 1,
    "past_uint32": 2**32 + _A_LITTLE,
    "pairs_past_uint32": 2**33 + 2 * _A_LITTLE,
    "vectors_past_int32": 2**34 + 16 * _A_LITTLE,
    "vectors_past_uint32": 2**36 + 16 * _A_LITTLE,
    "at_2_40": 2**40,
}

_MATRIX = {
    "rows_past_grid_y": (2**16 + 1, 3),
    "row_tiles_past_grid_y": (2**21 + 33, 3),
    "last_row_starts_past_int32_bytes": (2**29 // _ROW + 1, _ROW),
    "square_past_int32": (46341, 46341),
    "square_last_row_past_int32": (46342, 46342),
    "last_row_starts_past_int32": (2**31 // _ROW + 1, _ROW),
    "last_row_starts_past_uint32": (2**32 // _ROW + 1, _ROW),
    "square_past_uint32": (2**16 + 1, 2**16 + 1),
    "rows_past_int32": (2**31 + _A_LITTLE, 37),
    "rows_past_uint32": (2**32 + _A_LITTLE, 37),
    "last_row_vectors_past_int32": (2**34 // _ROW + 1, _ROW),
    "last_row_vectors_past_uint32": (2**36 // _ROW + 1, _ROW),
    "row_groups_past_uint32": (2**36 + 16 * _A_LITTLE, 3),
    "all_rows_to_2_40": (2**40 // _ROW, _ROW),
}

_SPAN = {
    "span_past_int32_bytes": 2**29,
    "span_past_int32": 2**31,
    "span_past_uint32": 2**32,
    "span_vectors_past_uint32": 2**36,
}
MEMBERS = (*_AXIS, *_MATRIX, *_SPAN)


def _family(
    label: str,
    members: Mapping[str, tuple[int, Callable[[int], Layout]]],
    quick: Collection[str],
    only: Collection[str] | None,
    options: Mapping[str, Any],
) -> Iterator[Size]:
    if unknown := {*quick, *(only or ())} - set(members):
        raise Index64Error(f"no size is called {min(unknown)}; there are {', '.join(members)}")
    for name, (extent, resize) in members.items():
        params = resize(extent) if only is None or name in only else None
        if params is not None:
            settings = {"tier": "quick" if name in quick else "nightly", **options}
            full_name = f"{label}_{name}" if label else name
            yield Size(full_name, params, extent=extent, resize=resize, **settings)


def axis_sizes(
    label: str,
    layout: Callable[[int], Layout],
    *,
    quick: Collection[str] = (),
    only: Collection[str] | None = None,
    **options: Any,
) -> list[Size]:
    """Returns sizes at which one length `n` meets each boundary.

    `layout(n)` gives the parameters, or None where the operator has no such size. `quick` names the
    members that the quick tier verifies, `only` those to keep. `options` go to each Size.
    """
    members = {name: (length, layout) for name, length in _AXIS.items()}
    return list(_family(label, members, quick, only, options))


def matrix_sizes(
    label: str,
    layout: Callable[[int, int], Layout],
    *,
    quick: Collection[str] = (),
    only: Collection[str] | None = None,
    **options: Any,
) -> list[Size]:
    """Returns sizes for `layout(rows, cols)` at which the product or a row's start meets a
    boundary. Its options are those of `axis_sizes`.
    """

    def with_cols(cols: int) -> Callable[[int], Layout]:
        return lambda rows: layout(rows, cols)

    members = {name: (rows, with_cols(cols)) for name, (rows, cols) in _MATRIX.items()}
    return list(_family(label, members, quick, only, options))


def span_sizes(
    label: str,
    layout: Callable[[int], Layout],
    *,
    quick: Collection[str] = (),
    only: Collection[str] | None = None,
    **options: Any,
) -> list[Size]:
    """Returns sizes for `layout(span)`: few elements, of which the last lies `span` away.

    Its options are those of `axis_sizes`.
    """
    members = {name: (span + _A_LITTLE, layout) for name, span in _SPAN.items()}
    return list(_family(label, members, quick, only, options))
