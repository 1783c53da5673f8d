"""CUDA on the host against values computed here. With a GPU, real CUDA meets the same."""

import faulthandler
import math
import os
import random
from functools import cache
from pathlib import Path

import pytest
import torch

from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build.request import BuildRequest

SOURCES = Path(__file__).parent / "cuda"
FORMATS = {torch.float16: "__half", torch.bfloat16: "__nv_bfloat16"}
FP8_FORMATS = {torch.float8_e4m3fn: "__nv_fp8_e4m3", torch.float8_e5m2: "__nv_fp8_e5m2"}
WIDE = {torch.float32: "float", torch.float64: "double", torch.int64: "int64_t"}
THREADS = 96
FUNCTIONS = {
    "host_numbers.cu": (
        *(f"convert<{narrow}, float>" for narrow in FORMATS.values()),
        *(f"convert<{wide}, {narrow}>" for wide in WIDE.values() for narrow in FORMATS.values()),
        *(f"pair_arithmetic<{narrow}2>" for narrow in FORMATS.values()),
        *(f"round_trip<{narrow}>" for narrow in FP8_FORMATS.values()),
        *("direct_half", "device_math", "rounding", "integer_intrinsics"),
    ),
    "host_threads.cu": (
        *("warps", "branches", "groups", "collectives", "tiled_scan", "atomics"),
        *("use_runtime", "refuses_to_overrun_a_symbol", "copy_rows"),
    ),
    "host_gpu_only.cu": ("run",),
}

each_format = pytest.mark.parametrize("dtype", FORMATS, ids=FORMATS.values())


@cache
def functions(source, backend):
    return load(BuildRequest(SOURCES / source, FUNCTIONS[source], backend))


