"""How to build, as opposed to what."""

from dataclasses import dataclass
from pathlib import Path

from patchkit.build.container import ENGINES
from patchkit.errors import InvalidInputError


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """The flags of `patchkit build` that have the same names."""

    jobs: int | None = None
    """By default, as many as the memory and the cores allow."""
    launcher: str | None = None
    """A program to put before the compilers, or "none". By default ccache or sccache."""
    python: str | None = None
    """The interpreter to build for. By default patchkit's own; in a container, python3."""
    container: str | None = None
    engine: str | None = None
    build_dir: Path | None = None
    """Where trees and environments are kept between builds. By default in the user cache."""
    clean: bool = False
    benchmark: bool = False
    offline: bool = False
    probes: bool = True

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InvalidInputError(f"--jobs must be at least 1, not {self.jobs}")
        if self.engine not in (None, *ENGINES):
            raise InvalidInputError(f"--engine must be {' or '.join(ENGINES)}, not {self.engine}")
        if self.engine and self.container is None:
            raise InvalidInputError("--engine needs an image", hint="Add --container IMAGE.")
