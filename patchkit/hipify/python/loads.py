"""CUDA's libraries loaded with ctypes, and the functions that are then looked up in them."""

import re

import libcst as cst

from patchkit.hipify.libraries import LIBRARIES, SHARED_OBJECT
from patchkit.hipify.names import Names
from patchkit.hipify.python.flow import Flow
from patchkit.hipify.python.script import Script, argument, last_name, spelling

_LOADERS = frozenset(("CDLL", "LoadLibrary", "PyDLL", "dlopen"))
_FILE = re.compile(SHARED_OBJECT.pattern.decode() + "$")


def convert_loads(script: Script, flow: Flow, names: Names) -> None:
    libraries: dict[cst.SimpleString, None] = {}
    loads: set[cst.CSTNode] = set()
    for call in script.all(cst.Call):
        if last_name(call.func) in _LOADERS | {"find_library"}:
            found = _cuda_libraries(flow, call)
            libraries |= dict.fromkeys(found)
            if any(LIBRARIES[_library(literal)] for literal in found):
                loads.add(call)
    for literal in libraries:
        _convert_library(script, literal)
    for attribute in script.all(cst.Attribute) if loads else ():
        word = attribute.attr.value.encode()
        if names.name(word) and not loads.isdisjoint(flow.origins(attribute.value)):
            _convert_function(script, attribute.attr, names)


def _cuda_libraries(flow: Flow, call: cst.Call) -> list[cst.SimpleString]:
    origins = flow.origins(argument(call, 0, "name"))
    searches = [
        n for n in origins if isinstance(n, cst.Call) and last_name(n.func) == "find_library"
    ]
    origins += [node for search in searches for node in flow.origins(argument(search, 0, "name"))]
    return [node for node in origins if isinstance(node, cst.SimpleString) and _library(node)]


def _library(literal: cst.SimpleString) -> str:
    text = spelling(literal)
    file = _FILE.search(text)
    return file[1] if file else text if text in LIBRARIES else ""


def _convert_library(script: Script, literal: cst.SimpleString) -> None:
    text, cuda = spelling(literal), _library(literal)
    if not (hip := LIBRARIES[cuda]):
        script.report(literal, "cuda-library", f"ROCm has no counterpart of lib{cuda}")
        return
    # The folder is CUDA's too; the loader finds ROCm's libraries by their bare names.
    script.set_string(literal, hip if text == cuda else f"lib{hip}.so")
    script.report(literal, "differs", f"lib{hip}'s structures and enum values are not lib{cuda}'s")


def _convert_function(script: Script, name: cst.Name, names: Names) -> None:
    word = name.value.encode()
    target = names.name(word)
    assert target is not None
    if target.problem:
        script.report(name, *target.problem)
    if target.hip and target.hip.decode().isidentifier():
        script.replace(name, target.hip.decode())
        if word == b"cudaMallocHost":
            script.report(name, "differs", "hipHostMalloc takes flags as a third argument")
