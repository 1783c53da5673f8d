"""Says which edits might mend a fault, in whichever language its line is."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from index64.backends.cuda import widening as cuda
from index64.backends.cuda.source.files import read_source
from index64.backends.triton import widening as triton
from index64.model.errors import BuildError
from index64.model.results import CaseResult, Edit

Proposal = tuple[Edit, ...]


def is_curable(fault: CaseResult) -> bool:
    """Tells whether a wider integer in the user's code can mend the fault."""
    overflow = fault.overflow
    return bool(overflow and overflow.kind != "rounding" and not overflow.in_library)


def proposals(fault: CaseResult, files: Iterable[Path]) -> list[Proposal]:
    """Returns the ways to mend a fault, the best first. `files` are the others of its build."""
    name, _, line = (fault.location or "").rpartition(":")
    if not (fault.overflow and is_curable(fault) and (file := Path(name).absolute()).is_file()):
        return []
    with suppress(BuildError):
        if file.suffix == ".py":
            found = triton.proposals(file, int(line), fault.overflow)
        else:
            texts = {each: read_source(each) for each in (file, *files) if each.suffix != ".py"}
            found = cuda.proposals(texts, file, int(line), fault.overflow)
        return list(dict.fromkeys(map(tuple, found)))
    return []


def after_an_error(file: Path, line: int, error: str) -> Proposal:
    """Returns the edits that may mend a line which no longer compiles after a widening."""
    with suppress(BuildError):
        if file.suffix == ".py":
            return tuple(triton.after_an_error(file, line, error))
        return tuple(cuda.after_an_error({file: read_source(file)}, file, line))
    return ()
