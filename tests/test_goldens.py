"""The slab goldens agree with torch on small tensors, and with whole numbers on long axes."""

from unittest import mock

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from index64.suites.goldens import pad, pool, slabs, upsample

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
dtypes = st.sampled_from([torch.uint8, torch.float16, torch.bfloat16, torch.float32, torch.int64])
# Small chunks make small tensors take the paths of large ones.
chunk_sizes = st.sampled_from([7, 64, slabs.CHUNK])


def sample(shape, dtype, bound=100):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randint(bound, tuple(shape), generator=generator).to(dtype)


def draw_box(data, shape):
    if data.draw(st.booleans()):
        return slabs.whole(shape)
    starts = [data.draw(st.integers(0, max(size - 1, 0))) for size in shape]
    return tuple(
        slice(start, size - data.draw(st.integers(0, size - start)))
        for start, size in zip(starts, shape, strict=True)
    )


def draw_input(data, longest, bound=100):
    rank = data.draw(st.integers(1, 3))
    sizes = [data.draw(st.integers(1, longest[rank - 1])) for _ in range(rank)]
    shape = (data.draw(st.sampled_from([1, 2, 3, 0])), data.draw(st.integers(1, 2)), *sizes)
    return sample(shape, data.draw(dtypes), bound), sizes


