"""Whole runs that crash, are stopped, or are spread over processes and machines."""

import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest
from user_project import PATIENCE, TESTS, is_alive, wait_until

from index64.reports import terminal
from index64.reports.store import read_report

HEAD = "from runner_operators import alone, copier, hang, kill_our_parent, named, spoil\n"


@pytest.mark.parametrize("workers", ["0", "2"])
def test_each_crash_ends_one_case_and_is_told_apart(project, workers):
    names = "'segfaults', 'hangs', 'killed', 'golden_raises', 'sound'"
    project.write("test_it.py", f"{HEAD}OPERATORS = named({names})")
    done = project.pytest("-n", workers, "--index64-timeout=1.5")
    ends = {case["op"]: (case["outcome"], case["cause"]) for case in done.report["cases"]}
    assert ends.pop("killed") in [("error", "harness"), ("error", "out_of_memory")]
    assert ends == {
        "segfaults": ("failed", "crash"),
        "hangs": ("failed", "timeout"),
        "golden_raises": ("error", "harness"),
        "sound": ("passed", None),
    }
    assert "was killed" in done.cases["killed[int16-n1001]"]["reason"]
    assert (done.status, done.report["run"]["complete"]) == (1, True)


def test_the_death_of_an_xdist_worker_is_an_error_of_its_case(project):
    project.write("test_it.py", f"{HEAD}IT = copier('it', kill_our_parent)")
    done = project.pytest("-n", "1", "--max-worker-restart=0")
    (case,) = done.report["cases"]
    assert (done.status, case["outcome"]) == (1, "error")
    assert "crashed" in case["reason"]


@pytest.mark.parametrize(
    ("stop", "workers"),
    [
        (signal.SIGINT, "0"),
        (signal.SIGKILL, "0"),
        (signal.SIGINT, "2"),
        (signal.SIGTERM, "2"),
    ],
)
def test_a_stopped_run_keeps_its_finished_cases_and_leaves_no_process(project, stop, workers):
    kernel = "lambda x, out: out.copy_(x) if len(x) == 1 else hang()"
    project.write("test_it.py", f"{HEAD}IT = copier('it', {kernel}, lengths=[1, 2])")
    process = project.start("pytest", "-n", workers, "--index64-device=host")
    journal = project.folder / "index64-report" / "journal.jsonl"
    try:
        wait_until(lambda: any(project.folder.glob("hung-*")) and '"case"' in journal.read_text())
        family = psutil.Process(process.pid).children(recursive=True)
    finally:
        # Ctrl-C goes to the terminal's whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    done = project.finish(process)
    wait_until(lambda: not any(map(is_alive, family)))
    if stop == signal.SIGKILL:
        done = project.run("index64", "merge", "index64-report")
    assert done.status == 2
    assert {name: case["outcome"] for name, case in done.cases.items()} == {
        "it[int16-n1]": "passed"
    }
    assert done.report["run"]["complete"] is False
    assert "No result for 1 case: it[int16-n2]" in done.output
    row = terminal.kernel_table(read_report(done.folder)).splitlines()[-1]
    assert row.split()[:2] == ["it", "incomplete"]


def test_two_workers_never_hold_more_than_the_memory_together(project):
    # Each case needs about 36 MiB.
    project.write("test_it.py", f"{HEAD}IT = copier('it', alone, range(2**20, 2**20 + 10))")
    done = project.pytest("-v", "-n", "2", "--index64-memory=60MiB")
    assert [case["outcome"] for case in done.report["cases"]] == ["passed"] * 10
    assert "[gw0]" in done.output
    assert "[gw1]" in done.output


def test_parts_merge_into_the_whole_even_if_one_is_empty(project):
    project.write("test_it.py", f"{HEAD}IT = copier('it', lengths=[1, 2])")
    parts = [
        project.pytest(f"--index64-split={part}/3", "-n", str(part // 3), report=f"part{part}")
        for part in (1, 2, 3)
    ]
    assert [(part.status, len(part.cases)) for part in parts] == [(0, 1), (0, 1), (0, 0)]
    merged = project.run("index64", "merge", "part1", "part2", "part3")
    assert (merged.status, sorted(merged.cases)) == (0, ["it[int16-n1]", "it[int16-n2]"])


def test_known_failures_strictness_and_the_rerun_command(project):
    operators = "[copier('bad', spoil, [7, 8]), *named('sound', 'wide')]"
    project.write("test it.py", f"{HEAD}OPERATORS = {operators}")
    entries = (f'[[known]]\nid = "{name}"\nreason = "later"\n' for name in ("bad*n7]", "sound*"))
    project.write("known.toml", "format = 1\n" + "".join(entries))
    options = ["--index64-known=known.toml", "--index64-memory=100MiB", "--index64-strict"]
    done = project.pytest("test it.py", *options)
    known, failed, _, skipped = done.report["cases"]
    assert [case["outcome"] for case in (known, failed, skipped)] == ["known", "failed", "skipped"]
    assert "2 failed, 1 passed, 1 xfailed" in done.output
    assert "that cannot be windowed, and 100" in skipped["reason"]
    assert done.report["run"]["known_passing"] == ["sound[int16-n1001]"]

    again = project.run(*shlex.split(failed["rerun"]))
    assert again.status == 1
    assert [(c["id"], c["reason"]) for c in again.cases.values()] == [
        (failed["id"], failed["reason"])
    ]


SERVER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("thread")
listener = socketserver.bind_and_listen("127.0.0.1:0", socketserver.execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.startserver(listener, loop=False)
"""


@pytest.fixture
def gateway(project):
    """A server on this machine, with a folder and an environment of its own."""
    far = project.folder / "far"
    far.mkdir()
    environment = project.environment | {"PYTEST_ADDOPTS": ""}
    command = [sys.executable, "-c", SERVER]
    with subprocess.Popen(command, cwd=far, env=environment, stdout=subprocess.PIPE) as server:
        try:
            yield f"socket=127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def test_a_socket_gateway_runs_the_cases(project, gateway):
    words = ["run", "repeat_arange", "-k", "small", "--device", "host", "--tx", gateway]
    done = project.run("index64", *words)
    assert done.status == 0, done.output
    assert {case["outcome"] for case in done.report["cases"]} == {"passed"}
    assert done.report["run"]["devices"][0]["name"] == "host"


CHECK_OF_A_FAULT = [
    *("index64", "check", str(TESTS.parent / "examples" / "scale.cu"), "--device", "host"),
    # A gateway's settings are separated by //, too.
    *("--call", "scale(float32[rows, cols], out(float32[rows, cols]), 2 * rows // 2, cols, 0.5)"),
    *("--where", "rows=46342", "--where", "cols=46341"),
]


def test_a_socket_gateway_learns_what_to_check(project, gateway):
    done = project.run(*CHECK_OF_A_FAULT, "--tx", gateway)
    assert done.status == 1, done.output
    assert {case["cause"] for case in done.report["cases"]} == {None, "signed_overflow"}


def test_a_run_whose_reader_has_left_still_ends_with_its_report(project):
    process = project.start(*CHECK_OF_A_FAULT)
    process.stdout.close()
    assert process.wait(PATIENCE) == 1
    report = read_report(project.folder / "index64-report")
    assert report.complete
    assert {case.outcome for case in report.cases} == {"passed", "failed"}
