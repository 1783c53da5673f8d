"""A wheel holds everything, under one top-level name, and works outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGES = ["index64", "kernels", "fixtures", "reports", "suites"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in (*PACKAGES, "examples"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", source]
    subprocess.run(command, check=True, capture_output=True, cwd=source.parent)
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as archive:
        yield archive


def test_it_holds_every_file_and_no_other_top_level_name(wheel):
    packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    expected = {
        str(Path("" if name == "index64" else "index64", folder, file))
        for name in PACKAGES
        for path, _, files in os.walk(ROOT / name)
        if "__pycache__" not in (folder := os.path.relpath(path, ROOT))
        for file in files
    }
    assert packed == expected


def test_it_runs_and_checks_in_another_folder(wheel, tmp_path):
    site, project = tmp_path / "site-packages", tmp_path / "project"
    wheel.extractall(site)
    shutil.copytree(ROOT / "examples", project)

    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)

    assert str(site) in python("-c", "import index64.kernels as k; print(k.__file__)").stdout
    ran = python("-m", "index64", "run", "replication_pad1d", "-k", "cropped", "--device=host")
    assert ran.returncode == 0, ran.stdout + ran.stderr

    call = "scale(float32[rows, 4096], out(float32[rows, 4096]), rows, 4096, 0.5)"
    pinned = ["--where=rows=524289", "--device=host"]
    checked = python("-m", "index64", "check", "scale.cu", "--call", call, *pinned)
    assert checked.returncode == 1, checked.stdout + checked.stderr
    cases = json.loads((project / "index64-report" / "report.json").read_text())["cases"]
    assert cases[-1]["location"] == "scale.cu:7"
