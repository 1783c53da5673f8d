"""How long index64's own commands take, each beside a yardstick that takes turns with it."""

import importlib.util
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from index64.describe.modules import REFERENCES
from index64.engine.runner import Runner
from index64.fixtures.devices import Device
from index64.model.cases import all_cases
from index64.model.errors import Index64Error
from index64.model.origin import Origin
from index64.model.results import BenchmarkResult, Variant
from index64.model.settings import Settings

Work = Callable[[], object]
PADDING = Origin(REFERENCES, "replication_pad1d")
_SCALE, _FIXED = Path(__file__).with_name("scale.cu"), Path(__file__).with_name("scale_fixed.cu")
_CALL = "scale(float32[rows, cols], out(float32[rows, cols]), rows, cols, 0.5)"
_ENTRY = '[[check]]\nname = "s{0}"\nfiles = ["scale.cu"]\ncall = "{1}"\nwhere = {{ cols = {0} }}\n'
_FEW_ENTRIES = 2
_PAGES, _HEADS = "float16[pages, 16, 64]", "float16[32, length, 64]"
_TRITON_CALLS = {
    "paged attention": f"paged_attention(float16[8, 16, 64], {_PAGES}, {_PAGES}, "
    "index(int32[8, 32], pages), lengths(int32[8], 512))",
    "causal attention": f"causal_attention({_HEADS}, {_HEADS}, {_HEADS})",
    "matmul, 8 configurations": "matmul(float16[rows, 4096], float16[4096, 4096])",
}


def _beside(
    label: str, yardstick: Work, works: Mapping[str, Work], rounds: int
) -> Iterator[BenchmarkResult]:
    times: dict[Work, list[float]] = {work: [] for work in (yardstick, *works.values())}
    for _ in range(rounds):
        for work, seconds in times.items():
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
    for case, work in works.items():
        sides: dict[Variant, tuple[str, Work]] = {
            "auto": ("", work),
            "baseline": (label, yardstick),
        }
        for variant, (name, timed) in sides.items():
            taken = statistics.median(times[timed]), tuple(times[timed])
            yield BenchmarkResult("index64", case, "", "host", variant, name, 0, *taken)


def _python(folder: Path, status: int, *words: str) -> None:
    done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode != status:
        raise Index64Error(f"python {words[1]} ended with {done.returncode}: {done.stderr[-300:]}")


def _check(folder: Path, *words: str) -> Work:
    """Returns the work of checking the faulty example.

    The file has a fault, so the time includes its diagnosis.
    """
    (folder / "scale.cu").write_bytes(_SCALE.read_bytes())
    return partial(_python, folder, 1, "-m", "index64", "check", "--device=host", *words)


def check(folder: Path) -> Iterator[BenchmarkResult]:
    run = _check(folder, "scale.cu", "--call", _CALL)

    def edit_and_run() -> None:
        with (folder / "scale.cu").open("a") as source:
            source.write(f"// {uuid.uuid4()}\n")
        run()

    words = "-m", "index64", "check", "--device=host", str(_FIXED), "--call", _CALL
    run_fixed = partial(_python, folder, 0, *words)
    run()
    run_fixed()
    works: dict[str, Work] = {
        "check, built": run,
        "check, after an edit": edit_and_run,
        "check, the fixed file": run_fixed,
    }
    return _beside("import torch", partial(_python, folder, 0, "-c", "import torch"), works, 3)


def fix(folder: Path) -> Iterator[BenchmarkResult]:
    def of_a_new_file(command: str, status: int) -> None:
        """Runs a command on a file that has never been built.

        A patch's builds are always new, so the check's must be too.
        """
        (folder / "scale.cu").write_text(f"{_SCALE.read_text()}// {uuid.uuid4()}\n")
        words = "-m", "index64", command, "--device=host", "scale.cu", "--call", _CALL
        _python(folder, status, *words)

    works = {"fix, after an edit": partial(of_a_new_file, "fix", 0)}
    return _beside("its check", partial(of_a_new_file, "check", 1), works, 1)


def triton_checks(folder: Path) -> Iterator[BenchmarkResult]:
    if not importlib.util.find_spec("triton"):
        return iter(())
    words = "-m", "index64", "check", "--device=host", "--memory=2GiB"
    file = str(Path(__file__).with_name("tile_kernels.py"))
    works = {
        f"check, {name}": partial(_python, folder, 0, *words, file, f"--call={call}")
        for name, call in _TRITON_CALLS.items()
    }
    return _beside("import torch", partial(_python, folder, 0, "-c", "import torch"), works, 3)


def project_file(folder: Path) -> Iterator[BenchmarkResult]:
    def of(entries: int) -> Work:
        text = "".join(_ENTRY.format(64 + number, _CALL) for number in range(entries))
        (folder / f"{entries}.toml").write_text(text)
        return _check(folder, f"{entries}.toml", "--fresh")

    few, many = of(_FEW_ENTRIES), of(10 * _FEW_ENTRIES)
    few()
    return _beside("a tenth of them", few, {f"check, {10 * _FEW_ENTRIES} entries": many}, 1)


def shards(folder: Path) -> Iterator[BenchmarkResult]:
    case = next(each for each in all_cases(PADDING) if each.size.tier == "quick")
    settings = Settings(mode="sharded", memory=2**29)
    with closing(Runner(settings, [Device("host")], folder.name)) as runner:

        def run(extent: int) -> None:
            if (result := runner.run(replace(case, extent=extent))).outcome != "passed":
                raise Index64Error(f"{result.id}: {result.reason}")

        run(100)
        # So large that a tenth fills its window too.
        tenth = case.size.extent // 6
        works = {"a case in 512 MiB": partial(run, 10 * tenth)}
        yield from _beside("a tenth of it", partial(run, tenth), works, 1)


MEASURES = (check, fix, triton_checks, project_file, shards)
