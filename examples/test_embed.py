"""An operator with a golden, for plain pytest. `embed` fails, and `embed_fixed` passes."""

import torch

from index64 import Input, Kernel, Operator, Output, Size, indices, matrix_sizes


def embedding(name: str, source: str) -> Operator:
    return Operator(
        name,
        kernel=Kernel(source, "embed<{T}>"),
        dtypes=[torch.float16, torch.float32],
        tensors=lambda p: {
            "table": Input(p.dtype, (p.rows, p.dim)),
            "ids": indices(torch.int32, (p.count,), p.rows),
            "out": Output(p.dtype, (p.count, p.dim)),
        },
        launch=lambda embed, t, p: embed(t.table, t.ids, t.out, p.count, p.dim),
        # Any box of the output, computed alone: box[0] is its rows, and box[1] its columns.
        golden=lambda t, p, box: t.table[:, box[1]][t.ids[box[0]].long()],
        sizes=[
            Size("small", {"rows": 50, "dim": 24, "count": 9}),
            *matrix_sizes(
                "table",
                lambda rows, dim: {"rows": rows, "dim": dim, "count": 9} if rows < 2**31 else None,
            ),
        ],
    )


OPERATORS = [embedding("embed", "embed.cu"), embedding("embed_fixed", "embed_fixed.cu")]
