"""The cache stays under its limit, drops nothing in use or not its own, and outlives a checkout."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from index64.backends.cuda.build import recipes
from index64.backends.cuda.build.toolkit import toolkit
from index64.backends.cuda.lowering.clang import Clang
from index64.emulator.build import driver, store, toolchain


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Of 1,000 bytes each, the oldest first."""
    monkeypatch.setenv("INDEX64_CACHE", str(tmp_path))
    made = [tmp_path / f"build-{number:024x}" for number in (7, 3, 5)]
    for age, each in enumerate(made):
        each.mkdir()
        (each / "library.so").write_bytes(bytes(1000))
        os.utime(each, (age, age))
    return made


def test_the_least_recently_used_go_first(builds):
    store.shrink_to(2500)
    assert [each.exists() for each in builds] == [False, True, True]


def test_a_build_stays_while_its_user_lives(builds, tmp_path):
    (tmp_path / "notes").mkdir()
    program = (
        "import sys, pathlib; from index64.emulator.build.store import use;"
        "use(pathlib.Path(sys.argv[1])); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, builds[0]], **pipes) as user:
        user.stdout.readline()
        store.shrink_to(0)
        assert [each.exists() for each in builds] == [True, False, False]
    command = [sys.executable, "-m", "index64", "cache", "--clear"]
    assert "0 builds" in subprocess.check_output(command, text=True)
    assert not builds[0].exists()
    assert (tmp_path / "notes").exists()


def test_parsed_headers_outlive_a_reinstall(tmp_path, monkeypatch):
    monkeypatch.setenv(driver.KEYED_FOLDERS, str(tmp_path))
    (tmp_path / "prelude.h").write_text('#include "once.h"\n')
    (tmp_path / "once.h").write_text("#pragma once\nstruct Once {};\n")
    job = replace(recipes.host_job((), [tmp_path], toolkit()), prelude=str(tmp_path / "prelude.h"))
    for installed in (1_000_000_000, 1_500_000_000):
        os.utime(tmp_path / "once.h", (installed, installed))
        (source := tmp_path / "shim.cpp").write_text(f'#include "once.h"\nOnce at{installed};\n')
        assert Clang(str(tmp_path / "cache"), job).object_of(source)[0].exists()
    assert len(list(tmp_path.glob("cache/*/headers*.pch"))) == 1


def test_headers_are_parsed_again_for_another_system_compiler(monkeypatch):
    def digest(version):
        monkeypatch.setattr(recipes, "host_compiler", lambda: toolchain.Compiler("g++", version))
        return recipes.host_job((), (), toolkit()).tools

    assert digest("12") == digest("12") != digest("13")
