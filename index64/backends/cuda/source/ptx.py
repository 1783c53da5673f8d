"""Turns an `asm` statement into C++ for the host: its operands, its registers, its predicates."""

import re
from collections.abc import Iterator, Sequence

from index64.backends.cuda.source.ptx_instructions import (
    NAMESPACE,
    TYPES,
    Instruction,
    NotKnown,
    Operand,
    statement,
)
from index64.backends.cuda.source.tokens import Token, partner, quote, spell

_REGISTERS = {"h": "uint16_t", "r": "uint32_t", "l": "uint64_t", "f": "float", "d": "double"}
_SPECIAL = {"tid": "threadIdx", "ntid": "blockDim", "ctaid": "blockIdx", "nctaid": "gridDim"}
_OF_THE_GPU = re.compile(
    r"%(clock|smid|nsmid|warpid|nwarpid|lanemask|globaltimer|gridid|envreg|pm)"
)
_STATEMENT = re.compile(r"\s*(?:([{}])|(?:@(!?)%?(\w+)\s+)?([\w.:]+)\s*([^;]*);)")
_OPERAND = re.compile(r"\{[^}]*\}|\[[^]]*\]|[^,\s][^,]*")


def translated(tokens: Sequence[Token]) -> str:
    """Of what stands between the statement's parentheses."""
    try:
        return f"do {{ {' '.join(_statements(tokens))} }} while (0)"
    except NotKnown as what:
        return f"::index64::host::needs_gpu({quote(f'inline PTX ({what})')}, __FILE__, __LINE__)"


def _text(literal: str) -> str:
    if raw := re.fullmatch(r'R"(\w*)\((.*)\)\1"', literal, re.DOTALL):
        return raw[2]
    if not literal.startswith('"'):
        raise NotKnown("a macro makes its text")
    return re.sub(r"\\[tr\n]", " ", literal[1:-1]).replace("\\n", "\n")


def _statements(tokens: Sequence[Token]) -> Iterator[str]:
    end = next((at for at, each in enumerate(tokens) if each.text in (":", "::")), len(tokens))
    text = re.sub(r"//.*", "", "".join(_text(each.text) for each in tokens[:end]))
    endings, number, at = [], 0, end
    while at < len(tokens) - 1:
        if tokens[at + 1].text == "(" and (close := partner(tokens, at + 1)):
            constraint, value = tokens[at].text.strip('"'), spell(tokens[at + 1 : close + 1])
            kind, name = _REGISTERS.get(constraint[-1:], "int64_t"), f"index64_{number}"
            if constraint[:1] in "=+":
                yield f"auto&& {name}_out = {value};"
                value = f"({name}_out)" if constraint[0] == "+" else f"({kind}{{}})"
                endings.append(f"{NAMESPACE}put({name}_out, {name});")
            yield f"{kind} {name} = {NAMESPACE}as<{kind}>{value};"
            number, at = number + 1, close
        at += 1
    text, at = text.rstrip().replace("%%", "%"), 0
    while at < len(text):
        if not (match := _STATEMENT.match(text, at)):
            raise NotKnown(text[at:].split()[0])
        brace, negated, predicate, name, rest = match.groups()
        if name == ".reg":
            yield _registers(rest)
        elif name:
            operands = [_operand(each.strip()) for each in _OPERAND.findall(rest)]
            code = statement(Instruction(name, operands))
            yield (
                f"if ({negated}index64_{predicate}) {{ {code} }}" if predicate else f"{{ {code} }}"
            )
        else:
            yield brace
        at = match.end()
    yield from endings


def _registers(declaration: str) -> str:
    kind, *names = re.findall(r"[\w<>]+", declaration)
    if kind not in TYPES:
        raise NotKnown(f".reg .{kind}")
    declared = []
    for name in names:
        stem, _, count = name.rstrip(">").partition("<")
        declared += [f"{stem}{n}" for n in range(int(count))] if count.isdecimal() else [stem]
    return " ".join(f"{TYPES[kind]} index64_{name}{{}};" for name in declared)


def _operand(text: str) -> Operand:
    if text[0] in "{[" or "|" in text:
        parts = re.split(r"[,+|]", text.strip("{}[]"))
        return [_value(each.strip()) for each in parts]
    return _value(text)


def _value(text: str) -> str:
    if special := re.fullmatch(r"%+(\w+)\.([xyz])", text):
        if special[1] in _SPECIAL:
            return f"{_SPECIAL[special[1]]}.{special[2]}"
    elif text.lstrip("%") == "laneid":
        return "::index64::host::lane_id()"
    elif re.fullmatch(r"0[fFdD][0-9a-fA-F]+", text):
        kind, suffix = ("float", "u") if text[1] in "fF" else ("double", "ull")
        return f"{NAMESPACE}as<{kind}>(0x{text[2:]}{suffix})"
    elif re.fullmatch(r"-?(0[xX][0-9a-fA-F]+|\d+)U?", text):
        return f"{NAMESPACE}Number{{static_cast<int64_t>({text})}}"
    elif re.fullmatch(r"-?\d+\.\d*(e[-+]?\d+)?", text):
        return f"{NAMESPACE}Real{{{text}}}"
    elif (name := re.fullmatch(r"(!?)%?(\w+)", text)) and not _OF_THE_GPU.match(text):
        return "" if text == "_" else f"{name[1]}index64_{name[2]}"
    raise NotKnown(text)
