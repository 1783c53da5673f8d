"""Asks the compiler which functions a file has, and keeps its answer in the cache."""

import pickle
import re
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

from index64.backends.cuda.build import recipes
from index64.backends.cuda.build.errors import explain
from index64.backends.cuda.build.request import BuildRequest, Unit
from index64.backends.cuda.build.shim import including
from index64.backends.cuda.build.toolkit import toolkit
from index64.backends.cuda.lowering.clang import Clang, Job
from index64.backends.cuda.source import outline, syntax_tree
from index64.backends.cuda.source.files import own_folders, toolkit_folders
from index64.backends.cuda.source.signatures import Signature
from index64.emulator.build import headers
from index64.emulator.build.cache import build_once, digest_of, library_path
from index64.emulator.build.compiler_output import errors_in
from index64.emulator.build.store import cache_folder
from index64.emulator.build.toolchain import bundled_clang
from index64.model.activity import doing
from index64.model.errors import ToolchainError
from index64.model.lifetime import end_with_parent

_TREE = "-fsyntax-only", "-Xclang", "-skip-function-bodies", "-Xclang", "-ast-dump"
_LINE_MARKER = re.compile(r'^# (\d+) "(.*)".*\n', re.MULTILINE)
_LINES_OF_A_HEAD = 4


def functions_of(request: BuildRequest, unit: Unit) -> list[Signature]:
    """Returns those that the unit's own files declare."""
    if not bundled_clang():
        return list(map(Signature.of, outline.functions(unit)))
    kit, folders = toolkit(toolkit_folders(request.include_dirs)), own_folders(request.include_dirs)
    job, source = recipes.host_job(unit.values(), folders, kit), including(request, unit)
    readers = map(digest_of, Path(syntax_tree.__file__).parent.glob("s*.py"))
    product = library_path("functions", job, source, sorted(readers)).with_name("functions.pickle")

    def ask(folder: Path) -> Path:
        (file := folder / "unit.cpp").write_bytes(source.encode(errors="surrogateescape"))
        with doing(f"reading {next(iter(unit)).name}"):
            (answer := folder / "answer").write_bytes(pickle.dumps(_ask(request, unit, job, file)))
        return answer

    searched = [*folders, *{path.parent for path in unit}]
    kept = build_once(product, ask, searched, recipes.host_recipe((), kit).keyed_folders)
    signatures: list[Signature] = pickle.loads(kept.read_bytes())
    return signatures


def _ask(request: BuildRequest, unit: Unit, job: Job, file: Path) -> list[Signature]:
    # The build that follows needs the device half's prelude too, and a second core is idle.
    with ThreadPoolExecutor() as pool:
        halves = (Clang(str(cache_folder()), replace(job, on_device=e)) for e in (False, True))
        try:
            command, _ = pool.map(Clang.front_end, halves)
        except subprocess.CalledProcessError:
            raise ToolchainError(
                "clang cannot read the headers of CUDA or torch, as it says above"
            ) from None

    @cache
    def preprocessed() -> list[str]:
        done = subprocess.run([*command, "-E", file], capture_output=True, check=False)
        return _LINE_MARKER.split(done.stdout.decode(errors="replace"))

    reader = syntax_tree.Reader(unit, lambda place, name: _class_of(preprocessed(), place, name))
    listed = "-MD", "-MF", str(file.with_suffix(headers.LISTING))
    with (
        open(file.with_suffix(".txt"), "w+", errors="replace") as errors,
        subprocess.Popen(
            [*command, *_TREE, *listed, "-ferror-limit=0", str(file)],
            stdout=subprocess.PIPE,
            stderr=errors,
            errors="surrogateescape",
            preexec_fn=end_with_parent,
        ) as compiler,
    ):
        found = reader.signatures(compiler.stdout or ())
        compiler.wait()
        errors.seek(0)
        output = errors.read()
    if compiler.returncode:
        raise explain(request, unit, errors_in(output, unit), output)
    return found


def _class_of(pieces: Sequence[str], place: syntax_tree.Place, name: str) -> str:
    """Returns what stands before `::name` just above the place, once macros are expanded."""
    head = ""
    for first, file, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        if Path(file).name == Path(place.file).name:
            last = place.line - int(first) + 1
            head += " ".join(text.split("\n")[max(last - _LINES_OF_A_HEAD, 0) : max(last, 0)])
    qualifiers: list[str] = re.findall(rf"([\w:]+)\s*::\s*{name}\s*\(", head)
    return qualifiers[-1] if qualifiers else ""
