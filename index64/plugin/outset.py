"""What the controller knows as a run starts, and hands to each xdist worker."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

import psutil
import pytest

from index64.fixtures.session import as_usage_error, settings_of
from index64.model.errors import Index64Error
from index64.model.settings import Settings, spell_split
from index64.reports.folder import JOURNAL, REPORT
from index64.reports.record import to_json

_OUTSET, _KEY = pytest.StashKey["Outset"](), "index64_outset"


@dataclass(frozen=True)
class Outset:
    deadline: float = math.inf
    # What --resume keeps, as JSON, by a case's id or `mutant_key`.
    finished: dict[str, Any] = field(default_factory=dict)


def mutant_key(location: str | None, change: str) -> str:
    return f"{location}: {change}"


def _finished(settings: Settings) -> dict[str, Any]:
    from index64.reports.store import read_report

    if not any((settings.report / name).exists() for name in (JOURNAL, REPORT)):
        return {}
    earlier = read_report(settings.report)
    if earlier.complete and not any(case.cause == "budget" for case in earlier.cases):
        return {}
    split = settings.split and spell_split(settings.split)
    now = {"tier": settings.tier, "mode": settings.mode, "devices": [*settings.devices]}
    for name, value in {**now, "split": split}.items():
        if earlier.run.get("options", {}).get(name, value) != value:
            raise Index64Error(f"cannot resume the run in {settings.report}: its {name} differs")
    kept = (
        e for e in earlier.cases if e.outcome != "error" and e.cause not in ("budget", "memory")
    )
    return {each.id: to_json(each) for each in kept} | {
        mutant_key(each.location, each.change): to_json(each) for each in earlier.mutants
    }


def outset_of(config: pytest.Config) -> Outset:
    if _OUTSET not in config.stash:
        settings = settings_of(config)
        if text := getattr(config, "workerinput", {}).get(_KEY):
            config.stash[_OUTSET] = Outset(**json.loads(text))
        else:
            deadline = settings.budget and psutil.Process().create_time() + settings.budget
            with as_usage_error():
                finished = _finished(settings) if settings.resume else {}
            config.stash[_OUTSET] = Outset(deadline or math.inf, finished)
    return config.stash[_OUTSET]


def hand_to(node: Any) -> None:
    node.workerinput[_KEY] = json.dumps(vars(outset_of(node.config)))
