"""Each reference kernel against its golden on small random shapes, in both index widths."""

import math

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from index64 import Input, Output, Params, Refused, Tensors
from index64.backends import target_for
from index64.memory import patterns
from index64.suites import contiguous, max_pool3d, ragged, selection, test_reference
from index64.suites import upsample_nearest3d as upsample

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
OPERATORS = {
    operator.name: operator for operator in test_reference.OPERATORS if "plain" not in operator.name
}
RESIZES = [name for name in OPERATORS if name.startswith("upsample")]


def kernel_of(name, dtype):
    return target_for(OPERATORS[name], DEVICE).load(dtype)


def make_tensors(operator, p):
    """Outputs start one element into their storage, so that no store may assume alignment."""
    inputs, tensors = {}, {}
    for seed, (name, spec) in enumerate(operator.tensors(p).items()):
        storage = torch.empty(spec.span + 1, dtype=spec.dtype)
        if isinstance(spec, Input):
            patterns.tile(storage, patterns.one_period(spec, seed))
            inputs[name] = patterns.shaped(storage, spec)
            tensors[name] = patterns.shaped(storage.to(DEVICE, copy=True), spec)
        else:
            patterns.as_bits(storage).fill_(patterns.poison(spec.dtype))
            skew = int(isinstance(spec, Output) and spec.numel % 2)
            tensors[name] = storage.to(DEVICE)[skew : skew + spec.numel].view(spec.shape)
    return Tensors(**inputs), Tensors(**tensors)


def goldens_of(operator, inputs, p):
    goldens = operator.golden if isinstance(operator.golden, dict) else {"out": operator.golden}
    specs = operator.tensors(p)
    return {
        name: golden(inputs, p, tuple(slice(0, size) for size in specs[name].shape))
        for name, golden in goldens.items()
        if specs[name].numel
    }


def check(name, data, params):
    """Returns the inputs, what the goldens gave, and the kernel with its launches."""
    operator = OPERATORS[name]
    dtype = data.draw(st.sampled_from(operator.dtypes)) if data else operator.dtypes[0]
    kernel = kernel_of(name, dtype)
    for bits in (0, 32, 64):
        p = Params(**{**params, "dtype": dtype, "index_bits": bits})
        inputs, tensors = make_tensors(operator, p)
        assert operator.launch(kernel, tensors, p) == (bits or 32)
        expected = goldens_of(operator, inputs, p)
        for output, values in expected.items():
            assert torch.equal(getattr(tensors, output).cpu(), values), (output, bits)
    return inputs, expected, kernel


@pytest.mark.parametrize("name", ["replication_pad1d", "replication_pad1d_backward"])
@quick
@given(
    data=st.data(),
    shape=st.tuples(st.integers(0, 3), st.integers(1, 4), st.integers(1, 90)),
    sides=st.tuples(st.integers(-95, 40), st.integers(-40, 95)),
)
def test_pad(name, data, shape, sides):
    assume(shape[2] + sum(sides) > 0)
    check(name, data, {"shape": shape, "sides": sides})


volumes = st.tuples(st.integers(1, 6), st.integers(1, 14), st.integers(1, 62))


@pytest.mark.parametrize("name", RESIZES)
@quick
@given(data=st.data(), planes=st.integers(0, 3), size=volumes, resized=volumes)
def test_resize_by_size(name, data, planes, size, resized):
    check(name, data, upsample.by_size((planes, 2, *size), resized))


@pytest.mark.parametrize("name", RESIZES)
@quick
@given(data=st.data(), size=volumes, factors=st.tuples(*[st.floats(0.3, 3.1)] * 3))
def test_resize_by_factor(name, data, size, factors):
    params = upsample.by_factor((1, 2, *size), factors)
    assume(min(params["resized"]) > 0)
    check(name, data, params)


@pytest.mark.parametrize("name", RESIZES)
@pytest.mark.parametrize(("size", "resized"), [(2**24 + 2, 1001), (99_991, 2**24 + 7)])
def test_resize_of_a_long_axis_at_an_uneven_ratio(name, size, resized):
    check(name, None, upsample.by_size((1, 1, 1, 1, size), (1, 1, resized)))


@pytest.mark.parametrize("name", RESIZES)
@pytest.mark.parametrize("planes", [101, 401])
def test_resize_whose_strips_cross_slices_and_planes(name, planes):
    """Strips are 2 rows high in the smaller tensor, and 8 in the larger."""
    check(name, None, upsample.by_size((37, planes, 3, 5, 21), (4, 3, 29)))


