"""Asking a step's probe whether the bug is in a tree. Answers are cached by content."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase

from patchkit.cache import digest, recall, remember
from patchkit.git.objects import Entry
from patchkit.git.scratch import ScratchCopy
from patchkit.git.tree import Tree
from patchkit.patchset.fingerprint import scripts_digest
from patchkit.patchset.model import Patchset, Probe
from patchkit.verdict.command import expand, run_command


class Bug(StrEnum):
    PRESENT = "present"
    ABSENT = "absent"
    UNTESTABLE = "untestable"


_BY_EXIT_CODE = {0: Bug.ABSENT, 1: Bug.PRESENT, 125: Bug.UNTESTABLE}


@dataclass(frozen=True)
class Answer:
    bug: Bug | None
    """None if the probe broke."""
    ending: str = ""
    last_lines: tuple[str, ...] = ()


def ask(patchset: Patchset, probe: Probe, tree: Tree, also: Iterable[str] = ()) -> Answer:
    """What `probe` says of `tree`. `also` are paths beyond its own that may change the answer."""
    command = expand(probe.run, patchset.folder)
    content = _content(tree, [*probe.paths, *also]) if probe.paths else tree.root
    key = digest(command, scripts_digest(patchset, probe.run), content)
    if (known := recall("probes", key)) in list(Bug):
        return Answer(Bug(known))

    with tree.store.progress.task("Running a probe"):
        top = ScratchCopy(tree).folder
        outcome = run_command(command, top, top=top, timeout=probe.timeout)
    bug = None if outcome.code is None else _BY_EXIT_CODE.get(outcome.code)
    if bug:
        remember("probes", key, bug)
    return Answer(bug, outcome.ending, outcome.last_lines)


def _content(tree: Tree, paths: Iterable[str]) -> list[tuple[str, Entry | None]]:
    found: dict[str, Entry | None] = {}
    for path in paths:
        if set(path) & set("*?["):
            pattern = path.replace("**/", "*")
            found |= {name: e for name, e in tree.files().items() if fnmatchcase(name, pattern)}
        found[path] = tree.entry(path)
    return sorted(found.items())
