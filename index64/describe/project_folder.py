"""Finds a project's folder, in which its index64.toml and its index64-known.toml lie."""

from pathlib import Path

NAME = "index64.toml"


def nearest(folder: Path) -> Path | None:
    """Returns the project file of this folder, or of one above it."""
    places = (each / NAME for each in (folder, *folder.parents))
    return next((each for each in places if each.is_file()), None)


def home_of(folder: Path) -> Path:
    """Returns the folder of the nearest project file, or else this one.

    A project file may be a link. The project is where the link is, not where it points.
    """
    found = nearest(folder)
    return (found.parent if found else folder).resolve()
