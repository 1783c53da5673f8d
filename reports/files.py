"""Reading and writing the files of a report, with errors that name the cause."""

import json
import re
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from index64.model.errors import Index64Error

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turns any trouble with a file into "cannot ACTION PATH: why"."""
    try:
        yield
    except OSError as error:
        raise Index64Error(f"cannot {action} {path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise Index64Error(f"cannot {action} {path}: it is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise Index64Error(f"cannot {action} {path}: it is damaged: {error}") from None
    except Index64Error as error:
        raise Index64Error(f"cannot {action} {path}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Returns a TOML file's tables. It is to be called within `explained`."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        raise Index64Error(f"it is not valid TOML: {error}") from None


def without_format(document: object, supported: int) -> dict[str, Any]:
    """Returns the rest of a document, once its "format" is known to be ours."""
    if not isinstance(document, dict) or "format" not in document:
        raise Index64Error(f'it has no "format", which should be {supported}')
    rest = dict(document)
    found = rest.pop("format")
    if type(found) in (int, float) and found > supported:
        raise Index64Error(
            f"it has format {found}, newer than the format {supported} that this index64 reads; "
            "upgrade index64"
        )
    if found != supported or found is True:
        raise Index64Error(f'its "format" is {json.dumps(found, default=str)}, not {supported}')
    return rest


def toml_value(value: object) -> str:
    """Spells a text, a number or a list of them."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def append_tables(path: Path, key: str, head: str, tables: Sequence[Sequence[str]]) -> None:
    """Appends tables, each as its lines, to a user's TOML file. A new file starts with `head`.

    The file is written in place, so that it keeps its mode, its owner and its links.
    """
    if not tables:
        return
    with explained("write", path):
        if path.is_symlink() and not path.exists():
            raise Index64Error("it is a link to a file that does not exist")
        is_new = not path.exists()
        before = b"" if is_new else path.read_bytes()
        if re.search(rf"^\s*{key}\s*=", before.decode(), re.MULTILINE):
            raise Index64Error(f"entries can only be added to those that start with [[{key}]]")
        text = head if not before.strip() else "" if before.endswith(b"\n") else "\n"
        text += "".join("\n" + "\n".join(lines) + "\n" for lines in tables)
        data = (text.replace("\n", "\r\n") if b"\r\n" in before else text).encode()
        with path.open("ab", buffering=0) as file:
            try:
                while data:
                    data = data[file.write(data) :]
            except BaseException:
                file.truncate(len(before))
                if is_new:
                    path.unlink()
                raise


def write_atomically(path: Path, text: str) -> None:
    """Writes a file so that a reader sees the old one or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    with explained("write", path):
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
