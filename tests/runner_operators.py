"""Python callables, sound and faulty. Tests import the module, so pytest collects none of them."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

import psutil
import torch

from index64 import Input, Operator, Output, Refused, Size

MIB = 2**20
WIDE = 64 * MIB + 3
# In the first shard, in the last, and in between.
SPOILED = [5, WIDE // 2, WIDE - 1]


def copy(x, out):
    out.copy_(x)


def copier(name, kernel=copy, lengths=(1001,), dtype=torch.int16, values=None, **changes):
    description = {
        "tensors": lambda p: {
            "x": Input(p.dtype, (p.n,), values=values),
            "out": Output(p.dtype, (p.n,)),
        },
        "launch": lambda kernel, t, p: kernel(t.x, t.out),
        "golden": lambda t, p, box: t.x[box],
        "sizes": [Size(f"n{n}", {"n": n}) for n in lengths],
    }
    return Operator(name, kernel=kernel, dtypes=[dtype], **description | changes)


def segfault(*_):
    ctypes.string_at(0)


def divide_by_zero(*_):
    return 1 / 0


def decline(*_):
    raise Refused("too long")


def spoil(x, out):
    out.copy_(x)
    out[[at for at in SPOILED if at < len(out)]] = 252


def write_input(x, out):
    out.copy_(x)
    x[0] = 1


def overrun(x, out):
    out.copy_(x)
    ctypes.memset(out.data_ptr() + out.nbytes, 0, out.itemsize)


def all_but_last(x, out):
    out[:-1] = x[:-1]


def hang(*_):
    """It holds the GIL, as a stuck extension does, and says where it is."""
    Path(f"hung-{os.getpid()}").touch()
    ctypes.PyDLL(None).sleep(600)


def kill_our_parent(*_):
    nursery = psutil.Process().parent()
    nursery.parent().kill()
    time.sleep(600)


def alone(x, out):
    """Fails if another launch in this folder is under way."""
    Path("busy").mkdir()
    time.sleep(0.2)
    Path("busy").rmdir()
    out.copy_(x)


THE_POISON = range(255, 256)

OPERATORS = [
    copier("sound"),
    copier("segfaults", segfault),
    copier("hangs", lambda *_: time.sleep(600)),
    copier("killed", lambda *_: os.kill(os.getpid(), signal.SIGKILL)),
    copier("exits", lambda *_: sys.exit(0)),
    copier("declines", decline),
    copier("golden_raises", golden=divide_by_zero),
    copier("golden_crashes", golden=segfault),
    copier("golden_misshapen", golden=lambda t, p, box: t.x[:2]),
    copier("script_raises", spoil, script=divide_by_zero),
    copier("writes_input", write_input),
    copier("overruns", overrun),
    copier("writes_poison", dtype=torch.uint8, values=THE_POISON),
    copier("leaves_poison", all_but_last, dtype=torch.uint8, values=THE_POISON),
    copier("wide", lengths=[WIDE], dtype=torch.uint8),
    copier("wide_spoiled", spoil, lengths=[WIDE], dtype=torch.uint8),
    copier("wide_whole", lengths=[WIDE], dtype=torch.uint8, modes=["full"]),
]


def named(*names):
    return [operator for name in names for operator in OPERATORS if operator.name == name]
