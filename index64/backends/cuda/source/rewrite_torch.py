"""Makes a torch extension take CPU tensors for CUDA ones, and drops its Python bindings."""

import re
from collections.abc import Iterable, Iterator

from index64.backends.cuda.source.tokens import Edit, Token, apply_edits, partner, spell, tokenize

_BINDING = re.compile(r"PYBIND11_MODULE|(STABLE_)?TORCH_LIBRARY\w*")
_BEYOND_TENSORS = re.compile(
    r"\b(py::|pybind11|Py[A-Z_])"
    r"|\btorch::(autograd|cuda|fft|jit|nn|special|NoGradGuard|Custom|class_|wrap_|RegisterOp)"
)


def extension_edits(text: str) -> list[Edit]:
    tokens = tokenize(text)
    return [*_bindings(tokens), *_devices(tokens)]


def needs_whole_torch(texts: Iterable[str], *, with_bindings: bool) -> bool:
    """Whether the files use more of torch than its tensors."""
    if not with_bindings:
        texts = (apply_edits(text, _bindings(tokenize(text))) for text in texts)
    return any(_BEYOND_TENSORS.search(spell(tokenize(text))) for text in texts)


def _bindings(tokens: list[Token]) -> Iterator[Edit]:
    for index, token in enumerate(tokens[:-1]):
        if _BINDING.fullmatch(token.text) and not token.directive and tokens[index + 1].text == "(":
            opening = (partner(tokens, index + 1) or index) + 1
            is_block = opening < len(tokens) and tokens[opening].text == "{"
            if is_block and (close := partner(tokens, opening)):
                yield Edit(token.start, tokens[close].end, "")


def _devices(tokens: list[Token]) -> Iterator[Edit]:
    words = ["", "", "", "", "", *(token.text for token in tokens), "", ""]
    for index, token in enumerate(tokens):
        before, after = words[index : index + 5], words[index + 6 : index + 8]
        is_method_call = before[-1] in (".", "->") and after == ["(", ")"]
        if token.text == "is_cuda" and is_method_call:
            # Tensor::type() has no is_cpu().
            through_type = before[1:] == ["type", "(", ")", "."]
            yield Edit(
                tokens[index - 4].start if through_type else token.start, token.end, "is_cpu"
            )
        elif token.text == "cuda" and is_method_call:
            yield Edit(token.start, token.end, "cpu")
        elif token.text in ("get_device", "get_device_index") and is_method_call:
            yield Edit(token.start, tokens[index + 2].end, f"{token.text}() * 0")
        elif token.text == "kCUDA" and "case" not in before[-3:]:
            yield Edit(token.start, token.end, "kCPU")
        elif (
            token.text == "CUDA"
            and before[-2] in ("DeviceType", "Backend")
            and "case" not in before
        ):
            yield Edit(token.start, token.end, "CPU")
        elif re.fullmatch(r'"cuda(:\d+)?"', token.text) and before[-2] in (
            "device",
            "Device",
            "to",
        ):
            yield Edit(token.start, token.end, '"cpu"')
