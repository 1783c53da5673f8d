"""How `index64 check` reads a call and chooses sizes. Nothing here is built."""

import itertools
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from index64.backends.cuda.source.wrapper import PREFIX
from index64.describe.call_syntax import parse_call
from index64.describe.request import Request
from index64.describe.sizes import Sizer
from index64.model.errors import Index64Error, Refused
from index64.model.tensors import InOut, Input, Output

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
SCALE = "scale(float32[rows, cols], out(float32[rows, cols]), rows, cols, 0.5)"
EMBED = "embed(float16[rows, dim], index(int32[n], rows), out(float16[n, dim]), n, dim)"
INT_MAX = 2**31 - 1


def sizes(call, *where, up_to=2**38):
    return Sizer(parse_call(call, where), up_to).sizes()


def values(call, *where, **options):
    return [tuple(size.params.values()) for size in sizes(call, *where, **options)]


def operator_of(tmp_path, text, call, **options):
    (tmp_path / "k.cu").write_text(text)
    return Request("k.cu", call, folder=str(tmp_path), **options).operators()[0]


def test_every_kind_of_tensor_is_described():
    call = parse_call(
        "f(float16[n, 2 * n], out(int8[()]), inout(bool[n]), index(int64[3], n + 1),"
        " [strided(float32[n, 2], [100, 1])])"
    )
    plain, out, inout, index, view = (tensor.spec({"n": 5}) for tensor in call.tensors)
    assert plain == Input(torch.float16, (5, 10))
    assert out == Output(torch.int8, ())
    assert inout == InOut(torch.bool, (5,))
    assert index.values(torch.arange(3)).max() == 5
    assert view.span == 402


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("", "not Python syntax"),
        ("f(float32[n]", "not Python syntax"),
        ("f", "not a call"),
        ("f(float[n])", "no dtype is called float"),
        ("f(float32[1:n])", "not a number"),
        ("f(out(n))", r"form out\(float32"),
        ("f(index(int32[n]))", r"form index\(int32"),
        ("f(strided(float32[n, n], [1]))", "form strided"),
        ("f(float32[cdiv(n)])", "takes 2 arguments"),
        ("f(float32[dtype])", "cannot be the name"),
        ("f(float32[n / 3])", "not a whole number"),
        ("f(float32[n], n // 0)", "divides by zero"),
        ("f(float32[9**9**9])", "out of range"),
        ("f(float32[1 << 2**62])", "out of range"),
        ("f(float32[-1])", "from 0 up"),
        ("f(float32[2**33])", "give its large dimensions names"),
        ("f(" + "-" * 100 + "1)", "nested too deeply"),
        ("f(__import__('os').getcwd())", "not the name"),
        ("f()(float32[n])", "not the name"),
    ],
)
def test_a_wrong_call_names_its_cause(call, cause):
    with pytest.raises(Index64Error, match=cause):
        sizes(call)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        (["rows"], "NAME=VALUE"),
        (["rows="], "not Python syntax"),
        (["row=3"], "no such size; its sizes are rows, cols"),
        (["rows=3", "rows=4"], "twice"),
        (["rows=cols", "cols=rows"], "by itself"),
        (["rows=1.5"], "not a whole number"),
        (["rows=2**40", "cols=4096"], "more than --up-to"),
    ],
)
def test_a_wrong_where_names_its_cause(where, cause):
    with pytest.raises(Index64Error, match=cause):
        sizes(SCALE, *where)


WORDS = st.sampled_from(
    [
        *"()[],+-*/%.'\\\0\n",
        "**",
        "<<",
        "n",
        "m",
        "0",
        "7",
        "1e400",
        "2**31",
        "float32",
        "out",
        "None",
    ]
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(WORDS, max_size=4), st.lists(WORDS, max_size=4))
def test_no_call_ends_in_a_traceback(shape, rest):
    try:
        chosen = sizes(f"f(int8[n, {''.join(shape)}], {''.join(rest)})")
    except Index64Error:
        return
    assert chosen[0].name == "small"


def test_sizes_of_every_kind_follow_the_small_one():
    small, *large = sizes(SCALE)
    assert (small.name, small.tier) == ("small", "small")
    chosen = [tuple(size.params.values()) for size in large]
    assert len(set(chosen)) == len(chosen)
    wanted = [(524289, 4096), (1, 2**32 + 4099), (INT_MAX, 1), (1, INT_MAX), (65537, 3), (2**32, 1)]
    assert {*wanted, (46341, 46341), (1, 2**24 + 2)} <= set(chosen)
    assert all(size.resize(size.extent) == size.params for size in large)


def test_sizes_stay_under_the_limit():
    largest = max(8 * rows * cols for rows, cols in values(SCALE, up_to=2**35))
    assert 2**34 < largest <= 2**35


def test_a_pinned_row_still_starts_past_each_boundary():
    chosen = values(SCALE, "cols=768")
    assert {cols for _, cols in chosen} == {768}
    for boundary in (2**31, 2**32):
        assert any(boundary <= (rows - 1) * 768 < boundary + 2**13 for rows, _ in chosen)
        assert any(boundary - 768 <= rows * 768 < boundary for rows, _ in chosen)


