"""A build is of the headers that the compiler would read now, and of nobody else's."""

import pytest
import torch

from index64.backends.cuda.binding.function import load
from index64.backends.cuda.build import resources
from index64.backends.cuda.build.request import BuildRequest
from index64.backends.cuda.source.files import own_folders
from index64.emulator.build.toolchain import cuda_home

THROUGH_A_MACRO = "#define CONFIG <config.h>\n#include CONFIG\nint answer() { return ANSWER; }\n"


@pytest.fixture
def folders(tmp_path):
    made = tmp_path / "first one", tmp_path / "second"
    for each in made:
        each.mkdir()
    return made


def answer(request):
    return load(request)["answer"]()


@pytest.mark.parametrize("way", ["-I", "CPATH", "linked"])
def test_a_header_that_only_the_compiler_finds_is_watched(tmp_path, folders, monkeypatch, way):
    (tmp_path / "k.cu").write_text(THROUGH_A_MACRO)
    (tmp_path / "other.cu").write_text("int other() { return 0; }")
    if way == "CPATH":
        monkeypatch.setenv("CPATH", ":".join(map(str, folders)))
    others = (tmp_path / "other.cu",) * (way == "linked")
    request = BuildRequest(
        tmp_path / "k.cu", ("answer",), "host", folders * (way != "CPATH"), (), others
    )
    answers = []
    # An edit, and then a new header that hides the old one.
    for folder, value in ((1, 1), (1, 2), (0, 3)):
        (folders[folder] / "config.h").write_text(f"#define ANSWER {value}\n")
        answers.append(answer(request))
    assert answers == [1, 2, 3]


@pytest.mark.parametrize("marker", ["cub/cub.cuh", "ATen/ATen.h", "cuda_runtime.h"])
def test_a_folder_is_the_users_though_it_holds_a_librarys_header(tmp_path, marker):
    (tmp_path / marker).parent.mkdir(exist_ok=True)
    (tmp_path / marker).touch()
    assert own_folders([tmp_path]) == [tmp_path]


def test_a_projects_own_cub_is_what_runs(tmp_path, folders):
    (folders[0] / "cub").mkdir()
    (folders[0] / "cub/cub.cuh").write_text("#define ANSWER 7\n")
    (tmp_path / "k.cu").write_text(THROUGH_A_MACRO.replace("config.h", "cub/cub.cuh"))
    assert answer(BuildRequest(tmp_path / "k.cu", ("answer",), "host", folders)) == 7


def test_torchs_own_folders_are_left_to_the_back_end():
    from torch.utils.cpp_extension import include_paths

    assert own_folders(include_paths()) == []


@pytest.mark.skipif(cuda_home() is None, reason="it needs nvcc")
def test_registers_are_counted_with_a_cpu_build_of_torch(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    (tmp_path / "k.cu").write_text("__global__ void one(int* x) { *x = 1; }")
    [found] = resources.kernel_resources("one", BuildRequest(tmp_path / "k.cu", ("one",), "cuda"))
    assert found.registers > 0
