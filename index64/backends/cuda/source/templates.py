"""Works out the arguments of a function template from a call."""

import re

from index64.backends.cuda.source.files import CPP_TYPES, cpp_type
from index64.backends.cuda.source.overloads import Binding
from index64.model.arguments import TensorArgument, leaves
from index64.model.calls import Call
from index64.model.errors import CallError

_DTYPE_NAMES = {str(dtype).removeprefix("torch."): name for dtype, name in CPP_TYPES.items()}
# An extension's templates are written for the types that AT_DISPATCH gives them.
_TORCH_TYPES = {"__half": "c10::Half", "__nv_bfloat16": "c10::BFloat16"}


def template_arguments(call: Call, binding: Binding, is_extension: bool) -> str:
    """Returns the template's arguments in their brackets: those written, then those that the
    tensors' dtypes settle.
    """
    function, given = binding.function, binding.given
    chosen = [
        re.sub(r"\w+", lambda word: _DTYPE_NAMES.get(word[0], word[0]), written)
        for written in call.template_arguments
    ]
    wanted = function.template_parameters
    for parameter in wanted[len(chosen) :]:
        pointer = re.compile(rf"(const |volatile )*{re.escape(parameter.name)}( const)? ?\*")
        dtypes = [
            argument.dtype
            for position, declared in enumerate(function.parameters)
            for _, argument in leaves("", given.get(position))
            if isinstance(argument, TensorArgument) and pointer.match(declared.type)
        ]
        if dtypes:
            chosen.append(cpp_type(dtypes[0]))
        elif parameter.default or not parameter.name or parameter.type.endswith("..."):
            break
        else:
            example = ", ".join(item.name for item in wanted)
            raise CallError(
                f"no tensor settles the template parameter `{parameter}`: "
                f"write {call.function}[{example}](...) with each filled in\n"
                f"  {function}"
            )
    if is_extension and not call.template_arguments:
        chosen = [_TORCH_TYPES.get(name, name) for name in chosen]
    return f"<{', '.join(chosen)}>" if chosen or wanted else ""
