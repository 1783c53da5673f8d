"""One output, written in several orders."""

from pathlib import Path

import torch

from index64 import Kernel, Operator, Output, Size

N = 2**27 + 4099
WAYS = ("rising", "falling", "spoils_the_start", "leaves_one", "one_wrong", "stops_halfway")


def golden(t, p, box):
    phase, length = box[0].start % 251, box[0].stop - box[0].start
    return torch.arange(251, dtype=torch.uint8).repeat(length // 251 + 2)[phase : phase + length]


fill = Operator(
    "fill",
    kernel=Kernel(Path(__file__).with_name("orders.cu"), "fill"),
    tensors=lambda p: {"out": Output(p.dtype, [N])},
    launch=lambda kernel, t, p: kernel(t.out, N, p.way),
    golden=golden,
    sizes=[Size(name, {"way": way}) for way, name in enumerate(WAYS)],
    dtypes=[torch.uint8],
    modes=["full", "sharded"],
)
