"""The `run` object of a report."""

import platform
from collections.abc import Sequence
from datetime import datetime, timezone
from importlib import metadata
from typing import TYPE_CHECKING, Any

from index64.model.settings import Settings, spell_split

if TYPE_CHECKING:
    from index64.fixtures.devices import Device


def start_of(settings: Settings) -> dict[str, Any]:
    return {
        "versions": {},
        "devices": [],
        "options": {
            **{name: value for name, value in vars(settings).items() if name != "report"},
            "devices": list(settings.devices),
            "known": settings.known and str(settings.known),
            "split": settings.split and spell_split(settings.split),
        },
        "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "seconds": 0.0,
        "complete": False,
        "planned": [],
        "notices": [],
    }


def setup_of(devices: Sequence["Device"], notices: Sequence[str]) -> dict[str, Any]:
    """Returns the part of the report's `run` that only a process with torch and the devices can
    tell.
    """
    import torch

    try:
        version = metadata.version("index64")
    except metadata.PackageNotFoundError:
        version = "checkout"
    versions = {"index64": version, "python": platform.python_version(), "torch": torch.__version__}
    return {
        "versions": versions | ({"cuda": torch.version.cuda} if torch.version.cuda else {}),
        "devices": [{"name": each.name, "description": each.description()} for each in devices],
        "notices": list(notices),
    }
