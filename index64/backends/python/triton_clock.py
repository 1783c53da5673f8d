"""Keeps Triton's compiling and tuning on a GPU from counting against a launch's timeout."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import torch
from triton.runtime import Autotuner, JITFunction

from index64.model.activity import doing


def _timed(
    measure: Callable[..., Any], launch: Callable[[], None], *args: Any, **kwargs: Any
) -> Any:
    # One run of each configuration stays under the timeout, so that a kernel that hangs is caught.
    launch()
    torch.accelerator.synchronize()
    with doing("tuning"):
        return measure(launch, *args, **kwargs)


@cache
def leave_out_of_timeouts() -> None:
    """Has Triton announce that work, from now on. A version that is laid out otherwise is left."""
    compile_kernel = getattr(JITFunction, "_do_compile", None)
    bench = getattr(Autotuner, "_bench", None)

    def compiling(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        assert compile_kernel
        with doing(f"compiling {kernel.__name__}"):
            return compile_kernel(kernel, *args, **kwargs)

    def tuning(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        assert bench
        with patch.dict(vars(tuner), do_bench=partial(_timed, tuner.do_bench)):
            return bench(tuner, *args, **kwargs)

    if compile_kernel:
        JITFunction._do_compile = compiling
    if bench:
        Autotuner._bench = tuning
