"""Inputs that other converters have got wrong."""

import json
import re
from pathlib import Path

import pytest

from tests.hipify.converting import RUNTIME, assert_compiles, converted, needs_hipcc

FOLDER = Path(__file__).with_name("cases")
CASES = json.loads((FOLDER / "cases.json").read_text())


def output(case, rocm):
    return converted(
        (FOLDER / f"{case['name']}.cu").read_bytes().decode("latin-1"), "a.cu", rocm=rocm
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_known_trap_is_avoided(case):
    text = output(case, "6.2")
    assert [pattern for pattern in case["must_match"] if not re.search(pattern, text)] == []
    assert [pattern for pattern in case["must_not_match"] if re.search(pattern, text)] == []


@needs_hipcc
def test_the_converted_cases_compile():
    """In one unit, since hipcc takes seconds to start; each case has a namespace of its own."""
    texts = [output(case, "5.2") for case in CASES if case["compiles"]]
    assert all(text.startswith(RUNTIME) for text in texts)
    scoped = [f"namespace case{number} {{\n{text}\n}}\n" for number, text in enumerate(texts)]
    preamble = f"{RUNTIME}#include <algorithm>\n#include <type_traits>\n"
    assert_compiles(preamble + "".join(scoped).replace("{ ::a::", "{ a::"))
