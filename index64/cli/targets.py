"""What bench and mutate work on: reference operators by name, or those in a user's test file."""

from collections.abc import Sequence
from pathlib import Path

from index64.cli.options import check_operator_names
from index64.errors import Index64Error


def resolve_targets(targets: Sequence[str]) -> tuple[str | Path, list[str]]:
    """The module or file to collect, and the operators to keep of it."""
    files = [Path(target) for target in targets if target.endswith(".py")]
    names = [target for target in targets if not target.endswith(".py")]
    if len(files) > 1:
        raise Index64Error("give one Python file at a time, or use pytest's --index64-… options")
    if files and not files[0].is_file():
        raise Index64Error(f"there is no file {files[0]}")
    if files:
        return files[0], names
    from index64.suites import test_reference

    check_operator_names(names, [each.name for each in test_reference.OPERATORS], "index64 list")
    return test_reference.__name__, names
