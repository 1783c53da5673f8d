"""Runs those of an extension's `TORCH_LIBRARY` blocks that only compiled code can stand for.

An operator that is bound to a function by name needs no build until it is called. A lambda, a class
and a kernel for autograd do. Their files are built and loaded first, and so register for real.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch

from index64.backends.cuda.extensions.compiled import CompiledCode
from index64.backends.cuda.extensions.declared import Extension
from index64.backends.cuda.source import reach
from index64.backends.cuda.source.bindings import Bound, has_compiled_registration
from index64.backends.cuda.source.files import read_source, read_tree
from index64.backends.noting import Notebook
from index64.model.errors import BuildError


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _files_to_run(extension: Extension) -> Extension | None:
    """Narrows the extension to the files with such blocks, and those that the blocks call into."""
    if not (starts := [e for e in extension.files if has_compiled_registration(read_source(e))]):
        return None
    units = {file: read_tree(file, extension.include) for file in extension.files}
    files = reach.files_called({file: _words(units[file][file]) for file in starts}, units)
    name = f"TORCH_EXTENSION_NAME={extension.name.rpartition('.')[2]}"
    return replace(extension, files=tuple(files), define=(*extension.define, name))


def _watch_operator(code: CompiledCode, bound: Bound) -> None:
    namespace = getattr(torch.ops, str(bound.namespace))
    if packet := getattr(namespace, bound.name.partition(".")[0], None):
        for each in (packet, *(getattr(packet, name) for name in packet.overloads())):
            each._op = code.watched(each._op)


def register_compiled(extension: Extension, bindings: Iterable[Bound], notebook: Notebook) -> None:
    """Loads that code. Its launches are noted, though no entry can name a lambda or a method."""
    if not (needed := _files_to_run(extension)):
        return
    code = CompiledCode(needed, notebook, "operators")
    try:
        code.load()
    except BuildError as error:
        why = " ".join(str(error).split())[:300]
        notebook.remark(f"The lambdas, classes and gradients of {extension.name} are lost: {why}")
        return
    for bound in (each for each in bindings if each.namespace and each.is_lambda):
        _watch_operator(code, bound)
    if any("class_<" in read_source(file) for file in needed.files):
        method: Any = torch._C.ScriptMethod
        method.__call__ = code.watched(method.__call__)
