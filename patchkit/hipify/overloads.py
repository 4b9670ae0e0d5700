"""Code that picks another overload under HIP than under CUDA, or none."""

import re

from patchkit.hipify.arguments import call_at
from patchkit.hipify.lexer import before, last_word, word_pattern
from patchkit.hipify.unit import Unit

_VECTOR_OPERATOR = re.compile(
    rb"operator\s{0,4}([-+*/]=)\s{0,4}\(\s{0,4}((?:u?(?:char|short|int|long)|float|double)[1-4])"
    rb"\s{0,4}&\s{0,4}\w{1,40}\s{0,4},\s{0,4}(?:const\s{1,4})?\2\b"
)
_MIN_AND_MAX = [word_pattern(name, rb"(?= ?\()") for name in (b"min", b"max")]
_OTHER_MIN_AND_MAX = re.compile(
    rb"using\s+(?:namespace\s+std\b|std::m(?:in|ax)\b)|define[ \t]+m(?:in|ax)\b"
)
_REAL_VARIABLE = re.compile(rb"(?:float|double) (\w+)\s?[=;,)]")
_REAL_NUMBER = re.compile(rb"-?(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?f?")


def report_overloads(unit: Unit) -> None:
    for found in _VECTOR_OPERATOR.finditer(unit.code):
        operator, vector = (part.decode() for part in found.groups())
        message = f"HIP's {vector} has its own {operator}, so uses of this one are ambiguous"
        unit.report(found.start(), "differs", message)
    if unit.path.endswith(".cu"):
        _report_host_min_and_max(unit)


def _report_host_min_and_max(unit: Unit) -> None:
    """CUDA overloads them for the host too. HIP's host versions truncate to int, silently."""
    code = unit.code
    for pattern in _MIN_AND_MAX:
        calls = [
            call for call in pattern.finditer(code) if _is_free_call_on_host(unit, call.start())
        ]
        if not calls or _OTHER_MIN_AND_MAX.search(code):
            continue
        reals = {variable[1] for variable in _REAL_VARIABLE.finditer(code)}
        for name in calls:
            call = call_at(code, name.end())
            arguments = [code[start:end] for start, end in call.arguments] if call else []
            if any(each in reals or _REAL_NUMBER.fullmatch(each) for each in arguments):
                function = name[0].decode()
                message = f"on the host, HIP's {function} truncates to int; use f{function}"
                unit.report(name.start(), "differs", message)


def _is_free_call_on_host(unit: Unit, offset: int) -> bool:
    leading = before(unit.code, offset)
    return (
        not leading.endswith((b"::", b".", b"->"))
        and last_word(leading) in (b"", b"return")
        and not unit.directive_at(offset)
        and offset not in unit.device_bodies
    )
