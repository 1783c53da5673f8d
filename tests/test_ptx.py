"""Inline PTX against values worked out from the manual. With a GPU, real PTX meets the same."""

import struct
from pathlib import Path

import pytest
import torch

from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build.request import BuildRequest
from index64.emulator.build.toolchain import NO_CLANG, bundled_clang, cuda_problem

WARPS = Path(__file__).parent / "cuda" / "ptx_warps.cu"
TYPES = {"h": "uint16_t", "r": "uint32_t", "l": "uint64_t", "f": "float", "d": "double"}
INF = float("inf")
IN_MEMORY = "st.global.u32 [%1], %2; {}.global.{} {}[%1], %3; ld.global.u32 %0, [%1];"
CHOOSE = "{{ .reg .pred p; {}; selp.u32 %0, 1, 0, p; }}"

# The text, the constraint of the result and of each operand, the operands, and the result.
# "p" is the address of 16 free bytes.
ROWS = [
    ("add.u32 %0, %1, %2;", "rrr", (2**32 - 1, 3), 2),
    ("add.sat.s32 %0, %1, %2;", "rrr", (2**31 - 2, 5), 2**31 - 1),
    ("sub.s64 %0, %1, %2;", "lll", (1, 2**40), 1 - 2**40),
    ("add.rz.f32 %0, %1, %2;", "fff", (1.0, 2**-23 * 0.75), 1.0),
    ("add.rp.f32 %0, %1, %2;", "fff", (1.0, 2**-30), 1 + 2**-23),
    ("add.ftz.f32 %0, %1, %2;", "fff", (2**-130, 0.0), 0.0),
    ("add.sat.f32 %0, %1, 0f3F000000;", "ff", (0.75,), 1.0),
    ("add.f16x2 %0, %1, %2;", "rrr", (0x3C00_4000, 0x3C00_3C00), 0x4000_4200),
    ("mul.lo.u32 %0, %1, %2;", "rrr", (2**16 + 1, 2**16), 2**16),
    ("mul.hi.u32 %0, %1, %2;", "rrr", (2**31, 6), 3),
    ("mul.hi.s32 %0, %1, %2;", "rrr", (-(2**31), 6), -3),
    ("mul.wide.s32 %0, %1, %2;", "lrr", (-(2**30), 16), -(2**34)),
    ("mad.wide.u32 %0, %1, %2, %3;", "lrrl", (2**31, 4, 7), 2**33 + 7),
    ("mul.f16 %0, %1, %2;", "hhh", (0x4200, 0xC000), 0xC600),
    ("fma.rn.f32 %0, %1, %1, %2;", "fff", (1 + 2**-12, -1.0), 2**-11 + 2**-24),
    ("fma.rn.f64 %0, %1, %1, %2;", "ddd", (1 + 2**-27, -1.0), 2**-26 + 2**-54),
    ("fma.rn.bf16x2 %0, %1, %1, %2;", "rrr", (0x4000_4040, 0x3F80_3F80), 0x40A0_4120),
    ("fma.rn.relu.f16 %0, %1, %1, %2;", "hhh", (0x3C00, 0xC000), 0),
    ("ex2.approx.ftz.f32 %0, %1;", "ff", (-INF,), 0.0),
    ("ex2.approx.f16x2 %0, %1;", "rr", (0x7C00_0000,), 0x7C00_3C00),
    ("tanh.approx.f32 %0, %1;", "ff", (-INF,), -1.0),
    ("mov.b32 %0, {%1, %2};", "rhh", (0x1234, 0xABCD), 0xABCD_1234),
    ("{ .reg .b32 lo; mov.b64 {lo, %0}, %1; }", "rl", (5 << 32 | 9,), 5),
    ("mov.b32 %0, %1;", "rf", (1.0,), 0x3F80_0000),
    ("mov.u32 %0, %%ntid.x;", "r", (), 1),
    ("cvt.u32.u64 %0, %1;", "rl", (2**32 + 6,), 6),
    ("cvt.s64.s32 %0, %1;", "lr", (-2,), -2),
    ("cvt.sat.s16.s32 %0, %1;", "hr", (-40_000,), -32_768),
    ("cvt.rni.s32.f32 %0, %1;", "rf", (2.5,), 2),
    ("cvt.rmi.s32.f32 %0, %1;", "rf", (-2.5,), -3),
    ("cvt.rzi.u32.f32 %0, %1;", "rf", (1e20,), 2**32 - 1),
    ("cvt.rni.sat.s8.f32 %0, %1;", "rf", (300.0,), 127),
    ("cvt.rn.f32.u32 %0, %1;", "fr", (2**24 + 3,), 2.0**24 + 4),
    ("cvt.rz.f32.u32 %0, %1;", "fr", (2**24 + 3,), 2.0**24 + 2),
    ("cvt.f32.f16 %0, %1;", "fh", (0xC100,), -2.5),
    ("cvt.rn.f16.f32 %0, %1;", "hf", (65520.0,), 0x7C00),
    ("cvt.rn.f16x2.f32 %0, %1, %2;", "rff", (1.0, 2.0), 0x3C00_4000),
    ("cvt.rn.bf16.f32 %0, %1;", "hf", (1 + 3 * 2**-8,), 0x3F82),
    ("cvt.rna.tf32.f32 %0, %1;", "rf", (1 + 2**-11,), 0x3F80_2000),
    ("lop3.b32 %0, %1, %2, %3, 0xEA;", "rrrr", (0xF0F0, 0xFF00, 0x0003), 0xF003),
    ("prmt.b32 %0, %1, %2, 0x7140;", "rrr", (0x3322_1100, 0x7766_5544), 0x7711_4400),
    ("prmt.b32 %0, %1, %2, 0x9810;", "rrr", (0x0000_7F80, 0), 0x00FF_7F80),
    ("prmt.b32.f4e %0, %1, %2, 1;", "rrr", (0x3322_1100, 0x7766_5544), 0x4433_2211),
    (CHOOSE.format("setp.lt.s32 p, %1, %2"), "rrr", (-1, 0), 1),
    (CHOOSE.format("setp.lt.u32 p, %1, %2"), "rrr", (-1, 0), 0),
    (CHOOSE.format("setp.ne.f32 p, %1, %1"), "rf", (float("nan"),), 0),
    (CHOOSE.format("setp.neu.f32 p, %1, %1"), "rf", (float("nan"),), 1),
    ("{ .reg .pred p; setp.ne.b32 p, %1, 0; mov.u32 %0, 4; @!p mov.u32 %0, 9; }", "rr", (0,), 9),
    ("st.global.v2.u32 [%1], {%2, %3}; ld.global.u64 %0, [%1];", "lprr", (1, 2), 2 << 32 | 1),
    ("st.volatile.global.u32 [%1+8], %2; ld.global.cg.s8 %0, [%1+9];", "rpr", (0xFE00,), -2),
    (IN_MEMORY.format("red.relaxed.gpu", "add.s32", ""), "rprr", (5, -7), -2),
    (IN_MEMORY.format("red", "max.u32", ""), "rprr", (5, -7), -7),
    (IN_MEMORY.format("red", "inc.u32", ""), "rprr", (5, 5), 0),
    (IN_MEMORY.format("red", "add.noftz.f16x2", ""), "rprr", (0x3C00_4000,) * 2, 0x4000_4400),
    ("st.u32 [%1], %2; atom.cas.b32 %0, [%1], %2, 1; ld.u32 %0, [%1];", "rpr", (8,), 1),
    ("min.f32 %0, %1, %2;", "fff", (float("nan"), 2.0), 2.0),
    ("max.s32 %0, %1, %2;", "rrr", (-1, 1), 1),
    ("rem.s32 %0, %1, %2;", "rrr", (7, 4), 3),
    ("shr.s32 %0, %1, %2;", "rrr", (-8, 40), -1),
    ("shl.b32 %0, %1, %2;", "rrr", (1, 32), 0),
    ("shf.l.wrap.b32 %0, %1, %2, %3;", "rrrr", (0xF000_0000, 1, 36), 0x1F),
    ("shf.r.clamp.b32 %0, %1, %2, %3;", "rrrr", (1, 2, 40), 2),
    ("bfe.s32 %0, %1, 4, 4;", "rr", (0xE0,), -2),
    ("bfe.u32 %0, %1, 28, 8;", "rr", (0xE000_0000,), 0xE),
    ("bfi.b32 %0, %1, %2, 8, 4;", "rrr", (0xFA, 0x1111), 0x1A11),
    ("bfind.s32 %0, %1;", "rr", (-5,), 2),
    ("bmsk.clamp.b32 %0, %1, %2;", "rrr", (4, 3), 0x70),
    ("fns.b32 %0, %1, 0, 3;", "rr", (0b1011_0100,), 5),
    ("dp2a.hi.s32.s32 %0, %1, %2, 1;", "rrr", (0xFFFF_0002, 0x0503_0000), 2),
    ("vabsdiff4.u32.u32.u32.add %0, %1, %2, %3;", "rrrr", (0x0A00_0001, 0x0100_0003, 5), 16),
    ("set.gt.u32.f16x2 %0, %1, %2;", "rrr", (0x4000_3C00, 0x3C00_4000), 0xFFFF_0000),
    ("st.u32 [%1], %2; fence.acq_rel.gpu; atom.exch.b32 %0, [%1], 1;", "rpr", (8,), 8),
]


