"""Says why a build failed, in the user's own lines, and what to do about it."""

import re
from collections.abc import Mapping
from pathlib import Path

from index64.backends.cuda.build.request import BuildRequest
from index64.backends.cuda.build.shim import no_such_function
from index64.backends.cuda.lowering.symbols import DEVICE
from index64.backends.cuda.source import outline
from index64.backends.cuda.source.nearby import advice_on_definition, advice_on_header
from index64.backends.cuda.source.signatures import Signature
from index64.emulator.build.compiler_output import CALL_SITE, Diagnostic, last_words, show
from index64.emulator.build.toolchain import demangled
from index64.model.errors import BuildError, CallError, Index64Error

_MISSING_HEADER = re.compile(r"'([^']+)' file not found|(\S+): No such file")
_OTHER_LANGUAGES = {
    "SYCL": ("sycl/", "sycl.hpp", "CL/sycl", "dpct/", "c10/xpu/", "ATen/xpu/"),
    "HIP": ("hip/", "hipcub/", "rocprim/", "c10/hip/", "ATen/hip/"),
}


def explain(
    request: BuildRequest, texts: Mapping[Path, str], errors: list[Diagnostic], output: str
) -> Index64Error:
    name = Path(request.source).name
    in_source = [error for error in errors if error.file != Path(CALL_SITE)]
    if errors and not in_source and request.wrapper:
        return CallError(f"the call does not suit the function: {errors[0].text[:300]}")
    if errors and not in_source:
        function = request.functions[min(errors[0].line, len(request.functions)) - 1]
        return CallError(
            no_such_function(
                function, list(map(Signature.of, outline.functions(texts))), texts, errors[0].text
            )
        )
    if symbol := re.search(r"undefined symbol: (\S+)", output):
        [missing] = demangled([symbol[1].removeprefix(DEVICE)])
        advice = advice_on_definition(missing, texts)
        return BuildError(f"{name} uses {missing}, which it does not define: {advice}")
    if not errors:
        return BuildError(f"{name} does not build:\n{last_words(output)}")
    name = in_source[0].file.name if request.other_sources else name
    advice = ""
    if missing_header := _MISSING_HEADER.search(in_source[0].text):
        header = missing_header[1] or missing_header[2]
        for language, starts in _OTHER_LANGUAGES.items():
            if header.startswith(starts):
                return BuildError(
                    f"{name} includes {header}, so it is {language}, which index64 does not support"
                )
        advice = f"\n{advice_on_header(header, in_source[0].file)}"
    return BuildError(f"{name} does not compile:\n{show(in_source, texts)}{advice}")
