"""select_if, select_flagged and select_unique, and the same three through CUB."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import torch

from index64 import (
    Box,
    Input,
    Operator,
    Output,
    Params,
    Size,
    Tensors,
    Workspace,
    axis_sizes,
    noise,
)
from index64.suites.reference import (
    FLOATS_AND_BYTES,
    benchmark,
    brief,
    index_bits,
    reference_kernel,
)

# The data repeats, so one period tells what is kept of any length. About a million, and no power
# of two, so that a wrapped offset lands on other values.
PERIOD = 15 * 2**16
THRESHOLD = 100
# These repeat sooner, which makes a probe cheap.
EVEN_PERIODS = {"each": 15 * 2**8, "every_other": 15 * 2**8}


def period(density: str) -> int:
    return EVEN_PERIODS.get(density, PERIOD)


@cache
def wanted(density: str) -> torch.Tensor:
    """Which positions of a period the data is made to keep. The first always is."""
    position = torch.arange(period(density))
    if density == "half":
        return (noise(position, 2) == 0) | (position == 0)
    if density == "every_other":
        return position % 2 == 0
    return (position % (PERIOD - 7) == 0) | (density in ("all", "each"))


@cache
def period_of(role: str, density: str) -> torch.Tensor:
    keep = wanted(density)
    values = noise(torch.arange(len(keep)) + PERIOD, THRESHOLD)
    if role == "below":
        return (values + THRESHOLD * ~keep).to(torch.uint8)
    if role == "flags":
        return ((values + 1) * keep).to(torch.uint8)
    if role == "runs":
        # Neighbouring runs differ in their lowest bit, and the last differs from the first.
        run = keep.cumsum(0)
        items = 2 * noise(run, THRESHOLD) + run % 2
        return torch.where(run == run[-1], 2 * THRESHOLD, items).to(torch.uint8)
    return values.to(torch.uint8)


@cache
def values_of(role: str, density: str) -> Callable[[torch.Tensor], torch.Tensor]:
    return lambda position: period_of(role, density)[position]


def data(p: Params, role: str, dtype: torch.dtype | None = None) -> Input:
    return Input(
        dtype or p.dtype, [p.n], values=values_of(role, p.density), period=period(p.density)
    )


@cache
def kept_count(n: int, density: str) -> int:
    keep = wanted(density)
    return n // len(keep) * int(keep.count_nonzero()) + int(keep[: n % len(keep)].count_nonzero())


@dataclass(frozen=True)
class Selection:
    inputs: Callable[[Params], Mapping[str, Input]]
    arguments: Callable[[Tensors], tuple[Any, ...]]
    # Which of the first so many items are kept, judged from the inputs themselves.
    keeps: Callable[[Tensors, int], torch.Tensor]

    def tensors(self, p: Params) -> dict[str, Any]:
        return {
            **self.inputs(p),
            "out": Output(p.dtype, [kept_count(p.n, p.density)]),
            "count": Output(torch.int64, [1]),
            "workspace": Workspace(torch.uint8, [p.n * p.dtype.itemsize // 256 + 4096]),
        }

    def launch(self, kernel: Any, t: Tensors, p: Params, *width: int) -> Any:
        return kernel(
            *self.arguments(t), t.out, t.count, p.n, t.workspace, len(t.workspace), *width
        )

    def golden_items(self, t: Tensors, p: Params, box: Box) -> torch.Tensor:
        if not hasattr(t, "kept_of_a_period"):
            t.kept_of_a_period = t.x[: period(p.density)][self.keeps(t, period(p.density))]
        kept: torch.Tensor = t.kept_of_a_period
        phase, length = box[0].start % len(kept), box[0].stop - box[0].start
        return kept.repeat((phase + length) // len(kept) + 1)[phase : phase + length]

    def golden_count(self, t: Tensors, p: Params, box: Box) -> torch.Tensor:
        keeps, (periods, rest) = self.keeps(t, period(p.density)), divmod(p.n, period(p.density))
        return torch.tensor([periods * int(keeps.sum()) + int(keeps[:rest].sum())])


def starts_a_run(t: Tensors, length: int) -> torch.Tensor:
    x = t.x[:length]
    return torch.cat([torch.ones_like(x[:1], dtype=torch.bool), x[1:] != x[:-1]])


SELECTIONS = {
    "select_if": Selection(
        lambda p: {"x": data(p, "below")},
        lambda t: (t.x, THRESHOLD),
        lambda t, length: t.x[:length] < THRESHOLD,
    ),
    "select_flagged": Selection(
        lambda p: {"x": data(p, "items"), "flags": data(p, "flags", torch.uint8)},
        lambda t: (t.x, t.flags),
        lambda t, length: t.flags[:length] != 0,
    ),
    "select_unique": Selection(lambda p: {"x": data(p, "runs")}, lambda t: (t.x,), starts_a_run),
}


def keeping(density: str, n: int) -> dict[str, Any]:
    return {"n": n, "density": density}


def scanning(density: str) -> dict[str, Any]:
    """Each block needs the count of all before it, which a probe knows only if they are equal."""
    return {"probe": False, "even": {"density": "each" if density == "all" else "every_other"}}


def sizes(quick: str | None) -> list[Size]:
    """Keeping few takes input offsets past each limit, and keeping all output offsets too."""

    def family(density: str, only: list[str] | None = None) -> list[Size]:
        verified = ["past_int32"] if density == quick else []
        layout = partial(keeping, density)
        return axis_sizes(f"{density}_of", layout, quick=verified, only=only, **scanning(density))

    return [
        Size("small", keeping("half", 100_003)),
        Size("small_int64", {**keeping("half", 100_003), "index_bits": 64}),
        Size("small_all", keeping("all", 30_001)),
        Size("small_few", keeping("few", 2 * PERIOD + 5)),
        Size("one", keeping("all", 1)),
        Size("empty", keeping("all", 0)),
        *family("few"),
        # A tile is longer than the usual margin, and here whole tiles start past the limit.
        *(
            Size(
                f"{density}_of_tiles_past_uint32",
                keeping(density, 2**32 + 2 * PERIOD),
                tier="nightly",
                **scanning(density),
            )
            for density in ("few", "all")
        ),
        *family("all", ["int32_max", "past_int32", "past_uint32", "vectors_past_int32"]),
        *family("half", ["past_float32", "pairs_past_uint32"]),
    ]


# Its workspace passes 2^32 bytes.
BEYOND_ANY_GPU = Size("few_of_2_42", keeping("few", 2**42), tier="probe", **scanning("few"))


def _for_cub(size: Size) -> Size:
    """CUB has a launch for each 2^31 items, and a probe cannot run hundreds of them."""
    return size if size.params["n"] < 2**38 else replace(size, even=None)


def operators(name: str) -> tuple[Operator, Operator]:
    selection = SELECTIONS[name]
    # The three share the code that writes, so the quick tier pays for a large output only once.
    every_size = sizes(quick="all" if name == "select_if" else "few")
    cub = Operator(
        f"cub_{name}",
        kernel=reference_kernel(f"cub_{name}", "cub_select"),
        tensors=selection.tensors,
        launch=selection.launch,
        golden={"out": selection.golden_items, "count": selection.golden_count},
        # Its blocks take turns on the host, so its whole launches past 2^31 wait for the night.
        sizes=[_for_cub(size) for size in sizes(quick=None) if "index_bits" not in size.params],
        dtypes=FLOATS_AND_BYTES,
    )
    ours = replace(
        cub,
        name=name,
        kernel=reference_kernel(name),
        launch=lambda kernel, t, p: selection.launch(kernel, t, p, index_bits(p)),
        sizes=[*every_size, BEYOND_ANY_GPU],
        baseline=cub,
        benchmarks=[
            brief(keeping("half", 2**22)),
            benchmark("half", keeping("half", 2**28)),
            benchmark("half_past_int32", keeping("half", 2**31 + 2**20)),
        ],
    )
    return ours, cub


select_if, cub_select_if = operators("select_if")
select_flagged, cub_select_flagged = operators("select_flagged")
select_unique, cub_select_unique = operators("select_unique")
