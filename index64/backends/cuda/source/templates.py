"""Works out a function's full C++ name, and its parameters' names, from its declaration."""

import re
from collections.abc import Mapping

from index64.backends.cuda.source.files import CPP_TYPES, cpp_type
from index64.backends.cuda.source.outline import Declaration
from index64.model.arguments import Argument, TensorArgument, leaves
from index64.model.calls import Call
from index64.model.errors import CallError

_DTYPE_NAMES = {str(dtype).removeprefix("torch."): name for dtype, name in CPP_TYPES.items()}
# An extension's templates are written for the types that AT_DISPATCH gives them.
_TORCH_TYPES = {"__half": "c10::Half", "__nv_bfloat16": "c10::BFloat16"}


def declared_name(parameter: str) -> str:
    """`x` in `const float x[4] = {}`. For an unnamed parameter, some word of its type or none."""
    match = re.search(r"(\w+)\s*(\[.*\]\s*)?$", parameter.partition("=")[0])
    return match[1] if match else ""


def template_arguments(
    call: Call, declaration: Declaration | None, given: Mapping[int, Argument], is_extension: bool
) -> str:
    """In their brackets: those written, then those that the dtypes of the `given` settle."""
    chosen = [
        re.sub(r"\w+", lambda word: _DTYPE_NAMES.get(word[0], word[0]), written)
        for written in call.template_arguments
    ]
    wanted = declaration.template_parameters if declaration else ()
    for parameter in wanted[len(chosen) :]:
        assert declaration
        name = declared_name(parameter)
        pointer = re.compile(rf"(const |volatile )*{re.escape(name)}( const)? ?\*")
        dtypes = [
            argument.dtype
            for position, declared in enumerate(declaration.parameters)
            for _, argument in leaves("", given.get(position))
            if isinstance(argument, TensorArgument) and pointer.match(declared)
        ]
        if dtypes:
            chosen.append(cpp_type(dtypes[0]))
        elif "=" in parameter:
            break
        else:
            example = ", ".join(declared_name(item) for item in wanted)
            raise CallError(
                f"no tensor settles the template parameter `{parameter}`: "
                f"write {call.function}[{example}](...) with each filled in\n"
                f"  {declaration.signature}"
            )
    if is_extension and not call.template_arguments:
        chosen = [_TORCH_TYPES.get(name, name) for name in chosen]
    return f"<{', '.join(chosen)}>" if chosen or wanted else ""
