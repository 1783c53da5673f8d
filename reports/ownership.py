"""The one owner of a report's folder: it decides which run has it, and what is left in it.

From the moment that a run claims the folder, no earlier verdict in it can pass for that run's.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from index64.model.errors import Index64Error
from index64.model.results import Report
from index64.model.settings import Settings
from index64.reports import folder
from index64.reports.store import read_report, resumable, write_report


def _write_unfinished(place: Path, *notices: str) -> None:
    folder.clear(place)
    write_report(Report({"complete": False, "notices": list(notices)}, []), place)


def claim(settings: Settings, keeps_report: bool = False) -> Settings:
    """Takes the folder for a run, and puts an unfinished report in place of an earlier one.

    If another run has the default folder, this takes NAME-2 and so on. It returns the settings with
    the folder that it took. A second claim by the same process changes nothing.
    """
    wanted = settings.report
    keeps_report = keeps_report or (settings.resume and resumable(wanted) is not None)
    may_move = wanted == Settings.report and not settings.resume
    numbered = (Path(f"{wanted}-{number}") for number in count(2))
    place = wanted
    while True:
        try:
            if folder.take(place) and not keeps_report:
                _write_unfinished(place)
            return replace(settings, report=place)
        except folder.Busy:
            if not may_move:
                raise
        place = next(numbered)


@contextmanager
def for_a_command(settings: Settings) -> Iterator[Settings]:
    """Holds the folder during a command, and leaves in it the error that ends one early.

    A mistyped command makes no folder, so only one that exists is claimed from the start.
    """
    settings = claim(settings) if settings.report.is_dir() else settings
    place = settings.report
    try:
        yield settings
    except Index64Error as error:
        is_begun = folder.is_taken(place) and not settings.resume
        if is_begun and "started" not in read_report(place).run:
            _write_unfinished(place, str(error))
        raise
    finally:
        folder.release(place)


def write_merged(report: Report, place: Path, parts: Sequence[Path]) -> None:
    """Writes a merged report. If the folder holds one of the parts, that lasts until then."""
    folder.take(place)
    try:
        is_a_part = any(place.resolve() in (e.resolve(), e.resolve().parent) for e in parts)
        folder.clear(place, but=(folder.REPORT, folder.JOURNAL) if is_a_part else ())
        write_report(report, place)
    finally:
        folder.release(place)
