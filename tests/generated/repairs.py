"""Has `index64 fix` mend generated kernels, and holds each patch to exact arithmetic.

python -m generated.repairs FIRST_SEED COUNT, from tests/, prints each miss and then the counts.

A faulty twin has one narrow step. Its patched lines are evaluated here on exact peaks, with C's
rule that an operation is as wide as its wider operand. A search then looks for an allowed size at
which some value passes its type.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace

from generated.kernels import LIMITS, Let, Pair, cdiv
from generated.languages import LANGUAGES, Triton
from generated.trial import can_break

_WIDE = 2**63 - 1
_TYPES = {"int64_t": _WIDE, "tl.int64": _WIDE, "tl.int32": LIMITS["int"], **LIMITS}
_TYPES["tl.uint32"] = LIMITS["unsigned"]
_NARROW = re.compile(r"\b(int|unsigned|tl\.u?int32)\b")


@dataclass
class Peak:
    """The largest value of an expression, and the most that its type holds."""

    value: int
    limit: int = _WIDE

    def __post_init__(self):
        if self.value > self.limit:
            raise OverflowError

    def to(self, limit):
        return Peak(self.value, limit)

    def _with(self, other, operation):
        other = other if isinstance(other, Peak) else Peak(other, LIMITS["int"])
        return Peak(operation(self.value, other.value), max(self.limit, other.limit))

    def __add__(self, other):
        return self._with(other, int.__add__)

    def __mul__(self, other):
        return self._with(other, int.__mul__)


class Patched:
    """A pair whose narrow step is now these lines."""

    def __init__(self, pair, lines):
        self._pair, self._lines = pair, lines

    def __getattr__(self, name):
        return getattr(self._pair, name)

    def _peaks(self, sizes):
        known = {**vars(sizes), "cdiv": cdiv, "least": min, "done": 0}
        grid = [*(eval(each, known) for each in self.grid), 1, 1]
        peaks = {**vars(sizes), "lane": self.threads - 1, "done": sizes.lines - 1}
        for axis, count in zip("xyz", grid, strict=False):
            peaks |= {f"block_{axis}": count - 1, f"blocks_{axis}": count}
        for step in (each for each in self.steps if hasattr(each, "name")):
            # A loop's own peak is past its end, where its body does not run.
            is_loop = hasattr(step, "stop")
            if is_loop or step.peak:
                peaks[step.name] = eval(step.stop, known) - 1 if is_loop else step.peak(sizes)
        return {name: Peak(value) for name, value in peaks.items()}

    def is_wrong(self, values):
        step, sizes, text = self.narrowed, self.sizes(values), " ".join(self._lines)
        if not _NARROW.search(text):
            return False
        if not (isinstance(step, Let) and self.in_operands) or text.startswith("def "):
            return self._pair.is_wrong(values)
        value = text.partition(" = ")[2].rstrip(";").replace("static_cast<int64_t>", "int64_t")
        names = {e: partial(Peak.to, limit=_TYPES[e]) for e in (*LIMITS, "int64_t")}
        tl = SimpleNamespace(cast=Peak.to, **{e[3:]: v for e, v in _TYPES.items() if "." in e})
        try:
            eval(value, {**self._peaks(sizes), **names, "tl": tl})
        except OverflowError:
            return True
        return False


def _is_breakable(pair, language):
    return any(can_break(pair, each) for each in {False, pair.takes_views and language is Triton})


def outcome(pair, language, folder):
    text, file = language([pair]), Path(folder, f"pair_{pair.seed}.{language.suffix}")
    file.write_text("\n".join([*text.lines, ""]))
    pins = [f"--where={name}={value}" for name, value in pair.pins.items()]
    command = [sys.executable, "-m", "index64", "fix", file.name, "--apply", *pins]
    command += [f"--call={text.call(pair, True)}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        return "not mended", done.stdout + done.stderr
    lines = file.read_text().split("\n")
    narrow = [
        lines[at].strip() for at, old in enumerate(text.lines) if _is_step(text, pair, at, old)
    ]
    if _is_breakable(Patched(pair, narrow), language):
        return "patched, and still wrong", done.stdout
    return "mended", ""


def _is_step(text, pair, at, line):
    """The line that first misreads the step may be blamed too, but has no narrow type."""
    return at + 1 in text.blamed[pair.seed] and bool(_NARROW.search(line))


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed, language in product(range(first, first + count), LANGUAGES):
            if _is_breakable(pair := Pair(seed), language):
                found, told = outcome(pair, language, scratch)
                counts[language.__name__, found] += 1
                print(f"{language.__name__} seed {seed}: {found}\n{told}".strip(), flush=True)
    print(dict(sorted(counts.items())))
