"""Does a file insist on importing something that no longer exists?

Usage: imports.py FILE DOTTED.NAME

Exit 0: it does not, or it has a fallback. 1: it does. 125: no such file. 2: the probe broke.
"""

import ast
import sys
import traceback
from pathlib import Path

ABSENT, PRESENT, BROKEN, UNTESTABLE = 0, 1, 2, 125


def has_fallback(node):
    return isinstance(node, ast.Try) and any(
        handler.type is None
        or any(name in ast.unparse(handler.type) for name in ("Import", "Module", "Exception"))
        for handler in node.handlers
    )


def required_imports(node):
    """The line and dotted name of each import under `node` whose failure nothing catches."""
    if isinstance(node, ast.Import):
        yield from ((node.lineno, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ((node.lineno, f"{node.module}.{alias.name}") for alias in node.names)
    for child in ast.iter_child_nodes(node):
        if not (has_fallback(node) and child in node.body):
            yield from required_imports(child)


def judge(file, gone):
    if not Path(file).exists():
        return UNTESTABLE, f"there is no {file}"
    for line, name in required_imports(ast.parse(Path(file).read_bytes(), file)):
        if f"{name}.".startswith(f"{gone}."):
            return PRESENT, f"{file}:{line} imports {gone}"
    return ABSENT, f"{file} can do without {gone}"


def main():
    try:
        status, evidence = judge(*sys.argv[1:])
        print(evidence)
    except Exception:  # Left alone, a crash would exit 1, which is an answer.
        traceback.print_exc()
        return BROKEN
    return status


if __name__ == "__main__":
    sys.exit(main())
