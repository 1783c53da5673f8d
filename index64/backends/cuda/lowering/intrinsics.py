"""What each of NVVM's intrinsics and of libdevice's functions does, mostly as a line of PTX.

In each formula `$0` and so on stand for the results, and then for the arguments.
"""

import re
from collections.abc import Callable, Sequence

from index64.backends.cuda.lowering.ptx import operand_name, translated
from index64.backends.cuda.lowering.ptx_syntax import NotKnown, cpp_bool
from index64.backends.cuda.lowering.ptx_warps import ELEMENTS

_TYPES = {"float": "f32", "double": "f64", "int": "s32", "uint": "u32", "ll": "s64", "ull": "u64"}
_TYPES |= {"half": "f16", "f": "f32", "d": "f64", "i32": "s32", "i64": "s64", "i16": "u16"}
_TYPES |= {"": "s32", "u": "u32", "f32": "f32", "f64": "f64"}
_ROUNDINGS = {"rn": "rn", "rz": "rz", "rd": "rm", "ru": "rp"}
_ROUNDING = "_(r[nzdu])"
_ELEMENT_BYTES = {"f16": 2, "bf16": 2, "tf32": 4, "f32": 4, "s32": 4, "f64": 8, "s8": 1, "u8": 1}


def _conversion(source: str, target: str, rounding: str) -> str:
    to_integer = "i" if _TYPES[target][0] != "f" else ""
    return f"cvt.{_ROUNDINGS[rounding]}{to_integer}.{_TYPES[target]}.{_TYPES[source]}"


def _atomic(operation: str, kind: str) -> str:
    kind = _TYPES[kind] if operation in ("add", "min", "max") else f"u{kind[1:]}"
    return f"atom.{operation}.{kind} $0, [$1], $2{', $3' if operation == 'cas' else ''};"


