"""What the controller knows as a run starts, and hands to each xdist worker."""

import json
import math
from dataclasses import dataclass, field, replace
from typing import Any

import psutil
import pytest

from index64.fixtures.session import as_usage_error, settings_of
from index64.model.errors import Index64Error
from index64.model.settings import Settings, spell_split
from index64.plugin.code_record import first_change
from index64.reports.record import to_json
from index64.reports.text import counted

_OUTSET, _KEY = pytest.StashKey["Outset"](), "index64_outset"


@dataclass(frozen=True)
class Outset:
    deadline: float = math.inf
    # What --resume keeps, as JSON, by a case's id or `mutant_key`.
    finished: dict[str, Any] = field(default_factory=dict)
    notice: str | None = None
    # What those are results of. This run may import less.
    code: dict[str, str] = field(default_factory=dict)


def mutant_key(location: str | None, change: str) -> str:
    return f"{location}: {change}"


def _resumed(config: pytest.Config, settings: Settings) -> Outset:
    from index64.reports.store import resumable

    if not (earlier := resumable(settings.report)):
        return Outset()
    split = settings.split and spell_split(settings.split)
    now = {"tier": settings.tier, "mode": settings.mode, "devices": [*settings.devices]}
    for name, value in {**now, "split": split}.items():
        if earlier.run.get("options", {}).get(name, value) != value:
            raise Index64Error(f"cannot resume the run in {settings.report}: its {name} differs")
    if changed := first_change(config, code := earlier.run.get("code", {})):
        return Outset(notice=f"--resume kept no result, since {changed} has changed.")
    kept = (
        e for e in earlier.cases if e.outcome != "error" and e.cause not in ("budget", "memory")
    )
    finished = {each.id: to_json(each) for each in kept} | {
        mutant_key(each.location, each.change): to_json(each) for each in earlier.mutants
    }
    notice = f"Up to {counted(len(finished), 'result')} came from an earlier run, through --resume."
    return Outset(finished=finished, notice=notice if finished else None, code=code)


def outset_of(config: pytest.Config) -> Outset:
    if _OUTSET not in config.stash:
        settings = settings_of(config)
        if text := getattr(config, "workerinput", {}).get(_KEY):
            config.stash[_OUTSET] = Outset(**json.loads(text))
        else:
            deadline = settings.budget and psutil.Process().create_time() + settings.budget
            with as_usage_error():
                outset = _resumed(config, settings) if settings.resume else Outset()
            config.stash[_OUTSET] = replace(outset, deadline=deadline or math.inf)
    return config.stash[_OUTSET]


def hand_to(node: Any) -> None:
    node.workerinput[_KEY] = json.dumps(vars(outset_of(node.config)))