@pytest.mark.parametrize("name", RESIZES)
@quick
@given(data=st.data(), width=st.integers(1, 26), factor=st.sampled_from([2, 3, 2.1, 2.9]))
def test_resize_at_and_near_a_whole_ratio(name, data, width, factor):
    """The gradient reads packs where four columns have equal readers and start aligned."""
    check(name, data, upsample.by_factor((1, 2, 2, 3, 2 * width), (2, 1.5, factor)))


def triples(low, high):
    return st.tuples(*[st.integers(low, high)] * 3)


@quick
@given(
    data=st.data(),
    size=triples(5, 12),
    window=st.tuples(triples(2, 3), triples(1, 4), triples(0, 1), triples(1, 2)),
    ceil_mode=st.booleans(),
    planes=st.integers(0, 2),
)
def test_max_pool(data, size, window, ceil_mode, planes):
    check("max_pool3d", data, max_pool3d.layout((planes, 2, *size), *window, ceil_mode))


@pytest.mark.parametrize("kernel", [(1, 1, 1), (2, 4, 4), (3, 1, 11), (1, 1, 33), (4, 4, 4)])
def test_max_pool_on_both_sides_of_the_longest_list_of_taps(kernel):
    check("max_pool3d", None, max_pool3d.layout((1, 2, 6, 7, 40), kernel, (1, 2, 3)))


@pytest.mark.parametrize("padding", [0, 1])
def test_max_pool_treats_nan_and_infinity_as_torch_does(padding):
    nan, low = math.nan, -math.inf
    x = torch.tensor([1, nan, nan, low, low, low, 2, 2, 1, 1, low, low]).view(1, 1, 1, 1, 12)
    # Padding cuts every window, and those take another path.
    window = (1, 1 + 2 * padding, 3), (1, 1, 3), (0, padding, 0), (1, 1, 1)
    out, indices = torch.empty(4, device=DEVICE), torch.empty(4, dtype=torch.int64, device=DEVICE)
    kernel_of("max_pool3d", x.dtype)(x.to(DEVICE), out, indices, x.shape, *window, False, 0)
    values, where = torch.ops.aten.max_pool3d_with_indices(x, *window)
    torch.testing.assert_close(out.cpu(), values.flatten(), equal_nan=True)
    assert indices.tolist() == where.flatten().tolist()


@quick
@given(data=st.data(), dims=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 70)), max_size=9))
def test_contiguous(data, dims):
    shape, strides = [size for size, _ in dims], [stride for _, stride in dims]
    check("contiguous", data, contiguous.view(shape, strides, offset=len(dims)))


BY_VOLUMES, FLAT = (512, 1, 1), (256, 1, 1)


@pytest.mark.parametrize(
    ("shape", "grid", "block"),
    [
        ((96,), (1, 1, 1), (96, 1, 1)),
        ((95,), (1, 1, 1), BY_VOLUMES),
        ((1024,), (1, 1, 1), (1024, 1, 1)),
        ((1025,), (1, 1, 1), BY_VOLUMES),
        ((1024, 1), (1, 1, 1), (1, 1024, 1)),
        ((1025, 1), (1, 1, 1), BY_VOLUMES),
        ((64, 1, 2), (1, 1, 1), (2, 1, 64)),
        ((65, 1, 2), (1, 1, 1), BY_VOLUMES),
        ((2, 3, 4, 1, 1, 96), (4, 3, 2), (96, 1, 1)),
        ((1, 2, 3, 4, 1, 1, 96), (1, 24, 1), BY_VOLUMES),
        ((65535, 1, 1, 1, 96), (1, 65535, 1), (96, 1, 1)),
        ((65536, 1, 1, 1, 96), (6144, 1, 1), FLAT),
        ((65535, 1, 1, 1, 1, 96), (1, 1, 65535), (96, 1, 1)),
        ((65536, 1, 1, 1, 1, 96), (6144, 1, 1), FLAT),
        ((65535, 1, 1, 4), (1, 65535, 1), BY_VOLUMES),
        ((65536, 1, 1, 4), (256, 1, 1), FLAT),
        ((65535, 1, 1, 1, 1, 1, 4), (1, 1, 65535), BY_VOLUMES),
        ((65536, 1, 1, 1, 1, 1, 4), (256, 1, 1), FLAT),
    ],
)
def test_contiguous_takes_the_first_launch_shape_that_is_valid(shape, grid, block):
    _, _, kernel = check("contiguous", None, contiguous.gapped(*shape))
    assert kernel.launches == [(grid, block)]


