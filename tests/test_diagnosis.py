"""Each fault is told once, with its own line, its own limit and the memory that it takes."""

import re

SOURCE = """
#include <cstdint>
__global__ void read_rows(const float* x, float* out, int64_t cols) {
  const unsigned bytes = blockIdx.x * cols * 4;
  out[blockIdx.x * cols] = *(const float*)((const char*)x + bytes);
}
__global__ void write_rows(float* out, int64_t cols) {
  const unsigned start = blockIdx.x * cols;
  for (int64_t c = 1 + threadIdx.x; c < cols; c += 64) out[start + c] = 1;
}
int two(const float* x, float* out, int64_t rows, int64_t cols) {
  if (cols == 1) return -1;
  read_rows<<<rows, 1>>>(x, out, cols);
  write_rows<<<rows, 64>>>(out, cols);
  return 0;
}
__global__ void fill(float* out, int64_t n) {
  for (int64_t i = blockIdx.x; i < n; i += gridDim.x) out[i] = 1;
}
void triangle(float* out, int64_t n) {
  const int64_t count = n * (n - 1) / 2;
  fill<<<dim3(count), 1>>>(out, count);
}
"""
TWO = "two(float32[rows, cols], out(float32[rows, cols]), rows, cols)"


def check(project, call, *words):
    project.write("k.cu", SOURCE)
    return project.run("index64", "check", "k.cu", "--device=host", "--call", call, *words)


def test_two_faulty_lines_are_two_entries_in_order_of_memory(project):
    done = check(project, TWO, "--where", "cols=4096", "-k", "total")
    entries = re.findall(r"^FAILED .*?Rerun", done.output, re.MULTILINE | re.DOTALL)
    assert sum(case["outcome"] == "failed" for case in done.cases.values()) > len(entries) == 2
    for entry, line, rows, memory in zip(entries, (4, 8), (2**18, 2**20), (8, 32), strict=True):
        assert entry.splitlines()[1].startswith(f"  k.cu:{line}: ")
        assert f"size: rows={rows + 1}, cols=4096; passes at rows={rows}, cols=4096" in entry
        assert f"Least memory: {memory} GiB" in entry
    assert "rows=262145, cols=4096" in (done.folder / "index.html").read_text()


def test_a_refused_width_of_one_is_no_limit_and_a_pin_is_left_alone(project):
    done = check(project, TWO, "-k", "rows_past_int16 or cols_past_uint16")
    assert "refuses rows=32771, cols=1" in done.output
    done = check(project, TWO, "--where", "rows=2**19", "--where", "cols=4096")
    assert done.status == 1
    assert "Smallest" not in done.output


def test_small_means_little_work_and_a_narrowed_grid_is_the_launchs_fault(project):
    done = check(project, "triangle(out(float32[n * (n - 1) // 2]), n)", "--where", "n=92683")
    small, pinned, _ = done.cases.values()
    assert small["outcome"] == "passed"
    assert pinned["location"] == "k.cu:22"
    assert "narrowed on its way to the launch" in pinned["reason"]


def test_a_faulty_line_saved_as_latin_1_is_still_quoted(project):
    file = project.folder / "k.cu"
    file.write_text(SOURCE.replace("* cols * 4;", "* cols * 4;  // déjà vu"), "latin-1")
    words = ("--call", TWO, "--where=rows=2**19", "--where=cols=4096")
    done = project.run("index64", "check", "k.cu", "--device=host", *words)
    assert "const unsigned bytes = blockIdx.x * cols * 4;  // d\ufffdj\ufffd vu" in done.output
