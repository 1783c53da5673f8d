"""Whether the installed Triton is one whose IR the host can run."""

from importlib import metadata

_SUPPORTED = ("3.6", "3.7", "3.8", "3.9")


def host_problem() -> str | None:
    try:
        version = metadata.version("triton")
    except metadata.PackageNotFoundError:
        return "Triton is not installed: pip install 'index64[triton]'"
    if ".".join(version.split(".")[:2]) not in _SUPPORTED:
        supported = f"{_SUPPORTED[0]} to {_SUPPORTED[-1]}"
        return f"Triton {version} cannot run on the host, which takes {supported}"
    return None
