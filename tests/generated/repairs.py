"""Has `index64 fix` mend generated kernels, and holds each patch to the arithmetic.

python -m generated.repairs FIRST_SEED COUNT, from tests/, prints each miss and then the tally.

A faulty twin has one narrow step. Its patch is exact if it leaves no narrow type on that step.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

from generated.kernels import Pair
from generated.languages import LANGUAGES

_NARROW = re.compile(r"\b(int|unsigned|tl\.u?int32)\b")


def outcome(pair, language, folder):
    text, file = language([pair]), Path(folder, f"pair_{pair.seed}.{language.suffix}")
    file.write_text("\n".join([*text.lines, ""]))
    pins = [f"--where={name}={value}" for name, value in pair.pins.items()]
    command = [sys.executable, "-m", "index64", "fix", file.name, "--apply", *pins]
    command += [f"--call={text.call(pair, True)}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        return "not mended", done.stdout + done.stderr
    if not done.stdout:
        return "has no fault at these pins", ""
    line = file.read_text().split("\n")[text.blamed[pair.seed][0] - 1]
    return ("still narrow", done.stdout) if _NARROW.search(line) else ("mended", "")


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    tally = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed, language in product(range(first, first + count), LANGUAGES):
            found, told = outcome(Pair(seed), language, scratch)
            tally[language.__name__, found] += 1
            print(f"{language.__name__} seed {seed}: {found}\n{told}".strip(), flush=True)
    print(dict(sorted(tally.items())))
