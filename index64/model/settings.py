"""The options of one run."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from index64.model.errors import Index64Error
from index64.model.options import option
from index64.model.units import parse_size, spell_size

_TIERS = ("quick", "nightly")
_MODES = ("auto", "full", "sharded", "probe")


def spell_split(split: tuple[int, int]) -> str:
    return "/".join(map(str, split))


def parse_split(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise Index64Error(f"--split takes I/N with I from 1 to N, such as 2/4, not {text!r}")
    return int(match[1]), int(match[2])


def _parse_seconds(flag: str, text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0.0
    if not 0 < seconds < float("inf"):
        raise Index64Error(f"{flag} takes a number of seconds above 0, not {text!r}")
    return seconds


def _seconds(flag: str, meaning: str) -> Any:
    return option(None, flag, "SECONDS", meaning, parse=partial(_parse_seconds, flag))


@dataclass(frozen=True, kw_only=True)
class Settings:
    tier: str = option("quick", "--tier", None, "nightly verifies what quick only probes", _TIERS)
    mode: str = option("auto", "--mode", None, "auto is full if that fits, else sharded", _MODES)
    devices: tuple[str, ...] = option(
        ("auto",), "--device", "DEVICE", "auto, host[:N] or cuda[:N]; repeat it to spread shards"
    )
    memory: int | None = option(
        None,
        "--memory",
        "SIZE",
        "the most to use on each device, such as 8GiB",
        parse=parse_size,
        spell=spell_size,
    )
    timeout: float | None = _seconds("--timeout", "the longest that one launch may take")
    budget: float | None = _seconds("--budget", "for the whole run; what is left over is partial")
    budget_each: float | None = _seconds("--budget-each", "the same for each kernel, builds aside")
    resume: bool = option(False, "--resume", None, "keep the results of an unfinished run")
    fresh: bool = option(False, "--fresh", None, "also run the entries that have not changed")
    strict: bool = option(
        False, "--strict", None, "also fail on a skip, a refusal, or a known failure that passes"
    )
    known: Path | None = option(None, "--known", "FILE", "a list of expected failures", parse=Path)
    split: tuple[int, int] | None = option(
        None, "--split", "I/N", "part I of N, by cost", parse=parse_split, spell=spell_split
    )
    report: Path = option(
        Path("index64-report"), "--report", "DIR", "where the report's files go", parse=Path
    )