def bits(kind, value):
    if kind in "fd":
        return int.from_bytes(struct.pack(kind, value), "little")
    return value % 2 ** {"h": 16, "r": 32, "l": 64}[kind]


def statement(number, text, kinds, operands):
    values = iter(operands)
    inputs = ", ".join(
        '"l"(free)'
        if kind == "p"
        else f'"{kind}"(from_bits<{TYPES[kind]}>({bits(kind, next(values))}ull))'
        for kind in kinds[1:]
    )
    # One wide store, since on an H100 a half that was stored byte by byte got a wrong low byte.
    return (
        f'{{ {TYPES[kinds[0]]} v; asm volatile("{text}" : "={kinds[0]}"(v) : {inputs} : "memory");'
        f" uint64_t all = 0; memcpy(&all, &v, sizeof v); out[{number}] = all; }}"
    )


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rows = "\n".join(statement(number, *row[:3]) for number, row in enumerate(ROWS))
    source = tmp_path_factory.mktemp("ptx") / "table.cu"
    source.write_text(
        "#include <cstdint>\n#include <cstring>\ntemplate <typename T>\n"
        "__device__ T from_bits(uint64_t bits) { T v; memcpy(&v, &bits, sizeof v); return v; }\n"
        f"__global__ void table(uint64_t* out, uint64_t* free) {{\n{rows}\n}}\n"
    )
    return source


