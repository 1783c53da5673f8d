"""A module that looks at its GPU as it is imported."""

import torch

from faults.triton_kinds import row_times_stride

IS_HOPPER = torch.cuda.is_available() and torch.cuda.get_device_capability()[0] == 9


def on_hopper(x, wide):
    return row_times_stride(x, wide or not IS_HOPPER)