# An instruction with no operands written takes them all, in their order.
_AS_PTX: dict[str, str | Callable[..., str]] = {
    r"llvm\.(debug)?trap": "trap;",
    r"nvvm\.read\.ptx\.sreg\.lanemask\.(\w+)": r"mov.u32 $0, %lanemask_\1;",
    r"nvvm\.read\.ptx\.sreg\.warpsize": "mov.u32 $0, WARP_SZ;",
    r"nvvm\.read\.ptx\.sreg\.(clock64|globaltimer)": r"mov.u64 $0, %\1;",
    r"nvvm\.read\.ptx\.sreg\.(.+)": r"mov.u32 $0, %\1;",
    r"nvvm\.(barrier\.cta\.(?:sync|red\.\w+))(\.aligned)?\.(all|count)": r"\1",
    r"nvvm\.shfl\.sync\.(\w+)\.[if]32": r"shfl.sync.\1.b32 $0, $2, $3, $4, $1;",
    r"nvvm\.shfl\.sync\.(\w+)\.[if]32p": r"shfl.sync.\1.b32 $0|$1, $3, $4, $5, $2;",
    r"nvvm\.shfl\.(\w+)\.[if]32": r"shfl.\1.b32",
    r"nvvm\.vote\.(\w+)\.sync": r"vote.sync.\1.b32 $0, $2, $1;",
    r"nvvm\.match\.any\.sync\.i(\d+)": r"match.any.sync.b\1 $0, $2, $1;",
    r"nvvm\.match\.all\.sync\.i(\d+)p": r"match.all.sync.b\1 $0|$1, $3, $2;",
    r"nvvm\.redux\.sync\.u(min|max)": r"redux.sync.\1.u32",
    r"nvvm\.redux\.sync\.(\w+)": r"redux.sync.\1.s32",
    r"nvvm\.atomic\.(\w+)\.gen\.[if]\.(?:cta|sys)\.([if]\d+)\.p\d": _atomic,
    r"nvvm\.cp\.async\.(c[ag]\.shared\.global)\.(\d+)": r"cp.async.\1 [$0], [$1], \2;",
    r"nvvm\.cp\.async\.(c[ag]\.shared\.global)\.(\d+)\.s": r"cp.async.\1 [$0], [$1], \2, $2;",
    r"nvvm\.cp\.async\.(commit|wait)\.(group|all)": r"cp.async.\1_\2",
    r"nvvm\.(activemask|fns|prmt)": r"\1.b32",
    r"nvvm\.(.+)\.([fd])": lambda name, kind: f"{name}.{_TYPES[kind]}",
    r"nvvm\.(.+)": r"\1",
    rf"__nv_([a-z]+)2([a-z]+){_ROUNDING}": _conversion,
    rf"__nv_([fd])(add|sub|mul|div|rcp|r?sqrt){_ROUNDING}": (
        lambda kind, name, rounding: f"{name}.{_ROUNDINGS[rounding]}.{_TYPES[kind]}"
    ),
    rf"__nv_fma(f?)(?:_ieee)?{_ROUNDING}": (
        lambda is_single, rounding: f"fma.{_ROUNDINGS[rounding]}.f{32 if is_single else 64}"
    ),
    r"__nv_(u?l?l?)(min|max|abs|sad)": lambda kind, name: f"{name}.{_TYPES[kind]}",
    r"__nv_(brev|clz|popc)(ll)?": lambda name, is_long: f"{name}.b{64 if is_long else 32}",
    r"__nv_(u?)mul(64)?hi": lambda sign, bits: f"mul.hi.{sign or 's'}{bits or 32}",
    r"__nv_(u?)mul24": lambda sign: f"mul24.lo.{sign or 's'}32",
    r"__nv_(float|u?int)_as_\w+": "mov.b32",
    r"__nv_(double|longlong)_as_\w+": "mov.b64",
    r"__nv_double2hiint": "mov.b64 {_, $0}, $1;",
    r"__nv_double2loint": "mov.b64 {$0, _}, $1;",
    r"__nv_hiloint2double": "mov.b64 $0, {$2, $1};",
    r"__nv_byte_perm": "{ .reg .b32 s; and.b32 s, $3, 0x7777; prmt.b32 $0, $1, $2, s; }",
    r"__nv_idp4a_([su])_([su])_impl": r"dp4a.\g<1>32.\g<2>32",
    r"__nv_idp2a_(lo|hi)_([su])_([su])_impl": r"dp2a.\1.\g<2>32.\g<3>32",
    r"__nv_half2float": "cvt.f32.f16",
    r"__nv_saturatef": "cvt.sat.f32.f32",
    r"__nv_fast_fdividef": "div.f32",
    r"__nv_rsqrt(f?)": lambda is_single: f"rsqrt.f{32 if is_single else 64}",
}
_OUR_MATH = (
    "(sinpi|cospi|erfc?inv|erfcx|normcdf(?:inv)?|rcbrt|r?norm[34]d|rhypot|powi|cyl_bessel_i.)"
)
_C_MATH = (
    "(?:a?(?:sin|cos|tan)h?|atan2|sincos|cbrt|sqrt|hypot|pow|exp(?:2|10|m1)?|log(?:2|10|1p|b)?"
    "|erfc?|[lt]gamma|[jy][01n]|ceil|floor|trunc|(?:ll)?round|(?:ll)?rint|nearbyint|copysign|nan"
    "|f(?:abs|dim|ma|max|min|mod)|frexp|ilogb|ldexp|modf|nextafter|remainder|remquo|scalbn)f?"
)
# `$*` stands for all the arguments.
_AS_CPP = {
    rf"__nv_{_OUR_MATH}f?": r"put($0, static_cast<decltype($0)>(index64::libdevice::\1($*)));",
    r"__nv_(?:fast_)?(sincosf?)": r"::\1($*);",
    rf"__nv_(?:fast_)?({_C_MATH})": r"$0 = ::\1($*);",
    r"__nv_sincospif?": (
        "*at<decltype($0), false>($1) = index64::libdevice::sinpi($0);"
        "*at<decltype($0), false>($2) = index64::libdevice::cospi($0);"
    ),
    r"__nv_(isinf|isnan|signbit)[fd]": r"$0 = std::\1($1);",
    r"__nv_(finitef|isfinited)": "$0 = std::isfinite($1);",
    r"__nv_ffs(ll)?": "$0 = __builtin_ctzg($1, -1) + 1;",
    r"__nv_hadd": "$0 = (int64_t{int($1)} + int($2)) >> 1;",
    r"__nv_rhadd": "$0 = (int64_t{int($1)} + int($2) + 1) >> 1;",
    r"__nv_uhadd": "$0 = (uint64_t{$1} + $2) >> 1;",
    r"__nv_urhadd": "$0 = (uint64_t{$1} + $2 + 1) >> 1;",
    r"vprintf": "$0 = print($*);",
    r"__assertfail": "assertion_failed(as<const char*>($0), as<const char*>($1), $2);",
}
_WMMA = re.compile(r"nvvm\.wmma\.m(\d+)n(\d+)k(\d+)\.(load\.[abc]|store\.d|mma)\.(.*)")


