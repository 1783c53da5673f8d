import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report_samples import DATA, case, report

from index64.model.errors import Index64Error
from index64.reports.compare import compare_reports
from index64.reports.merge import merge_reports
from index64.reports.record import from_json, to_json
from index64.reports.store import Journal, read_report, write_report

STORED = DATA / "report-format-1.json"
CONTRACT = {
    "id": "pad[big]",
    "op": "pad",
    "device": "host",
    "mode": "full",
    "outcome": "passed",
    "reason": None,
    "location": None,
    "max_offset": 2**31,
    "tensor_bytes": 8,
    "peak_bytes": 9,
    "seconds": 1,
}


def test_the_stored_format_1_report_opens_and_is_written_back_whole(tmp_path):
    stored = read_report(STORED)
    assert (len(stored.cases), len(stored.mutants), len(stored.benchmarks)) == (12, 5, 10)
    assert stored.cases[1].grids == ((65536, 1, 1),)
    assert stored.resources[1].registers == 22
    write_report(stored, tmp_path)
    names = {"report.json", "junit.xml", "summary.md", "index.html", "findings.sarif"}
    assert {path.name for path in tmp_path.iterdir()} == names
    assert read_report(tmp_path) == stored


def test_the_contract_fields_are_enough_and_others_survive():
    result = from_json(CONTRACT | {"owner": {"team": "a"}, "extra": 1})
    assert (result.max_offset, result.shards) == (2**31, 1)
    assert to_json(result).items() >= (CONTRACT | {"owner": {"team": "a"}, "extra": 1}).items()


@pytest.mark.parametrize("name", CONTRACT)
def test_each_contract_field_is_required(name):
    with pytest.raises(Index64Error, match=f'has no "{name}"'):
        from_json({key: value for key, value in CONTRACT.items() if key != name})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("outcome", "ok"),
        ("max_offset", "7"),
        ("max_offset", True),
        ("max_offset", 1.5),
        ("seconds", float("nan")),
        ("id", None),
        ("grids", [[1, 2]]),
    ],
)
def test_a_wrong_field_is_named(name, value):
    with pytest.raises(Index64Error, match=rf"case\.{name}.* should be"):
        from_json(CONTRACT | {name: value})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b'{"format": 1, "run"', "damaged.*line 1"),
        (b"\x89PNG\r\n", "not UTF-8"),
        (b"[]", 'no "format"'),
        (b'{"format": 2}', "format 2, newer.*upgrade"),
        (b'{"format": "1"}', '"format" is "1", not 1'),
        (b'{"format": 1, "run": {}}', 'no "cases"'),
        (b'{"format": 1, "run": {"complete": "no"}, "cases": []}', "run.complete"),
        (b'{"format": 1, "run": {}, "cases": [3]}', r"cases\[0\] is 3"),
    ],
)
def test_a_bad_file_gets_one_clear_error(tmp_path, content, message):
    (tmp_path / "report.json").write_bytes(content)
    with pytest.raises(Index64Error, match=rf"report\.json: .*{message}"):
        read_report(tmp_path)


def test_a_missing_report_and_an_unusable_folder_are_named(tmp_path):
    with pytest.raises(Index64Error, match=r"no report\.json in"):
        read_report(tmp_path)
    with pytest.raises(Index64Error, match="nowhere: No such file"):
        read_report(tmp_path / "nowhere")
    (tmp_path / "file").touch()
    with pytest.raises(Index64Error, match="cannot make the report folder"):
        write_report(report(), tmp_path / "file")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_saved_on_windows_opens(tmp_path, encoding):
    (tmp_path / "old.json").write_text(STORED.read_text(), encoding, newline="\r\n")
    assert read_report(tmp_path / "old.json") == read_report(STORED)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.data())
def test_any_one_changed_value_is_either_named_or_harmless(tmp_path_factory, data):
    node = document = json.loads(STORED.read_text())
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not (isinstance(node[key], dict | list) and node[key] and data.draw(st.integers(0, 4))):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, 0, -1, 10**400, "", "x", [], [[]], {}, True]))
    folder = tmp_path_factory.mktemp("changed")
    (folder / "report.json").write_text(json.dumps(document))
    try:
        changed = read_report(folder)
        merged = merge_reports([("changed", changed)])
    except Index64Error:
        return
    compare_reports(read_report(STORED), changed).text()
    write_report(merged, folder)
    assert read_report(folder).cases == changed.cases


def test_a_failed_write_leaves_the_old_report_and_the_journal(tmp_path, monkeypatch):
    def disk_full(path, text, **_):
        path.write_bytes(text[:10].encode())
        raise OSError(28, "No space left on device")

    write_report(report(case("old")), tmp_path)
    Journal(tmp_path, {}).close()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(Path, "write_text", disk_full)
    with pytest.raises(Index64Error, match="No space left"):
        write_report(report(case("new")), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_finished_cases_survive_sigkill_and_win_over_an_earlier_report(tmp_path):
    write_report(report(case("yesterday")), tmp_path)
    program = (
        "import os, sys\n"
        "from index64.reports.record import from_json\n"
        "from index64.reports.store import Journal\n"
        "journal = Journal(sys.argv[1], {'complete': True})\n"
        "journal.update({'planned': ['pad[big]', 'pad[next]']})\n"
        f"journal.append(from_json({CONTRACT}))\n"
        "os.kill(os.getpid(), 9)\n"
    )
    killed = subprocess.run([sys.executable, "-c", program, tmp_path], cwd=DATA.parent.parent)
    assert killed.returncode == -signal.SIGKILL
    for path in (tmp_path, tmp_path / "report.json"):
        recovered = read_report(path)
        assert recovered.cases == (from_json(CONTRACT),)
        assert (recovered.complete, recovered.unfinished) == (False, ["pad[next]"])
    write_report(report(case("today")), tmp_path)
    assert read_report(tmp_path) == report(case("today"))


def test_only_the_last_line_of_a_journal_may_be_torn(tmp_path):
    journal = Journal(tmp_path, {})
    journal.append(case("a"))
    journal.append(case("b"))
    journal.close()
    path = tmp_path / "journal.jsonl"
    header, first, last = path.read_bytes().splitlines(keepends=True)
    for cut in range(0, len(last) - 1, 7):
        path.write_bytes(header + first + last[:cut])
        assert read_report(tmp_path).cases == (case("a"),)
    path.write_bytes(header + first[:20] + b"\n" + last)
    with pytest.raises(Index64Error, match="line 2 is damaged"):
        read_report(tmp_path)