def test_a_name_can_be_tied_to_another():
    call = parse_call(SCALE, ["cols=8*k"])
    chosen = [call.resolve(size.params) for size in Sizer(call, 2**38).sizes()]
    assert all(size["cols"] == 8 * size["k"] for size in chosen)
    assert {"rows": 524289, "k": 512, "cols": 4096} in chosen


def test_pinning_every_name_gives_that_size_and_a_small_one():
    small, pinned = sizes(SCALE, "rows=2**19+1", "cols=4096")
    assert small.params == {"rows": 257, "cols": 4096}
    assert pinned.params == {"rows": 524289, "cols": 4096}
    assert pinned.resize(7) == {"rows": 7, "cols": 4096}


def test_indices_reach_a_large_table_and_never_pass_their_dtype():
    chosen = values(EMBED)
    assert (1048577, 4096, 1) in chosen
    assert max(rows for rows, _, _ in chosen) == INT_MAX + 1


def test_a_stride_gives_few_elements_a_wide_span():
    call = parse_call("f(strided(int8[4, 3], [step, 1]), step)")
    spans = [call.tensors[0].spec(size.params).span for size in Sizer(call, 2**38).sizes()]
    assert any(2**32 < span < 2**32 + 2**13 for span in spans)


def test_no_tensor_is_empty():
    assert min(h for h, _ in values("f(float32[h, w], out(float32[h - 2, w]))")) == 3


TEMPLATE = "namespace ns { template <typename T, class I, int N = 4> void f(const T* x, I* ids); }"


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("f(bfloat16[n], int32[n])", "ns::f<__nv_bfloat16, int32_t>"),
        ("ns.f[float](float32[n], int64[n])", "ns::f<float, int64_t>"),
        ("ns::f<half, int, 8>(float16[n], int32[n])", "ns::f<half, int, 8>"),
        ("f[float16, 'unsigned int'](float16[n], int32[n])", "ns::f<__half, unsigned int>"),
    ],
)
def test_template_arguments_are_given_or_deduced(tmp_path, call, name):
    function = operator_of(tmp_path, TEMPLATE.replace(";", " {}"), call).kernel.function
    assert function.replace(PREFIX, "") == name


@pytest.mark.parametrize(
    ("text", "call", "message"),
    [
        ("void g(int* p) {}", "f(int32[n])", r"no function called f.*void g\(int\* p\)"),
        ("void f(int* p) {}", "f(int32[n)", r"not Python syntax.*void f\(int\* p\)"),
        ("void f(int n) {}", "f(n)", "nothing to check"),
        ("__global__ void f(int* p) {}", "f(int32[n])", "give --grid and --block"),
        ("__device__ void f(int* p) {}", "f(int32[n])", "is __device__"),
        ("template <int N> void f(int* p) {}", "f(int32[n])", r"`int N`: write f\[N\]"),
    ],
)
def test_a_call_that_does_not_suit_the_file_shows_the_signature(tmp_path, text, call, message):
    with pytest.raises(Index64Error, match=f"(?s){message}"):
        operator_of(tmp_path, text, call)


@pytest.mark.parametrize(
    ("result", "launches", "refused"),
    [(0, 1, False), (0, 0, False), (1, 0, True), (-1, 1, True), (64, 1, False), (False, 0, True)],
)
def test_an_error_status_is_a_refusal(tmp_path, result, launches, refused):
    def kernel(*arguments):
        received.append(arguments)
        return result

    received, kernel.launches = [], [None] * launches
    text = "int f(int* p, const double* pair, float* unused) {}"
    operator = operator_of(tmp_path, text, "f(int32[n], [n + 1, 0.5], NULL)")
    try:
        operator.launch(kernel, SimpleNamespace(p="p"), SimpleNamespace(n=2))
    except Refused:
        assert refused
    else:
        assert not refused
    assert received == [("p", [3, 0.5], None)]


def test_a_rerun_names_the_same_size():
    request = Request(str(EXAMPLES / "scale.cu"), SCALE, ["cols=8*k"])
    for size in request.operators()[0].sizes[1:]:
        words = request.rerun("scale", "any", size.params)
        where = [value for option, value in itertools.pairwise(words) if option == "--where"]
        assert replace(request, where=where).operators()[0].sizes[-1].params == size.params


def test_a_size_over_the_limit_leaves_its_turn_to_the_largest_under_it():
    largest = max(values("f(float32[n], out(float32[n]), n)", up_to=40 * 2**30))
    assert 2**32 < largest[0] <= 5 * 2**30


ALONG_Y = """
__global__ void rows_kernel(float* out, int stride) { out[blockIdx.y * stride] = 1; }
void rows(float* out, int n, int stride) { rows_kernel<<<dim3(1, n), 1>>>(out, stride); }
"""


@pytest.mark.parametrize(
    ("pin", "stride", "status", "words"),
    [
        (65535, 1, 2, "the most was 2^15.9"),
        (70000, 1, 1, "65,535"),
        (70000, 2, 2, "the call makes no sense: it fails at a small size (n=70000)"),
    ],
)
def test_a_fault_at_a_modest_pin_is_told_from_a_wrong_call(project, pin, stride, status, words):
    project.write("k.cu", ALONG_Y)
    call = f"--call=rows(out(float32[n]), n, {stride})"
    done = project.run("index64", "check", "k.cu", call, f"--where=n={pin}", "--device=host")
    assert (done.status, words in done.output) == (status, True), done.output
