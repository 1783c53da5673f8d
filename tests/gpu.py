"""`make gpu`: all that only a GPU can show, and a table of what falls short.

With --device host, the steps that make sense there run on a small part, to test this program.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from index64.emulator.build.toolchain import bundled_clang
from index64.model.cases import Case, all_cases
from index64.model.errors import Index64Error
from index64.reports import tables, terminal
from index64.reports.faults import faults
from index64.reports.store import read_report
from index64.reports.text import first_line
from index64.reports.timings import side_by_side
from index64.reports.verdict import is_unsettled

ROOT = Path(__file__).resolve().parent.parent
PARTS = ("quick", "large", "cub", "examples", "fix", "audit", "device", "bench")
CALLS = {
    "scale.cu": "scale(float32[rows, 4096], out(float32[rows, 4096]), rows, 4096, 0.5)",
    "gate.cu": "gate(float16[rows, 4096])",
    "embed.cu": "embed(float16[rows, 4096], index(int32[9], rows), out(float16[9, 4096]), 9, 4096)",
    "rms_norm.py": "rms_norm(float16[rows, 4096], float16[4096], 1e-6)",
}
AUDITED = ("flip", "cat", "cumsum", "torch.neg", "torch.softmax", "torch.amax")
CUB = ("cub_select_if", "cub_select_flagged", "cub_select_unique")
# Ratios of times, and a share of a copy's bandwidth.
MOST_FOR_64_BITS, MOST_OF_BASELINE, LEAST_OF_COPY = 1.03, 1.0, 0.8
MOVES_LIKE_A_COPY = re.compile(r"replication_pad1d|contiguous|upsample_nearest(_exact)?3d$")
SECONDS_FOR_A_STEP = 420
SHARD_MEMORY = 3 * 2**30


@dataclass(frozen=True)
class Step:
    part: str
    name: str
    words: Sequence[str]
    # A faulty example must fail.
    status: int = 0
    needs_quiet: bool = False


def past_2_32(least_output_bytes: int = 0) -> list[Case]:
    """Returns each operator's cheapest case past 2^32 that writes at least so much."""
    from index64.describe.modules import REFERENCES
    from index64.model.origin import origins_in

    origins = (each for each in origins_in(REFERENCES) if not each.name.endswith("_plain"))

    def is_large(case: Case) -> bool:
        written = sum(spec.nbytes for spec in case.outputs.values())
        return case.max_offset > 2**32 and written >= least_output_bytes

    large = (list(filter(is_large, all_cases(each))) for each in origins)
    return [min(each, key=lambda case: case.tensor_bytes) for each in large if each]


def steps(device: str, parts: Sequence[str]) -> Iterator[Step]:
    on_gpu, here = device != "host", f"--device={device}"
    ours = [] if on_gpu else ["contiguous", "-k", "small"]
    yield Step("quick", "quick", ["index64", "run", here, *ours, *["-n4"] * on_gpu])
    if on_gpu and "large" in parts:
        # Only outputs are sharded, so they must be larger than the memory.
        for mode, memory in (("full", 0), ("sharded", SHARD_MEMORY)):
            chosen = " or ".join(case.id for case in past_2_32(memory))
            words = ["index64", "run", here, "--tier=nightly", "-n2", f"--mode={mode}"]
            yield Step(
                "large", mode, [*words, *[f"--memory={memory}"] * bool(memory), "-k", chosen]
            )
    if on_gpu:
        yield Step("cub", "cub", ["index64", "run", here, *CUB])
        tests = ["tests/test_host_cuda.py", "tests/test_ptx.py", "tests/test_cuda_build.py"]
        words = ["pytest", "-q", "-n4", *tests, "-k", "not builds_and_links and not warnings"]
        yield Step("device", "device", words)
    for file, call in CALLS.items() if on_gpu else [next(iter(CALLS.items()))]:
        is_probed = bundled_clang() or file.endswith(".py")
        for name in (file, file.replace(".", "_fixed.")):
            for place in dict.fromkeys([device, "host" if is_probed else device]):
                words = ["index64", "check", f"examples/{name}", "--call", call, "--up-to=40GiB"]
                words += [f"--device={place}", "-k", "small or past_int32 or past_uint32"]
                yield Step("examples", f"{name} on {place}", words, status=int(name == file))
    if on_gpu:
        words = ["index64", "fix", "examples/rms_norm.py", "--call", CALLS["rms_norm.py"]]
        yield Step("fix", "fix", [*words, "--up-to=40GiB", "-k", "small or past_int32"])
    words = ["--device=cuda", "--tier=nightly", *AUDITED] if on_gpu else ["--device=cpu", "flip"]
    yield Step("audit", "audit", ["index64", "audit", *words])
    words = (
        ["-k", "not plain and not resources and not brief"]
        if on_gpu
        else ["examples/test_embed.py", "embed_fixed", "-k", "not resources"]
    )
    yield Step("bench", "bench", ["index64", "bench", here, *words], needs_quiet=True)