def check(data, golden, expected):
    box = draw_box(data, expected.shape)
    with mock.patch.object(slabs, "CHUNK", max(data.draw(chunk_sizes), expected.numel() // 20)):
        torch.testing.assert_close(golden(box), expected[box], rtol=0, atol=0)


def check_both_ways(data, x, operator, forward, backward):
    wide = x.double().requires_grad_()
    out = operator(wide)
    check(data, forward, out.detach().to(x.dtype))
    grad = sample(out.shape, x.dtype)
    (sums,) = torch.autograd.grad(out, wide, grad.double())
    check(data, lambda box: backward(grad, box), sums.long().to(x.dtype))


@seeded
@given(st.data())
def test_replicate_matches_torch(data):
    x, sizes = draw_input(data, (40, 15, 6))
    pads = [(data.draw(st.integers(1 - n, 14)), data.draw(st.integers(1 - n, 14))) for n in sizes]
    assume(all(n + min(a, 0) + min(b, 0) > 0 for n, (a, b) in zip(sizes, pads, strict=True)))
    before = [left for left, _ in pads]
    check_both_ways(
        data,
        x,
        lambda x: F.pad(x, [side for axis in reversed(pads) for side in axis], mode="replicate"),
        lambda box: pad.replicate(x, before, box),
        lambda grad, box: pad.replicate_backward(grad, sizes, before, box),
    )


def test_replicate_with_huge_padding():
    x = torch.tensor([[3, 5, 7]], dtype=torch.uint8)
    box = (slice(0, 1), slice(2**40 - 2, 2**40 + 5))
    assert pad.replicate(x, [2**40], box).tolist() == [[3, 3, 3, 5, 7, 7, 7]]
    assert pad.replicate(x, [-(2**41)], box).tolist() == [[7] * 7]


def test_a_long_sum_is_rounded_once():
    grad = torch.ones(1, dtype=torch.bfloat16).expand(3 * 2**23 + 2)
    sums = pad.replicate_backward(grad, [3], [3 * 2**23 - 1], (slice(0, 3),))
    assert sums.tolist() == [3 * 2**23, 1, 1]


def float32_sources(size, out_size, factor, exact):
    scale = np.float32(1 / factor) if factor else np.float32(size) / np.float32(out_size)
    centres = [np.float32(d + 0.5 * exact) for d in range(out_size)]
    return torch.tensor([min(int(centre * scale), size - 1) for centre in centres])


@seeded
@given(st.data(), st.booleans())
def test_nearest_matches_the_formula(data, exact):
    x, sizes = draw_input(data, (300, 40, 9))
    scales = [data.draw(st.sampled_from([None, None, 0.3, 1.0, 1.7, 2.0])) for _ in sizes]
    out_shape = [
        max(int(n * factor), 1) if factor else data.draw(st.integers(1, 90 // len(sizes)))
        for n, factor in zip(sizes, scales, strict=True)
    ]

    def resize(x):
        for axis, spec in enumerate(zip(sizes, out_shape, scales, strict=True), 2):
            x = x.index_select(axis, float32_sources(*spec, exact))
        return x

    check_both_ways(
        data,
        x,
        resize,
        lambda box: upsample.nearest(x, out_shape, scales, exact, box),
        lambda grad, box: upsample.nearest_backward(grad, sizes, scales, exact, box),
    )


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_matches_torch_away_from_ties(mode):
    exact = mode == "nearest-exact"
    for size in range(1, 64, 3):
        x = torch.arange(size, dtype=torch.float32).view(1, 1, size)
        for out_size in range(1, 64):
            ours = upsample.nearest(x, [out_size], [None], exact, slabs.whole((1, 1, out_size)))
            differs = (ours != F.interpolate(x, out_size, mode=mode)).flatten()
            tie = (2 * torch.arange(out_size) + exact) * size % (2 * out_size) == 0
            assert not (differs & ~tie).any(), (size, out_size)


def test_nearest_keeps_float32_rounding_on_ordinary_axes():
    x = torch.arange(62, dtype=torch.float32).view(1, 1, 62)
    ours = upsample.nearest(x, [14], [None], False, slabs.whole((1, 1, 14)))
    assert torch.equal(ours, F.interpolate(x, 14))
    assert ours.flatten().tolist() != [d * 62 // 14 for d in range(14)]


class Ramp:
    """A very long axis of which only the part near `start` exists."""

    def __init__(self, size, start, length):
        self.start = start
        self.values = sample((length,), torch.int64, 2**20)
        address = self.values.data_ptr() - 8 * start
        self.__array_interface__ = {
            "shape": (size,),
            "typestr": "<i8",
            "data": (address % 2**64, False),
            "version": 3,
        }
        self.tensor = torch.from_numpy(np.asarray(self))


@seeded
@given(st.data(), st.booleans(), st.sampled_from([2**24 + 2, 2**31 + 4099, 2**40]))
def test_nearest_is_exact_on_long_axes(data, exact, size):
    ratio = data.draw(st.sampled_from([1, 2, 3, 1.5, 0.5, 0.05, 40, 0.7371, 1.0001, 0.9999]))
    out_size = int(size * ratio) + data.draw(st.integers(-3, 3))

    def source(d):
        return (2 * d + exact) * size // (2 * out_size)

    start = data.draw(st.sampled_from([0, out_size // 3 - 100, out_size - 300]))
    sources = torch.tensor([source(d) for d in range(start, start + 300)])
    low, high = int(sources[0]), int(sources[-1])
    x = Ramp(size, low, high - low + 1)
    ours = upsample.nearest(x.tensor, [out_size], [ratio], exact, (slice(start, start + 300),))
    assert torch.equal(ours, x.values[sources - low])

    grad = Ramp(out_size, start, 300)
    sums = torch.zeros_like(x.values).index_add_(0, sources - low, grad.values)
    inner = (slice(low + 1, high),)
    ours = upsample.nearest_backward(grad.tensor, [size], [ratio], exact, inner)
    assert torch.equal(ours, sums[1:-1])


@seeded
@given(st.data(), st.booleans())
def test_max_pool_matches_torch(data, ceil_mode):
    x, sizes = draw_input(data, (90, 30, 9), bound=data.draw(st.sampled_from([2, 100])))
    dilation = [data.draw(st.integers(1, min(3, n))) for n in sizes]
    kernel = [data.draw(st.integers(1, n // d)) for n, d in zip(sizes, dilation, strict=True)]
    stride = [data.draw(st.integers(1, 4)) for _ in sizes]
    padding = [data.draw(st.integers(0, k // 2)) for k in kernel]
    window = (kernel, stride, padding, dilation)
    operator = (F.max_pool1d, F.max_pool2d, F.max_pool3d)[len(sizes) - 1]
    values, indices = operator(x.double(), *window, ceil_mode=ceil_mode, return_indices=True)

    lengths = [pool.output_size(*axis, ceil_mode) for axis in zip(sizes, *window, strict=True)]
    assert lengths == list(values.shape[2:])
    check(data, lambda box: pool.max_values(x, *window, box), values.to(x.dtype))
    check(data, lambda box: pool.max_pool(x, *window, box)[0], values.to(x.dtype))
    check(data, lambda box: pool.max_pool(x, *window, box)[1], indices)


@pytest.mark.parametrize("stride", [3, 20, 33])
@pytest.mark.parametrize(("padding", "dilation"), [(0, 1), (7, 1), (5, 2)])
def test_max_pool_with_wide_windows(stride, padding, dilation):
    x = sample((2, 70, 170), torch.float32, 1000)
    window = ([20] * 2, [stride] * 2, [padding] * 2, [dilation] * 2)
    values, indices = F.max_pool2d(x, *window, ceil_mode=True, return_indices=True)
    for box in (slabs.whole(values.shape), (slice(1, 2), slice(1, 2), slice(2, 5))):
        ours = pool.max_pool(x, *window, box)
        assert torch.equal(ours[0], values[box])
        assert torch.equal(ours[1], indices[box])


def test_max_pool_indices_pass_int32():
    x = torch.tensor([1, 9, 9], dtype=torch.uint8).expand(1, 2**33, 3)
    box = (slice(0, 1), slice(2**32 - 2, 2**32), slice(0, 1))
    values, indices = pool.max_pool(x, (2, 3), (2, 3), (0, 0), (1, 1), box)
    assert values.flatten().tolist() == [9, 9]
    assert indices.flatten().tolist() == [3 * (2**33 - 4) + 1, 3 * (2**33 - 2) + 1]
