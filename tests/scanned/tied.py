"""Correct launchers whose sizes are tied in less usual ways, each with its test."""

import torch
import triton
import triton.language as tl


@triton.jit
def shift_kernel(x, steps, y):
    token = tl.program_id(0).to(tl.int64)
    at = token * 128 + tl.arange(0, 128)
    tl.store(y + at, tl.load(x + at) + tl.load(steps + token))


def shift(x, steps):
    y = torch.empty_like(x)
    shift_kernel[(len(steps),)](x, steps, y)
    return y


@triton.jit
def project_kernel(x, weight, y):
    token, word, at = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.arange(0, 16)
    score = tl.sum(tl.load(x + token * 16 + at) * tl.load(weight + word * 16 + at))
    tl.store(y + token * tl.num_programs(1) + word, score)


def project(x, weight):
    y = x.new_empty(len(x), len(weight))
    project_kernel[tuple(y.shape)](x, weight, y)
    return y


@triton.jit
def crop_kernel(pictures, boxes, y, count):
    box = tl.program_id(0).to(tl.int64)
    picture = tl.load(boxes + 3 * box).to(tl.int64)
    pixel = tl.load(pictures + picture * 32 + 31, (picture >= 0) & (picture < count), other=0)
    tl.store(y + box, pixel * tl.load(boxes + 3 * box + 2))


def crop(pictures, boxes):
    y = pictures.new_empty(len(boxes))
    crop_kernel[(len(boxes),)](pictures, boxes, y, len(pictures))
    return y


@triton.jit
def negate_kernel(x, y):
    at = tl.program_id(0).to(tl.int64)
    tl.store(y + at, -tl.load(x + at))


def negate(x):
    y = torch.empty_like(x)
    negate_kernel[(len(x),)](x, y)
    return y


@triton.jit
def clear_kernel(x):
    tl.store(x + tl.program_id(0).to(tl.int64), 0)


def few_planes(x):
    assert x.shape[1] in (2, 3)
    clear_kernel[(x.numel(),)](x)


@triton.jit
def chunk_kernel(x, scales, y, length, chunk: tl.constexpr):
    number = tl.program_id(0).to(tl.int64)
    at = number * chunk + tl.arange(0, chunk)
    tl.store(y + at, tl.load(x + at, at < length) * tl.load(scales + number), at < length)


def by_chunks(x, scales, chunk):
    y = torch.empty_like(x)
    chunk_kernel[(len(scales),)](x, scales, y, len(x), chunk)
    return y


def by_one_chunk_size(x, scales):
    return by_chunks(x, scales, 128)


@triton.jit
def rotate_kernel(x, turns, length, width, half: tl.constexpr):
    token, at = tl.program_id(0).to(tl.int64), tl.arange(0, half)
    turn = tl.load(turns + token % length * width + 2 * at)
    tl.store(x + token * width + 2 * at, tl.load(x + token * width + 2 * at) * turn)


def rotate(x, turns):
    batch, length, width = x.shape
    turns = torch.view_as_real(turns)
    rotate_kernel[(batch * length,)](x, turns, length, width, width // 2)


@triton.jit
def heads_kernel(q, k, q_heads, k_heads):
    token, head, at = tl.program_id(0).to(tl.int64), tl.program_id(1), tl.arange(0, 8)
    tl.store(q + (token * q_heads + head) * 8 + at, 0, head < q_heads)
    tl.store(k + (token * k_heads + head) * 8 + at, 0, head < k_heads)


def shifted(x, labels):
    assert x.shape[1] == labels.shape[1] + 1
    clear_kernel[(x.numel(),)](x)
    clear_kernel[(labels.numel(),)](labels)


def one_length(x):
    assert x.shape[1] == 50
    clear_kernel[(x.numel(),)](x)


def random(*shape):
    return torch.randn(shape, device="cuda")


def test_a_count_of_two_axes_that_are_apart():
    for batch, length in ((3, 20), (5, 28)):
        shift(random(batch, 2, length, 64), random(batch * length))


def test_the_rows_of_a_weight():
    for tokens, words in ((5, 11), (7, 13)):
        project(random(tokens, 16), random(words, 16))


def test_a_column_of_floats_that_is_an_index():
    for count, boxes in ((2, 5), (4, 7)):
        numbers = torch.arange(boxes, device="cuda") % count
        crop(random(count, 32), torch.column_stack([numbers, random(boxes, 2)]))


def test_a_kernel_for_an_operator_of_torch():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("neg", negate, "CUDA")
        torch.neg(random(50))


def test_an_axis_that_cannot_grow():
    for planes in (2, 3):
        few_planes(random(7, planes, 40))


def test_a_count_of_chunks_whose_size_varies():
    for length, chunk in ((700, 64), (900, 128)):
        by_chunks(random(length), random(triton.cdiv(length, chunk)), chunk)


def test_a_count_of_chunks_at_one_long_length():
    by_one_chunk_size(random(28_000), random(219))


def test_a_complex_table_of_half_the_width():
    for batch, length, width in ((3, 20, 32), (5, 28, 64)):
        turns = torch.view_as_complex(random(length, width // 2, 2))
        rotate(random(batch, length, width), turns)


def test_a_grid_that_no_tie_explains():
    for tokens, q_heads, k_heads in ((50, 11, 11), (60, 3, 5), (70, 7, 6)):
        q, k = random(tokens, q_heads, 8), random(tokens, k_heads, 8)
        heads_kernel[(tokens, max(q_heads, k_heads))](q, k, q_heads, k_heads)


def test_one_more_than_a_length_that_never_varies():
    shifted(random(3, 21, 8), random(3, 20))


def test_a_length_that_neither_varies_nor_can_grow():
    one_length(random(3, 50, 8))
