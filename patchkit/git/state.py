"""What patchkit remembers about a checkout, in `.git/patchkit/state.json`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from patchkit.errors import InvalidInputError
from patchkit.files import write_atomically
from patchkit.git.moves import Move

FORMAT = 1
_FILE = "patchkit/state.json"


@dataclass(frozen=True)
class State:
    heads: Mapping[str, str] = field(default_factory=dict)
    """For each repository, by path, the commit that holds no unsaved work."""
    bases: Mapping[str, str] = field(default_factory=dict)
    """For each repository, the upstream commit beneath that."""
    url: str = ""
    record: Mapping[str, Any] = field(default_factory=dict)
    """What was applied. The caller's own business."""
    moves: tuple[Move, ...] = ()
    """The journal: what is still to be done before the rest of this is true."""


def read_state(git_dir: Path) -> State:
    file = git_dir / _FILE
    if not file.exists():
        return State()
    try:
        stored = json.loads(file.read_bytes())
        if stored.pop("format") > FORMAT:
            raise InvalidInputError(
                f"{file}: written by a newer patchkit", hint="Upgrade patchkit."
            )
        return State(**{**stored, "moves": tuple(Move(**move) for move in stored["moves"])})
    except (ValueError, TypeError, KeyError, AttributeError):
        raise damaged(git_dir) from None


def damaged(git_dir: Path) -> InvalidInputError:
    return InvalidInputError(
        f"{git_dir / _FILE}: damaged",
        hint="Delete that file and apply again. Commits of your own will still stop the run.",
    )


def write_state(git_dir: Path, state: State) -> None:
    stored = {"format": FORMAT, **vars(state), "moves": [vars(move) for move in state.moves]}
    write_atomically(git_dir / _FILE, json.dumps(stored).encode() + b"\n")
