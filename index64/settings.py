"""The options of one run."""

import re
from dataclasses import dataclass
from pathlib import Path

from index64.errors import Index64Error

TIERS = ("quick", "nightly")
MODE_CHOICES = ("auto", "full", "sharded", "probe")


@dataclass(frozen=True, kw_only=True)
class Settings:
    tier: str = "quick"
    mode: str = "auto"
    devices: tuple[str, ...] = ("auto",)
    memory: int | None = None
    timeout: float | None = None
    strict: bool = False
    known: Path | None = None
    split: tuple[int, int] | None = None
    report: Path = Path("index64-report")


def parse_split(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise Index64Error(f"--split takes I/N with I from 1 to N, such as 2/4, not {text!r}")
    return int(match[1]), int(match[2])


def parse_timeout(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0.0
    if not 0 < seconds < float("inf"):
        raise Index64Error(f"--timeout takes a number of seconds above 0, not {text!r}")
    return seconds


HELP = {
    "tier": "quick verifies one size past 2^31 and probes the rest; nightly verifies them all",
    "mode": "auto runs in full what fits, shards what does not, and probes the largest sizes",
    "device": "auto, host, host:N, cuda or cuda:N; give it again to spread shards over several",
    "memory": "the most memory to use on each device, such as 8GiB",
    "timeout": "the longest that one launch may take; by default it follows the size",
    "split": "run part I of N, divided evenly by cost",
    "strict": "also fail on a skip, a refusal, or a known failure that passes",
    "known": "a list of expected failures",
    "report": "where report.json, junit.xml, summary.md and index.html go",
}