class Backend:
    def __init__(self, name):
        self.name = name
        self.device = "cuda" if name == "cuda" else "cpu"

    def call(self, name, *arguments, **shape):
        """Calls a function on copies of the tensors, and copies them back."""
        source = next(source for source, names in FUNCTIONS.items() if name in names)
        placed = [item.to(self.device) if torch.is_tensor(item) else item for item in arguments]
        result = functions(source, self.name)[name](*placed, **shape)
        for original, copy in zip(arguments, placed, strict=True):
            if original is not copy:
                original.copy_(copy)
        return result

    def each_element(self, name, inputs, like, count=None):
        count = count or len(inputs[0])
        out = torch.zeros_like(like)
        self.call(name, *inputs, out, count, grid=-(-count // 128), block=128)
        return out

    def one_block(self, name, values, rows, block=THREADS):
        out = torch.full((rows, THREADS), -1)
        self.call(name, torch.tensor(values, dtype=torch.int32), out, grid=1, block=block)
        return out.tolist()


# The traced build converts halves without F16C.
@pytest.fixture(params=["host", "traced", "cuda"])
def backend(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return Backend(request.param)


def every_value(dtype):
    return torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)


def finite_ladder(dtype):
    """The non-negative finite values, in order, as float64."""
    values = every_value(dtype)[2**15 :].double()
    return values[values.isfinite()]


def near_every_tie(dtype):
    ladder = finite_ladder(dtype)
    ladder = torch.cat([ladder, 2 * ladder[-1:] - ladder[-2:-1]])
    ties = ((ladder[:-1] + ladder[1:]) / 2).float()
    around = [ties.nextafter(torch.tensor(end)) for end in (0.0, math.inf)]
    values = torch.cat([ties, *around, torch.tensor([1e-45, 3.4e38])])
    return torch.cat([values, -values, every_value(dtype).float()])


def assert_same(actual, expected):
    """Equal to the bit, but for which NaN."""
    assert torch.equal(actual.isnan(), expected.isnan())
    numbers = ~expected.isnan()
    assert torch.equal(actual[numbers], expected[numbers])
    assert torch.equal(actual[numbers].signbit(), expected[numbers].signbit())


@each_format
def test_every_bit_pattern_widens_as_in_torch(backend, dtype):
    values = every_value(dtype)
    name = f"convert<{FORMATS[dtype]}, float>"
    assert_same(backend.each_element(name, [values], values.float()), values.float())


@each_format
def test_floats_at_and_beside_every_tie_narrow_as_in_torch(backend, dtype):
    values = near_every_tie(dtype)
    name = f"convert<float, {FORMATS[dtype]}>"
    assert_same(backend.each_element(name, [values], values.to(dtype)), values.to(dtype))


@each_format
@pytest.mark.parametrize("wide", [torch.float64, torch.int64], ids=["double", "int64"])
def test_wide_values_round_once(backend, dtype, wide):
    # Going through a float would land these on the tie, and round half of them the wrong way.
    ladder = finite_ladder(dtype)
    if wide == torch.int64:
        ladder = ladder[(ladder >= 2**13) & (ladder < 2**62)]
    ties = ((ladder[:-1] + ladder[1:]) / 2).to(wide)
    nudge = 1 if wide == torch.int64 else ties * 2.0**-40
    values = torch.cat([ties - nudge, ties + nudge, -ties - nudge])
    expected = torch.cat([ladder[:-1], ladder[1:], -ladder[1:]]).to(dtype)
    name = f"convert<{WIDE[wide]}, {FORMATS[dtype]}>"
    assert_same(backend.each_element(name, [values], expected), expected)


def test_directed_rounding_to_half(backend):
    ladder = finite_ladder(torch.float16)
    low, high = ladder[:-1], ladder[1:]
    between = torch.cat([0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high, low])
    down, up = torch.cat([low, low, low]), torch.cat([high, high, low])
    expected = torch.stack([torch.cat(row) for row in ((down, -up), (up, -down), (down, -down))])
    values = torch.cat([between, -between]).float()
    assert_same(backend.each_element("direct_half", [values], expected.half()), expected.half())


@pytest.mark.parametrize("dtype", FP8_FORMATS, ids=FP8_FORMATS.values())
def test_every_half_saturates_to_fp8_as_in_torch(backend, dtype):
    values, most = every_value(torch.float16), torch.finfo(dtype).max
    expected = values.float().clamp(-most, most).to(dtype).float()
    name = f"round_trip<{FP8_FORMATS[dtype]}>"
    assert_same(backend.each_element(name, [values], expected), expected)


@each_format
def test_pair_arithmetic(backend, dtype):
    a = every_value(dtype)
    b = a[torch.randperm(len(a), generator=torch.Generator().manual_seed(0))]
    x, y = (v.float().where(v == v, math.nan) for v in (a, b))  # fmax mistreats a signalling NaN
    rows = [x + y, x - y, x * y, x * y, x.fmax(y), x.minimum(y), x.abs(), x.floor()]
    rows += [x < y, (x < y) | (x > y), ~(x < y), x.view(-1, 2).flip(1).flatten()]
    expected = torch.stack([row.to(dtype) for row in rows])
    name = f"pair_arithmetic<{FORMATS[dtype]}2>"
    assert_same(backend.each_element(name, [a, b], expected, len(a) // 2), expected)


def test_device_math(backend):
    x = torch.cat([torch.linspace(0, 1, 500), torch.tensor([1e-30, 1e-9])]).double()
    special = torch.special
    rows = [x.rsqrt(), x.erfinv(), -x.erfinv(), special.erfcx(x * 200), special.ndtr(x)]
    rows += [special.ndtri(x), (x * 5 * math.pi).sin(), (x * 5 * math.pi).cos()]
    expected = torch.stack([*rows, x.exp(), x.log(), (x * 3 - 1).clamp(0, 1)])
    actual = backend.each_element("device_math", [x], expected)
    torch.testing.assert_close(actual[:8], expected[:8], rtol=1e-12, atol=1e-14)
    torch.testing.assert_close(actual[8:], expected[8:], rtol=1e-5, atol=1e-6)


def test_named_roundings_and_saturation(backend):
    x = torch.tensor([0.5, 1.5, 2.5, -0.5, -2.7, 7, 6, 2.0**31, -3e9, 5e9])
    wide = x.double()
    rows = [row.clamp(-(2**31), 2**31 - 1) for row in (wide.round(), wide.floor(), wide.ceil())]
    rows.append(wide.trunc().clamp(0, 2**32 - 1))
    third = x / 3
    for wrong_side, end in ((third > wide / 3, -math.inf), (third < wide / 3, math.inf)):
        rows.append(third.nextafter(torch.tensor(end)).where(wrong_side, third).double())
    expected = torch.stack(rows)
    assert backend.each_element("rounding", [x], expected).tolist() == expected.tolist()


def signed(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def integer_intrinsics(i, left, right):
    a, b = left % 2**32, right % 2**32
    octets = (b << 32 | a).to_bytes(8, "little")
    gaps = [signed(octets[at], 8) - signed(octets[at + 4], 8) for at in range(4)]
    return [
        a.bit_count(),
        (a & -a).bit_length(),
        32 - a.bit_length(),
        int(f"{a:032b}"[::-1], 2),
        a * b >> 32,
        signed(a, 32) * signed(b, 32) >> 32,
        signed((left % 2**64) * (right % 2**64) >> 64, 64),
        signed(signed(a, 24) * signed(b, 24), 32),
        min(a, b),
        max(signed(a, 32), signed(b, 32)),
        ((b << 32 | a) << i % 32 >> 32) % 2**32,
        int.from_bytes(bytes(octets[at] for at in (0, 5, 2, 7)), "little"),
        5 + sum(signed(octets[at], 8) * signed(octets[at + 4], 8) for at in range(4)),
        sum(min(max(gap, -128), 127) % 256 << 8 * at for at, gap in enumerate(gaps)),
        sum(0xFFFF << bit for bit in (0, 16) if (a >> bit) % 2**16 < (b >> bit) % 2**16),
    ]


def test_integer_intrinsics(backend):
    chance = random.Random(0)
    values = [0, 1, -1, 2**31, 2**31 - 1, *(signed(chance.getrandbits(64), 64) for _ in range(9))]
    pairs = [(left, right) for left in values for right in values]
    expected = torch.tensor([integer_intrinsics(i, *pair) for i, pair in enumerate(pairs)])
    expected = expected.T.contiguous()
    inputs = list(torch.tensor(pairs).T.contiguous())
    actual = backend.each_element("integer_intrinsics", inputs, expected)
    assert actual.tolist() == expected.tolist()


VALUES = random.Random(0).choices(range(1000), k=THREADS)


def part(thread, width):
    """The values of the `width` threads that `thread` is among."""
    return VALUES[thread // width * width :][:width]


def bits(votes):
    return sum(bool(vote) << lane for lane, vote in enumerate(votes))


def check_block(backend, name, of_thread, **shape):
    expected = [list(row) for row in zip(*map(of_thread, range(THREADS), VALUES), strict=True)]
    assert backend.one_block(name, VALUES, len(expected), **shape) == expected


def test_shuffles_and_votes(backend):
    def of_thread(t, x):
        return [
            part(t, 8)[3],
            VALUES[t - 3] if t % 16 >= 3 else x,
            VALUES[t + 5] if t % 32 < 27 else x,
            VALUES[t ^ 6] << 33,
            bits(value % 2 for value in part(t, 32)),
            t // 32 == 1,
            t // 32 != 1,
            bits(value % 3 == x % 3 for value in part(t, 32)),
            sum(value % 2 for value in VALUES),
            0,
            1,
        ]

    check_block(backend, "warps", of_thread)


def test_lanes_in_a_branch_form_their_own_group(backend):
    def odd_sum(t):
        return VALUES[t] % 2 * sum(value for value in part(t, 32) if value % 2)

    check_block(backend, "branches", lambda t, _: [odd_sum(t), odd_sum(t ^ 1)])


def test_cooperative_groups_in_a_block_of_three_dimensions(backend):
    def of_thread(t, x):
        return [
            VALUES[-1 - t],
            t // 32 * 10 + THREADS // 32,
            t % 32 // 8 * 10 + t % 8,
            sum(part(t, 32)),
            max(part(t, 8)),
            sum(part(t, 8)[: t % 8 + 1]),
            sum(part(t, 32)[: t % 32]),
            part(t, 8)[2],
            VALUES[t + 3] if t % 8 < 5 else x,
            bits(value % 2 for value in part(t, 8)),
            t * 1000 + THREADS,
            t % 4 * 10 + 4,
            t // 4 % 8 * 100 + 3,
            max(x, 500),
        ]

    check_block(backend, "groups", of_thread, block=(4, 8, 3))


def test_cub_collectives(backend):
    def of_thread(t, x):
        return [
            sum(VALUES[:50]) if t == 0 else 0,
            sum(part(t, 16)[:9]) if t % 16 == 0 else 0,
            sum(VALUES[: t + 1]),
            sum(VALUES),
            max([7, *VALUES[:t]]),
            part(t, 32)[0] * 1000 + x,
        ]

    check_block(backend, "collectives", of_thread)


def test_cub_scans_tile_after_tile_and_stops_at_the_end(backend):
    values = torch.tensor(VALUES * 8, dtype=torch.int32)
    count = len(values) - 7
    out = torch.full_like(values, -1)
    backend.call("tiled_scan", values, out, count, grid=1, block=THREADS)
    assert out.tolist() == (values.cumsum(0) - values).tolist()[:count] + [-1] * 7


def test_atomics_lose_no_update(backend):
    blocks, count = 1001, 1001 * 64
    integers, real = torch.zeros(5, dtype=torch.int32), torch.zeros(1)
    halves = torch.zeros(2, dtype=torch.float16)
    backend.call("atomics", integers, real, halves, grid=blocks, block=64)
    assert integers.tolist() == [3 * count, count - 1, 1 - count, count % 1000, count]
    assert real.item() == count / 2
    assert halves.tolist() == [2 * blocks, blocks]


def test_runtime_calls_and_each_way_to_launch(backend):
    out = torch.zeros(4, 3, 2, 5, dtype=torch.int32)
    assert backend.call("use_runtime", out) == 0
    z, y, x, thread = torch.meshgrid(*map(torch.arange, out.shape), indexing="ij")
    assert out.tolist() == (3 * (x + 10 * y + 100 * z + 1000 * thread)).tolist()


@pytest.mark.parametrize("rows", [3, 5000])
def test_rows_are_copied_and_filled_a_pitch_apart(backend, rows):
    source = (torch.arange(rows * 11) % 251).to(torch.uint8).view(rows, 11)
    out = torch.zeros(rows, 9, dtype=torch.uint8)
    assert backend.call("copy_rows", source, out, rows, 11, 9) == 0
    assert out.tolist() == [[*row[:7], 0, 7] for row in source.tolist()]


def test_a_pitch_past_int_max_is_refused(backend):
    source, out = torch.ones(9, dtype=torch.uint8), torch.zeros(2, 9, dtype=torch.uint8)
    assert backend.call("copy_rows", source, out, 2, 2**31, 9) != 0
    assert not out[:, :7].any()


def test_a_failed_call_leaves_its_error_once(backend):
    assert backend.call("refuses_to_overrun_a_symbol")


@pytest.mark.parametrize("name", ["host", "traced"])
def test_gpu_only_code_does_not_block_its_neighbours(name):
    out = torch.zeros(1)
    Backend(name).call("run", out, 0)
    assert out.item() == 1


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", ["host", "traced"])
@pytest.mark.parametrize(
    ("which", "call", "feature"),
    [
        (1, "tex1Dfetch<", "inline PTX (tex.1d.v4.f32.s32)"),
        (2, "%smid", "inline PTX (%smid)"),
        (3, ".sync()", "a grid-wide sync"),
        (4, "cublasSscal(", "cublasSscal"),
        (5, "cudaGraphLaunch(", "cudaGraphLaunch"),
    ],
)
def test_gpu_only_code_traps_with_its_line(name, which, call, feature, tmp_path):
    source = SOURCES / "host_gpu_only.cu"
    line = source.read_text().partition(call)[0].count("\n") + 1
    run, out = functions(source.name, name)["run"], torch.zeros(1)
    log = tmp_path / "stderr"
    child = os.fork()
    if child == 0:
        try:
            faulthandler.disable()
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), 2)
            run(out, which)
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] != 0
    assert f"{source.name}:{line}: needs a GPU: {feature}" in log.read_text()
