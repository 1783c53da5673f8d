"""A Triton kernel for each way of breaking. `wide` makes the fix, and `# here` marks the fault."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

TILE = tl.constexpr(1024)


@triton.jit
def widened(value, wide: tl.constexpr):
    if wide:
        value = tl.cast(value, tl.int64)
    return value


@triton.jit
def tile_of_program():
    return tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)


@triton.jit
def copy_tile(x, y, at, n):
    tl.store(y + at, tl.load(x + at, at < n), at < n)


def run(kernel, grid, x, *arguments):
    y = torch.empty_like(x)
    kernel[grid](x, y, *arguments)
    return y


def tiles(x):
    return (triton.cdiv(x.numel(), TILE.value),)


@triton.jit
def rows_kernel(x, y, cols, wide: tl.constexpr):
    start = widened(tl.program_id(0), wide) * cols  # here
    copy_tile(x + start, y + start, tl.arange(0, TILE), cols)


def row_times_stride(x, wide):
    return run(rows_kernel, (len(x),), x, x.shape[1], wide)


@triton.jit
def unsigned_kernel(x, y, n, wide: tl.constexpr):
    start = widened(tl.program_id(0).to(tl.uint32), wide) * TILE  # here
    copy_tile(x, y, start.to(tl.int64) + tl.arange(0, TILE), n)


def unsigned_product(x, wide):
    return run(unsigned_kernel, tiles(x), x, len(x), wide)


@triton.jit
def striding_kernel(x, y, n, wide: tl.constexpr):
    first, step = widened(tl.program_id(0) * TILE, wide), tl.num_programs(0) * TILE
    for start in range(first, n, step):  # here
        copy_tile(x + start, y + start, tl.arange(0, TILE), n - start)


def last_step(x, wide):
    return run(striding_kernel, (min(*tiles(x), 132),), x, len(x), wide)


@triton.jit
def while_kernel(x, y, n, wide: tl.constexpr):
    start = widened(tl.program_id(0) * TILE, wide)
    while start < n:
        copy_tile(x + start, y + start, tl.arange(0, TILE), n - start)
        start += tl.num_programs(0) * TILE  # here


def last_step_of_while(x, wide):
    return run(while_kernel, (min(*tiles(x), 132),), x, len(x), wide)


@triton.jit
def round_up_kernel(x, y, n, wide: tl.constexpr):
    count = (widened(n, wide) + (TILE - 1)) // TILE  # here
    if tl.program_id(0) < count:
        copy_tile(x, y, tile_of_program(), n)


def round_up(x, wide):
    return run(round_up_kernel, tiles(x), x, len(x), wide)


@triton.jit
def axis_kernel(x, y, cols, axis: tl.constexpr):
    start = tl.program_id(axis).to(tl.int64) * cols
    copy_tile(x + start, y + start, tl.arange(0, TILE), cols)


def grid_limit(x, wide):
    y, grid = torch.empty_like(x), (len(x),) if wide else (1, len(x))
    axis_kernel[grid](x, y, x.shape[1], 0 if wide else 1)  # here
    return y


@triton.jit
def narrowed_kernel(x, y, n, wide: tl.constexpr):
    if not wide:
        n = tl.cast(n, tl.int32)  # here
    copy_tile(x, y, tile_of_program(), n)


def narrowed_size(x, wide):
    return run(narrowed_kernel, tiles(x), x, len(x), wide)


@triton.jit
def bytes_kernel(x, y, n, wide: tl.constexpr):
    at = widened(tl.program_id(0), wide) * TILE + tl.arange(0, TILE)
    source = x.to(tl.pointer_type(tl.uint8)) + at * 4  # here
    tl.store(y + at, tl.load(source.to(tl.pointer_type(tl.float32)), at < n), at < n)


def in_bytes(x, wide):
    return run(bytes_kernel, tiles(x), x, len(x), wide)


@triton.jit
def column_kernel(x, y, n, stride, wide: tl.constexpr):
    at = widened(tl.program_id(0), wide) * TILE + tl.arange(0, TILE)
    tl.store(y + at, tl.load(x + at * stride, at < n), at < n)  # here


def wide_span(x, wide):
    return run(column_kernel, tiles(x), x, len(x), x.stride(0), wide)


@triton.jit
def lookup_kernel(table, ids, y, cols, wide: tl.constexpr):
    start = widened(tl.load(ids + tl.program_id(0)), wide) * cols  # here
    copy_tile(table + start, y + tl.program_id(0) * cols, tl.arange(0, TILE), cols)


def id_from_memory(table, ids, wide):
    y = table.new_empty(len(ids), table.shape[1])
    lookup_kernel[(len(ids),)](table, ids, y, table.shape[1], wide)
    return y


@triton.jit
def pairs_kernel(x, y, n, wide: tl.constexpr):
    at = tile_of_program()
    inside = at < widened(n, wide) * n  # here
    tl.store(y + at, tl.load(x + at // n, inside) ^ tl.load(x + at % n, inside), inside)


def squared(x, wide):
    y = x.new_empty(len(x), len(x))
    pairs_kernel[tiles(y)](x, y, len(x), wide)
    return y


@triton.jit
def float_kernel(x, y, n, wide: tl.constexpr):
    at = tile_of_program()
    source = at.to(tl.float64 if wide else tl.float32)  # here
    tl.store(y + at, tl.load(x + source.to(tl.int64), at < n), at < n)


def float_index(x, wide):
    return run(float_kernel, tiles(x), x, len(x), wide)


@triton.jit
def count_kernel(x, count, n):
    at = tile_of_program()
    found = tl.sum((tl.load(x + at, at < n, other=0) != 0).to(tl.int32))
    tl.atomic_add(count, found.to(count.dtype.element_ty))  # here


def counter(x, wide):
    count = torch.zeros(1, dtype=torch.int64 if wide else torch.int32, device="cuda")
    count_kernel[tiles(x)](x, count, len(x))
    return count.long()


@triton.jit
def loop_kernel(x, y, rows, cols: tl.constexpr, wide: tl.constexpr):
    for row in range(widened(rows, wide)):
        start = row * cols  # here
        copy_tile(x + start, y + start, tl.arange(0, TILE), cols)


def loop_variable(x, wide):
    return run(loop_kernel, (1,), x, *x.shape, wide)


@triton.jit
def descriptor_kernel(x, y, rows, cols: tl.constexpr, wide: tl.constexpr):
    row = tl.program_id(0)
    shape, place = [rows, cols], [row, 0]
    if not wide:
        shape, place = [1, tl.cast(rows, tl.int64) * cols], [0, row * cols]
    tile = tl.make_tensor_descriptor(x, shape, [cols, 1], [1, cols]).load(place)  # here
    tl.store(y + row.to(tl.int64) * cols + tl.arange(0, cols)[None, :], tile)


def descriptor(x, wide):
    return run(descriptor_kernel, (len(x),), x, *x.shape, wide)


@triton.autotune(
    [triton.Config({"rows": rows}, warps) for rows in (1, 2, 4) for warps in (2, 4)], ["cols"]
)
@triton.heuristics({"is_wide": lambda given: given["wide"] or given["rows"] != 2})
@triton.jit
def tuned_kernel(x, y, n, cols, wide: tl.constexpr, rows: tl.constexpr, is_wide: tl.constexpr):
    start = widened(tl.program_id(0), is_wide) * rows * cols  # here
    copy_tile(x + start, y + start, tl.arange(0, rows * TILE), min(n - start, rows * cols))


def one_configuration(x, wide):
    grid = lambda chosen: (triton.cdiv(len(x), chosen["rows"]),)  # noqa: E731
    return run(tuned_kernel, grid, x, x.numel(), x.shape[1], wide)


class Copy(torch.autograd.Function):
    """Only its backward pass has the fault."""

    @staticmethod
    def forward(context, x, wide):
        context.wide = wide
        return row_times_stride(x, True)

    @staticmethod
    def backward(context, gradient):
        return row_times_stride(gradient, context.wide), None


class Loss(Copy):
    """Its backward pass looks at the gradient before it launches."""

    @staticmethod
    def forward(context, x, wide):
        context.x, context.wide = x.detach(), wide
        return row_times_stride(x, True).sum()

    @staticmethod
    def backward(context, gradient):
        assert torch.equal(gradient, torch.full_like(gradient, 2))
        return Copy.backward(context, context.x)


@triton.jit
def noisy_kernel(x, y, n, wide: tl.constexpr):
    at = tile_of_program()
    counter = widened(tl.program_id(0), wide) * TILE + tl.arange(0, TILE)  # here
    tl.store(y + at, tl.load(x + at, at < n) + tl.rand(5, counter), at < n)


def repeated_noise(x, wide):
    return run(noisy_kernel, tiles(x), x, len(x), wide)


@triton.jit
def annotated_kernel(
    x,
    y,
    n: tl.int32,  # here
):
    copy_tile(x, y, tile_of_program(), n)


def annotated(x, wide):
    return narrowed_size(x, True) if wide else run(annotated_kernel, tiles(x), x, len(x))


@triton.jit
def element_kernel(x, y):
    at = tl.program_id(0).to(tl.int64) * tl.num_programs(1) + tl.program_id(1)
    tl.store(y + at, tl.load(x + at))


def grid_product(x, wide):
    y = torch.empty_like(x)
    if wide:
        return row_times_stride(x, True)
    element_kernel[x.shape](x, y)  # here
    return y


@triton.jit
def squares_kernel(x, y, n, wide: tl.constexpr):
    at = tile_of_program()
    source = at if wide else at * n // n  # here
    tl.store(y + at, tl.load(x + source, at < n), at < n)


def past_int64(x, wide):
    return run(squares_kernel, tiles(x), x, len(x), wide)


@triton.jit
def three_products_kernel(x, y, z, cols: tl.constexpr):
    row, lane = tl.program_id(0), tl.arange(0, cols)
    x += row * cols
    y += row * cols
    z += row * cols
    tl.store(y + lane, tl.load(x + lane) + tl.load(z + lane))


def three_products(x, z):
    return run(three_products_kernel, (len(x),), x, z, x.shape[1])


@triton.jit
def strided_kernel(x, y, row_step, col_step, wide: tl.constexpr):
    row, col = tl.program_id(0).to(tl.int64), widened(tl.arange(0, TILE), wide)
    tl.store(y + row * TILE + col, tl.load(x + row * row_step + col * col_step))  # here


def transposed(x, wide):
    y = x.new_empty(x.shape)
    strided_kernel[(len(x),)](x, y, *x.stride(), wide)
    return y


@triton.jit
def scrub_kernel(x, wide: tl.constexpr):
    at = widened(tl.program_id(0), wide) * TILE + tl.arange(0, TILE)  # here
    values = tl.load(x + tile_of_program())
    tl.store(x + at, 0, values != values)


def masked_by_nan(x, wide):
    scrub_kernel[(len(x),)](x, wide)


# The rest are correct.


@triton.jit
def masked_kernel(x, y, n):
    at = tl.program_id(0) * 1000 + tl.arange(0, TILE)
    inside = tl.arange(0, TILE) < min(1000, n - tl.program_id(0) * 1000)
    tl.store(y + at, tl.load(x + at, inside), inside)


def wraps_where_masked(x):
    return run(masked_kernel, (triton.cdiv(len(x), 1000),), x, len(x))


@triton.jit
def hash_kernel(x, y, n):
    at = tile_of_program()
    slot = (at.to(tl.int32) * 1664525 + 1013904223) >> 8 & (TILE - 1)
    noise = tl.rand(7, at)
    tl.store(y + at, tl.load(x + at, at < n) + tl.load(x + slot % n) + noise, at < n)


def hashed(x):
    return run(hash_kernel, tiles(x), x, len(x))


@triton.jit
def constant_kernel(x, y, rows: tl.constexpr, cols: tl.constexpr):
    copy_tile(x, y, tile_of_program(), rows * cols)


def constant_product(x):
    return run(constant_kernel, tiles(x), x, *x.shape)


@triton.jit
def described_kernel(x, y):
    y.store([tl.program_id(0) * 4, 0], x.load([tl.program_id(0) * 4, 0]))


def host_descriptors(x):
    y = torch.empty_like(x)
    both = (TensorDescriptor.from_tensor(each, [4, x.shape[1]]) for each in (x, y))
    described_kernel[(triton.cdiv(len(x), 4),)](*both)
    return y


@triton.jit
def row_sum_kernel(x, y, cols, wide: tl.constexpr):
    row = tl.program_id(0)
    tl.store(y + row, tl.sum(tl.load(x + widened(row, wide) * cols + tl.arange(0, TILE))))  # here


def small_result(x, wide):
    y = x.new_empty(len(x))
    row_sum_kernel[(len(x),)](x, y, x.shape[1], wide)
    return y


FAVOURED_WIDTH = 5120


def one_width(x, wide):
    assert x.shape[1] >= TILE
    return small_result(x, wide or x.shape[1] != FAVOURED_WIDTH)


class OwnTuner(triton.runtime.Autotuner):
    def run(self, *args, **kwargs):
        self.nargs = dict(zip(self.arg_names, args, strict=False))
        best = min(self.configs, key=lambda each: self._bench(*args, config=each, **kwargs))
        return self.fn.run(*args, **kwargs, **best.all_kwargs())


@triton.jit
def clear_kernel(x, n, WIDE: tl.constexpr, BLOCK: tl.constexpr):
    block = tl.program_id(0).to(tl.int64) if WIDE or BLOCK == 512 else tl.program_id(0)
    at = block * BLOCK + tl.arange(0, BLOCK)  # here
    tl.store(x + at, 0, at < n)


BLOCKS = [triton.Config({"BLOCK": each}) for each in (512, 1024)]
tuned_clear = OwnTuner(clear_kernel, clear_kernel.arg_names, BLOCKS, ["n"], None, None)


def own_tuner(x, wide):
    tuned_clear[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, len(x), wide)