def is_intrinsic(name: str) -> bool:
    """Tells whether the function is one that a GPU's compiler supplies and the host's does not."""
    return bool(re.match(r"llvm\.(nvvm\.|(debug)?trap$)|__nv_|(vprintf|__assertfail)$", name))


def meaning(name: str, results: Sequence[str], arguments: Sequence[str]) -> str:
    """Returns the C++ of a call, given the C++ types of its results and of its arguments."""
    name, count = re.sub(r"^llvm\.(?=nvvm)", "", name), len(results) + len(arguments)
    if wmma := _WMMA.fullmatch(name):
        return _wmma(wmma, results, arguments)
    for pattern, formula in _AS_CPP.items():
        if match := re.fullmatch(pattern, name):
            each = (f"passed(${number})" for number in range(len(results), count))
            code = match.expand(formula).replace("$*", ", ".join(each))
            return re.sub(r"\$(\d+)", lambda number: operand_name(int(number[1])), code)
    for pattern, ptx in _AS_PTX.items():
        if match := re.fullmatch(pattern, name):
            try:
                text = ptx(*match.groups()) if callable(ptx) else match.expand(ptx)
            except KeyError:
                break
            operands = ", ".join(f"${number}" for number in range(count))
            return translated(text if ";" in text else f"{text} {operands};")
    raise NotKnown(name)


def _wmma(match: re.Match[str], results: Sequence[str], arguments: Sequence[str]) -> str:
    """Returns the C++ for an intrinsic of wmma, which takes and gives each fragment as so many
    registers.
    """
    m, n, k, action, rest = match.groups()
    words = rest.split(".")
    kinds = [word for word in words if word in ELEMENTS]
    if not kinds or set(kinds) - _ELEMENT_BYTES.keys():
        raise NotKnown(match[0])
    names = [operand_name(number) for number in range(len(results) + len(arguments))]
    made, given = names[: len(results)], names[len(results) :]
    word = "uint64_t" if kinds[0] == "f64" else "uint32_t"

    def fragment(name: str, registers: Sequence[str]) -> str:
        return f"{word} {name}[] = {{{', '.join(f'as<{word}>({each})' for each in registers)}}};"

    ending = "".join(f"put({each}, d[{number}]);" for number, each in enumerate(made))
    if action == "mma":
        # Halves name the types of d and c. The others name that of a and b.
        total = {"f64": "f64", "s8": "s32", "u8": "s32"}.get(kinds[0], "f32")
        d, a, c = (kinds[0], "f16", kinds[1]) if len(kinds) > 1 else (total, kinds[0], total)
        in_a = (
            8 if a == "f16" else int(m) * int(k) * _ELEMENT_BYTES[a] // (256 if a == "f64" else 128)
        )
        in_c = 4 if c == "f16" else 2 if c == "f64" else 8
        parts = made, given[:in_a], given[in_a:-in_c], given[-in_c:]
        elements = ", ".join(f"Element::{kind}" for kind in (d, a, a, c))
        product = f"multiply_matrices({{{m}, {n}, {k}, true, {elements}, d, a, b, c}});"
        return "".join(map(fragment, "dabc", parts)) + product + ending
    rows, columns = {"a": (m, k), "b": (k, n)}.get(action[-1], (m, n))
    item, stores = f"Bits<{_ELEMENT_BYTES[kinds[0]]}>", action == "store.d"
    how = f"{item}, {rows}, {columns}, {cpp_bool('row' in words)}, {cpp_bool(stores)}"
    held = f"reinterpret_cast<{item}*>(d), sizeof d / sizeof({item})"
    moved = f"move_fragment<{how}>(as<{item}*>({given[0]}), {given[-1]}, {held});"
    return fragment("d", given[1:-1] if stores else made) + moved + ending