@pytest.fixture(scope="module", params=["host", "traced", "cuda"])
def backend(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


def call(source, names, name, backend, *tensors, block):
    placed = [each.to("cuda" if backend == "cuda" else "cpu") for each in tensors]
    load(BuildRequest(source, names, backend))[name](*placed, grid=1, block=block)
    return placed[0].cpu()


NAMES = ("multiply", "copy_async", "with_smid")


@pytest.fixture(scope="module")
def results(table, backend):
    out, free = torch.zeros(len(ROWS), dtype=torch.uint64), torch.zeros(2, dtype=torch.uint64)
    return call(table, ("table",), "table", backend, out, free, block=1).tolist()


@pytest.mark.parametrize("number", range(len(ROWS)), ids=[row[0] for row in ROWS])
def test_an_instruction(results, number):
    _, kinds, _, expected = ROWS[number]
    assert hex(results[number]) == hex(bits(kinds[0], expected))


def test_ldmatrix_and_mma_multiply_two_matrices(backend):
    a, b = (torch.arange(256) % 7 - 3).view(16, 16), (torch.arange(128) % 5 - 1).view(16, 8)
    c = torch.arange(128.0).view(16, 8)
    out = call(WARPS, NAMES, "multiply", backend, c.clone(), a.half(), b.half(), block=32)
    assert torch.equal(out, (a @ b) + c)


def test_cp_async_copies_so_many_bytes_and_clears_the_rest(backend):
    data = torch.arange(1, 17, dtype=torch.int32)
    out = call(WARPS, NAMES, "copy_async", backend, torch.zeros_like(data), data, block=4)
    assert out.tolist() == [1, 0, 0, 0, 5, 6, 0, 0, 9, 10, 11, 0, 13, 14, 15, 16]


@pytest.mark.skipif(not bundled_clang(), reason=NO_CLANG)
def test_another_instruction_needs_a_gpu_and_has_its_line(project):
    line = 1 + next(n for n, text in enumerate(WARPS.read_text().split("\n")) if "%smid" in text)
    options = "--call=with_smid(out(int32[n]))", "--grid=1", "--block=1", "--device=host"
    done = project.run("index64", "check", str(WARPS), *options)
    assert done.status == 2
    assert f"ptx_warps.cu:{line}: needs a GPU" in done.output


@pytest.mark.skipif(cuda_problem() is not None, reason=str(cuda_problem()))
def test_nvcc_takes_it_all_for_ptx(table):
    assert set(load(BuildRequest(table, ("table",), "cuda"))) == {"table"}
    assert set(load(BuildRequest(WARPS, NAMES, "cuda"))) == set(NAMES)
