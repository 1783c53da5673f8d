"""The README's first command, on the project that it names."""

import json
import re
import shutil
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_it_scans_the_sample_project_with_no_configuration(project):
    project.environment["PYTEST_ADDOPTS"] = ""
    sample = ROOT / "examples" / "project"
    shutil.copytree(sample, project.folder, dirs_exist_ok=True)
    done = project.run("index64", "scan", "--device=host")
    assert done.status == 1, done.output

    failed = {case["op"] for case in done.report["cases"] if case["outcome"] == "failed"}
    assert failed == {"embed", "softmax"}
    for name in ("scale_rows", "relu"):
        assert re.search(rf"^{name} +pass ", done.output, re.MULTILINE), done.output
    [idle] = done.report["run"]["never_called"]
    assert idle.startswith("clear_kernel (csrc/kernels.cu:15): no test calls it. Start from: ")
    results = json.loads((done.folder / "findings.sarif").read_text())["runs"][0]["results"]
    places = [each["locations"][0]["physicalLocation"] for each in results]
    assert {(e["artifactLocation"]["uri"], e["region"]["startLine"]) for e in places} == {
        ("csrc/kernels.cu", 5),
        ("layers/activations.py", 8),
    }
    assert "weights = tl.exp(row - tl.max(row))" in (done.folder / "index.html").read_text()
    for file in (each for each in sample.rglob("*.*") if "__pycache__" not in each.parts):
        assert (project.folder / file.relative_to(sample)).read_bytes() == file.read_bytes()

    # One fault is fixed, and so one of the regression tests passes.
    source = project.folder / "layers" / "activations.py"
    source.write_text(source.read_text().replace("id(0) * cols", "id(0).to(tl.int64) * cols"))
    kept = project.run("pytest", "index64-report/index64_regressions.py", "-v", "--tb=no")
    assert re.search(r"test_softmax\w+ PASSED", kept.output), kept.output
    assert re.search(r"test_embed\w+ FAILED", kept.output), kept.output