def run(step: Step, folder: Path) -> tuple[int | None, float]:
    """Its status, or None if it did not end, and its time."""
    option = "--index64-report" if step.words[0] == "pytest" else "--report"
    command = [sys.executable, "-m", *step.words, f"{option}={folder / step.name}"]
    started, status = time.monotonic(), None
    with (folder / f"{step.name}.log").open("wb") as log:
        process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
        try:
            status = process.wait(SECONDS_FOR_A_STEP)
        except subprocess.TimeoutExpired:
            process.terminate()  # it then writes its report
            process.wait()
    print(f"{step.name}: status {status}", flush=True)
    return status, time.monotonic() - started


def missed_targets(benchmarks) -> Iterator[str]:
    for group in (each for each in side_by_side(benchmarks) if not each.on_host):
        for ratio in group.ratios:
            most = {"int32": MOST_FOR_64_BITS, "baseline": MOST_OF_BASELINE}
            if ratio.value > most.get(ratio.second.variant, float("inf")):
                yield f"{group.title}: {ratio.name} is {ratio.value:.2f}"
        shipped = group.variants.get("auto")
        share = shipped and group.share_of_copy(shipped)
        if share and share < LEAST_OF_COPY and MOVES_LIKE_A_COPY.match(group.op):
            yield f"{group.title}: {share:.0%} of a copy's bandwidth"


def shortfalls(step: Step, status: int | None, folder: Path) -> Iterator[str]:
    if status != step.status:
        what = "it did not end" if status is None else f"its status is {status}, not {step.status}"
        yield f"{what}; see {step.name}.log"
    # The host's run of an example is there only to agree with the GPU's.
    has_no_report = step.words[0] == "pytest" or step.part == "fix"
    if has_no_report or step.status or step.name.endswith(" on host"):
        return
    try:
        report = read_report(folder / step.name)
    except Index64Error as error:
        yield str(error)
        return
    yield from (f"{e.case.id}: {first_line(e.case.reason)}" for e in faults(report.cases))
    if unsettled := sum(map(is_unsettled, report.cases)):
        yield f"{unsettled} of {len(report.cases)} cases are not settled"
    if step.name == "sharded":
        yield from (f"{case.id} took one shard" for case in report.cases if case.shards == 1)
    yield from missed_targets(report.benchmarks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--report", type=Path, default=ROOT / "index64-report" / "gpu")
    given = parser.parse_args()
    from index64.fixtures.devices import resolve_devices

    try:
        resolve_devices([given.device])
    except Index64Error as error:
        parser.error(str(error))
    parts, folder = given.part or PARTS, given.report.absolute()
    chosen = [each for each in steps(given.device, parts) if each.part in parts]
    if not chosen:
        parser.error("that part needs a GPU")
    folder.mkdir(parents=True, exist_ok=True)

    # Most of the time goes to compilers. The steps take turns at the GPU's memory by themselves.
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
        begun = {e.name: pool.submit(run, e, folder) for e in chosen if not e.needs_quiet}
    ended = {e.name: run(e, folder) if e.needs_quiet else begun[e.name].result() for e in chosen}

    rows, is_short = [], False
    for step in chosen:
        status, seconds = ended[step.name]
        found = list(shortfalls(step, status, folder))
        rows += [[step.part, step.name, f"{seconds:.0f} s", each] for each in found or ["-"]]
        is_short |= bool(found)
    twins = {name: name.replace(f" on {given.device}", " on host") for name in ended}
    pairs = [
        (ended[e][0], ended[twin][0]) for e, twin in twins.items() if e != twin and twin in ended
    ]
    agreed = sum(ours == theirs and ours in (0, 1) for ours, theirs in pairs)
    notes = [f"The host and the GPU agree on {agreed} of {len(pairs)} examples."] * bool(pairs)
    notes += ["This ran on the host, and says nothing of a GPU."] * (given.device == "host")
    table = tables.Table(["part", "step", "time", "what falls short"], rows, 4, notes)
    print("", terminal.aligned(table), f"Logs and reports: {folder}", sep="\n")
    return int(is_short)


if __name__ == "__main__":
    sys.exit(main())
