"""The cache stays under its limit, and drops nothing that is in use or not its own."""

import os
import subprocess
import sys

import pytest

from index64.backends import build_cache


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
    build_cache.shrink_to(2500)
    assert [each.exists() for each in builds] == [False, True, True]


def test_a_build_stays_while_its_user_lives(builds, tmp_path):
    (tmp_path / "notes").mkdir()
    program = (
        "import sys, pathlib; from index64.backends.build_cache import use;"
        "use(pathlib.Path(sys.argv[1])); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, builds[0]], **pipes) as user:
        user.stdout.readline()
        build_cache.shrink_to(0)
        assert [each.exists() for each in builds] == [True, False, False]
    command = [sys.executable, "-m", "index64", "cache", "--clear"]
    assert "0 builds" in subprocess.check_output(command, text=True)
    assert not builds[0].exists()
    assert (tmp_path / "notes").exists()
