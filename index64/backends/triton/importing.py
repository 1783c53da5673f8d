"""Many modules ask for their GPU as they are imported. This works with no Triton too."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from index64.backends.python.pretended_gpu import pretended_gpu, with_nvidia_smi
from index64.backends.python.requirement import host_problem


@contextmanager
def importing(home: Path) -> Iterator[None]:
    if torch.cuda.is_available() or host_problem():
        yield
        return
    from index64.backends.cuda.extensions.importing import standing_in
    from index64.backends.triton.compiler import Session, without_a_gpu

    with (
        without_a_gpu(Session(lambda launch: None)),
        pretended_gpu(),
        with_nvidia_smi(),
        standing_in(home, None),
    ):
        yield
