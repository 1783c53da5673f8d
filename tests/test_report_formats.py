import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from report_samples import DATA, case, report, timing

from index64.model.results import MutantResult
from index64.reports import tables
from index64.reports.gate import exit_code
from index64.reports.junit import junit_xml
from index64.reports.markdown import summary_markdown
from index64.reports.page import grid_row, index_html
from index64.reports.store import read_report, write_report
from index64.reports.terminal import aligned, failure_text, kernel_table, summary
from index64.reports.verdict import kernel_summaries

AWKWARD = '<i>"&amp;</i> | *a* _b_ [c](d) ``` ]]> {{ 1 }} \x00\x1b[31m\udc80\uffff\n````\n# e'


def full_table(run):
    return aligned(tables.kernels(run))


def whole_summary(run):
    """Returns it without its first paragraph, which has the counts."""
    return summary(run, "").partition("\n\n")[2]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def cells(table, line):
    return re.split(r"\s{2,}", table.splitlines()[line])


def mutant(status, single=None):
    return MutantResult("pad", "pad.cu:3", "long -> int", status, caught_by_single_test=single)


@pytest.mark.parametrize(
    ("result", "lenient", "strict"),
    [
        (report(case()), 0, 0),
        (report(case("a", "known")), 0, 0),
        (report(case("a", "failed"), case("b", "error"), complete=False), 1, 1),
        (report(case(), case("a", "refused")), 0, 1),
        (report(case(), case("a", "skipped", cause="memory")), 0, 1),
        (report(case(), case("a", "skipped", cause="gpu_only")), 0, 0),
        (report(case(), known_passing=["pad[big]"]), 0, 1),
        (report(case(), case("a", "error")), 2, 2),
        (report(case(), complete=False), 2, 2),
        (report(), 2, 2),
        (report(case("a", "skipped", cause="gpu_only")), 2, 2),
        (report(case("a", "skipped", cause="memory")), 2, 1),
        (report(mutants=[mutant("caught"), mutant("harmless")]), 0, 0),
        (report(mutants=[mutant("caught"), mutant("survived")]), 1, 1),
        (report(mutants=[mutant("invalid")]), 2, 2),
        (report(benchmarks=[timing("auto", 1)]), 0, 0),
    ],
)
def test_exit_codes(result, lenient, strict):
    assert (exit_code(result, False), exit_code(result, True)) == (lenient, strict)


def test_a_passing_run_ends_in_one_line_for_each_kernel():
    assert kernel_table(report(case(), case("far", mode="probe", elements=2**40))) == (
        "kernel  verdict  device  verified to  probed to\n"
        "pad     pass     host    2^31         2^40"
    )


def test_many_passing_kernels_share_a_row_that_gives_the_least_of_them():
    passing = (case(op=f"k{n}", elements=2**31 + n * 2**31) for n in range(20))
    table = kernel_table(report(*passing, case(outcome="failed")))
    assert [cells(table, row)[:4] for row in (1, 2)] == [
        ["20 kernels", "pass", "host", "2^31"],
        ["pad", "FAIL", "host", "-"],
    ]


def test_only_passed_cases_with_every_value_compared_count_as_verified():
    table = full_table(
        report(
            case("a", mode="sharded", elements=2**31),
            case("b", values_compared=False, elements=2**32),
            *(case(name, name, elements=2**33) for name in ("failed", "known", "error", "skipped")),
        )
    )
    assert cells(table, 0)[5:] == ["passed", "failed", "skipped", "known", "error"]
    assert cells(table, 1) == ["pad", "FAIL", "host", "2^31", "2^32", "2", "1", "1", "1", "1"]
    assert "values were not compared in 1 case" in table


def test_a_host_run_does_not_speak_for_a_gpu():
    table = kernel_table(report(case(), case(outcome="skipped", device="cuda:0")))
    assert cells(table, 1)[:4] == ["pad", "skipped", "cuda:0", "-"]
    assert cells(table, 2)[:4] == ["pad", "pass", "host", "2^31"]


def test_a_refusing_kernel_shows_its_limit():
    refusals = (case(str(power), "refused", elements=2**power) for power in (32, 31))
    run = report(case(elements=2**31 - 1), *refusals)
    assert "pad: refuses pad[31]: it was refused" in kernel_table(run)
    table = full_table(run)
    assert "pad: passes at 2^31 - 1 and refuses 2^31 elements: it was refused" in table


def test_a_failure_gives_its_reason_rerun_and_script():
    fields = {"location": "a.cu:7", "rerun": "index64 run pad", "script": "if x:\n    y\n"}
    assert failure_text(case("big", "failed", reason="wrong\n  here", **fields)) == (
        "FAILED pad[big]  host, full\n  wrong\n    here\n  At a.cu:7\n"
        "  Rerun: index64 run pad\n  Or run this script:\nif x:\n    y"
    )