def plain_selection(name, t):
    items = t.x.tolist()
    if name == "select_if":
        return [item for item in items if item < selection.THRESHOLD]
    if name == "select_flagged":
        return [item for item, flag in zip(items, t.flags.tolist(), strict=True) if flag]
    return torch.unique_consecutive(t.x.float()).tolist()


@pytest.mark.parametrize("name", selection.SELECTIONS)
@quick
@given(data=st.data(), n=st.integers(0, 40_000), density=st.sampled_from(["few", "half", "all"]))
def test_select(name, data, n, density):
    inputs, expected, _ = check(name, data, selection.keeping(density, n))
    kept = plain_selection(name, inputs)
    assert expected["count"].tolist() == [len(kept)]
    assert expected.get("out", torch.empty(0)).tolist() == kept


@pytest.mark.parametrize("name", selection.SELECTIONS)
def test_select_goldens_hold_beyond_one_period(name):
    inputs, expected, _ = check(name, None, selection.keeping("half", 2 * selection.PERIOD + 77))
    assert expected["out"].tolist() == plain_selection(name, inputs)


ragged_sizes = st.fixed_dictionaries(
    {
        "rows": st.integers(0, 30) | st.integers(4000, 9000),
        # Rows that are mostly empty go in batches.
        "cycle": st.builds(
            lambda lengths, empty: (*lengths, *[0] * empty),
            st.lists(st.integers(0, 60), min_size=1, max_size=7),
            st.sampled_from([0, 450]),
        ),
    }
)


@quick
@given(data=st.data(), params=ragged_sizes)
def test_repeat_arange(data, params):
    inputs, expected, _ = check("repeat_arange", data, params)
    plain = [position for length in inputs.lengths.tolist() for position in range(length)]
    assert expected.get("out", torch.empty(0)).tolist() == plain


@quick
@given(data=st.data(), params=ragged_sizes)
def test_get_source_mask(data, params):
    inputs, expected, _ = check("get_source_mask", data, params)
    rows = zip(inputs.sources.tolist(), inputs.targets.tolist(), strict=True)
    plain = [flag for sources, targets in rows for flag in [True] * sources + [False] * targets]
    assert expected.get("out", torch.empty(0)).tolist() == plain


@given(n=st.integers(0, 2**35))
@quick
def test_ragged_sizes_total_exactly_what_they_are_named_for(n):
    assert ragged.total(Params(**ragged.totalling(n))) == n


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("replication_pad1d", [(1, 2, 3), (-2, -1), 0], r"\(1, 2, 3\) by \(-2, -1\).*2\^62"),
        ("replication_pad1d", [(2**40, 2**40, 3), (0, 0), 0], r"2\^63 - 1 elements"),
        ("replication_pad1d", [(2**16, 2**15, 1), (0, 0), 32], r"2147483648.*2\^31 - 1"),
        ("upsample_nearest3d", [(1, 1, 2, 2, 2), (1, 2, 4, 4, 4), [0] * 3, 0], "equal N and C"),
        ("upsample_nearest3d_backward", [(1,) * 5, (1, 1, 1, 1, 2**28), [0] * 3, 0], r"2\^28"),
        ("contiguous", [[1] * 10, [1] * 10, 0], "at most 9"),
        ("contiguous", [[3, 3], [2**62, 1], 0], r"2\^63 - 1"),
    ],
)
def test_a_launcher_refuses_with_the_shapes_and_the_limit(name, arguments, words):
    with pytest.raises(Refused, match=words):
        kernel_of(name, torch.float32)(None, None, *arguments)


@pytest.mark.parametrize(("total", "entries"), [(4096, 4096 + 1 + 1), (4095, 256 + 1 + 1)])
def test_mostly_empty_rows_need_a_sixteenth_of_the_workspace(total, entries):
    with pytest.raises(Refused, match=f"needs {entries} entries"):
        kernel_of("repeat_arange", torch.int32)(None, 4096, None, total, None, 0, 0)


def test_a_workspace_that_is_too_small_is_refused():
    with pytest.raises(Refused, match="has 8 bytes and needs 2 entries"):
        kernel_of("select_if", torch.uint8)(None, 1, None, None, 100, None, 8, 0)


@pytest.mark.parametrize("name", OPERATORS)
def test_every_operator_verifies_a_size_past_2_31_in_its_tier(name):
    operator = OPERATORS[name]
    dtype = operator.dtypes[0]
    tier = "nightly" if name.startswith("cub_") else "quick"
    sizes = [size for size in operator.sizes if size.tier == tier]
    specs = [operator.tensors(Params(**size.params, dtype=dtype)) for size in sizes]
    assert max(spec.span for each in specs for spec in each.values()) > 2**31
