"""Which places of a source are narrowed."""

from pathlib import Path

import pytest

from index64 import Kernel
from index64.backends.cuda.narrowing import mutants_of, mutated
from index64.model.errors import Index64Error
from index64.mutation.reasons import read_reasons
from index64.suites import test_reference

SOURCE = """#include "wide.h"
// int64_t in a comment
template <typename index_t>
void f(std::size_t a, unsigned long long b, long double c, const char* d = "int64_t") {
  auto sum = (index_t)a + static_cast<long int>(b);
  auto visit = [&](int) {};
}
"""


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / "wide.h").write_text("int64_t total;  // why\n")
    (tmp_path / "f.cu").write_text(SOURCE)
    return Kernel(tmp_path / "f.cu", "f<long>")


def test_declarations_casts_and_the_index_type_are_each_narrowed_both_ways(kernel):
    found = [(mutant.file.name, mutant.old, mutant.new) for mutant in mutants_of(kernel)]
    types = ["std::size_t", "unsigned long long", "auto", "index_t", "long int"]
    places = [*(("f.cu", old) for old in types), ("wide.h", "int64_t")]
    assert found == [(*place, new) for place in places for new in ("int", "unsigned")]


def test_a_mutant_changes_one_place_in_a_copy(kernel):
    mutant = list(mutants_of(kernel))[-1]
    copy = Path(mutated(kernel, mutant).source)
    assert mutant.site == "@ total;"
    assert copy.read_text() == SOURCE
    assert copy.with_name("wide.h").read_text() == "unsigned total;  // why\n"
    assert mutant.file.read_text() == "int64_t total;  // why\n"


@pytest.mark.parametrize("text", ["not toml", 'loose = "reason"', '["f.cu"]\n"@ a;" = " "'])
def test_a_damaged_list_of_reasons_is_a_clear_error(tmp_path, text):
    (tmp_path / "harmless.toml").write_text(text)
    with pytest.raises(Index64Error, match=r"harmless\.toml"):
        read_reasons(tmp_path)


def test_every_recorded_reason_is_for_a_line_that_exists():
    kernels = [operator.kernel for operator in test_reference.OPERATORS]
    sites = {(mutant.file.name, mutant.site) for each in kernels for mutant in mutants_of(each)}
    folder = kernels[0].source.parent
    assert {*read_reasons(folder), *read_reasons(folder / "tuned")} <= sites