def test_benchmarks_show_speed_and_ratios_and_mark_what_not_to_trust():
    times = {"copy": 0.001, "int64": 0.0025, "int32": 0.002, "auto": 0.002, "baseline": 0.008}
    table = whole_summary(report(benchmarks=[timing(*item) for item in times.items()]))
    assert cells(table, 2)[2:] == ["int64", "2.5 ms", "400.00", "40%", "int64/int32 1.25"]
    assert cells(table, 3)[-1] == "auto/baseline 0.25"
    assert not re.search("host|unstable", table)
    table = whole_summary(report(benchmarks=[timing("auto", 0, device="host", unstable=True)]))
    assert cells(table, 1)[1:3] == ["host*", "auto (unstable)"]
    assert "say nothing of a GPU" in table


def test_the_mutation_score_leaves_out_harmless_and_invalid_mutants():
    scored = [mutant("caught", True), mutant("caught", False), mutant("survived", False)]
    table = whole_summary(report(mutants=[*scored, mutant("harmless"), mutant("invalid", True)]))
    assert cells(table, 1) == ["pad", "2/3 (66%)", "1/3 (33%)", "2", "1", "1", "1"]
    assert "SURVIVED pad  pad.cu:3" in table


def test_the_grid_places_a_case_by_its_largest_offset_and_shows_the_gravest_first():
    cases = [
        case("a", elements=2**31),
        case("b", elements=2**31 + 1),
        case("c", "failed"),
        case("d", mode="probe", elements=2**40),
    ]
    [kernel] = kernel_summaries(report(*cases))
    assert {i: cell.states for i, cell in enumerate(grid_row(kernel)) if cell.states} == {
        4: [("verified", 1)],
        5: [("failed", 1), ("verified", 1)],
        9: [("probed", 1)],
    }


def test_the_page_stands_alone_and_holds_every_section():
    stored = read_report(DATA / "report-format-1.json")
    page = Page(index_html(stored))
    assert not page.attributes & {"src", "href"}
    assert not {"script", "link"} & set(page.tags)
    assert page.tags.count("rect") == len(stored.benchmarks)
    for text in (stored.cases[6].rerun, stored.cases[6].script, stored.mutants[3].reason):
        assert text in page.text


def test_junit_counts_only_passes_as_passes():
    outcomes = ("passed", "failed", "error", "refused", "known", "skipped")
    [suite] = ElementTree.fromstring(junit_xml(report(*(case(name, name) for name in outcomes))))
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == [*"6113"]
    [suite] = ElementTree.fromstring(junit_xml(report(case(), complete=False)))
    assert suite.get("errors") == "1"


@pytest.mark.parametrize("render", [kernel_table, junit_xml, summary_markdown, index_html])
def test_every_format_shows_notices_and_an_incomplete_run(render):
    text = render(report(case(), complete=False, planned=["lost"], notices=["Mind the gap"]))
    assert "Mind the gap" in text
    assert "This run is incomplete. No result for 1 case: lost." in text


def test_text_stays_text_in_every_format(tmp_path):
    def with_text(text):
        fields = dict.fromkeys(("reason", "rerun", "script", "location", "device"), text)
        return report(
            case(text, "failed", op=text, **fields),
            mutants=[MutantResult(text, text, text, "survived", text)],
            benchmarks=[timing("auto", 1, device=text)],
            notices=[text],
            versions={text: text},
        )

    awkward, plain = with_text(AWKWARD), with_text("plain")
    write_report(awkward, tmp_path)
    assert read_report(tmp_path) == awkward
    markdown = MarkdownIt().enable("table").render
    pages = [
        (Page((tmp_path / "index.html").read_text("utf-8")), Page(index_html(plain))),
        (Page(markdown(summary_markdown(awkward))), Page(markdown(summary_markdown(plain)))),
    ]
    texts = [failure_text(awkward.cases[0]), kernel_table(awkward), whole_summary(awkward)]
    texts.append(ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text)
    for page, plain_page in pages:
        assert page.tags == plain_page.tags
        texts.append(page.text)
    for text in texts:
        assert r'<i>"&amp;</i> | *a* _b_ [c](d) ``` ]]> {{ 1 }} \x00\x1b[31m\udc80\uffff' in text
        assert text.replace("\n", "").isprintable()


def test_the_summary_stays_within_what_github_shows():
    cases = (case(str(i), "failed", reason="x" * 20_000, location=f"k.cu:{i}") for i in range(100))
    summary = summary_markdown(report(*cases))
    assert len(summary.encode()) < 2**20
    assert "60 more are in index.html" in summary


def test_an_unsettled_size_makes_a_kernel_partial_in_every_format():
    why = {"cause": "not_probed", "reason": "a loop at k.cu:9 is long", "settle": "index64 again"}
    result = report(case("small", elements=9), case("big", "skipped", sizes="n=7", **why))
    assert (exit_code(result), exit_code(result, strict=True)) == (0, 1)
    for render in (whole_summary, summary_markdown, index_html, junit_xml):
        text = render(result).replace("\\", "")
        assert all(part in text for part in ("partial", "k.cu:9", "n=7", "index64 again"))
    assert [kernel.verdict for kernel in kernel_summaries(result)] == ["partial"]
    assert "nothing failed" not in index_html(result)
