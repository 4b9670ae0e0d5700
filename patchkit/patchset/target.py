"""What a tree is patched for, and the `when` conditions that test it."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from patchkit.errors import InvalidInputError

DEFAULT_ROCM = "6.2"
ROCM_RELEASE = re.compile(r"[0-9]+(\.[0-9]+){0,2}")


@dataclass(frozen=True)
class Target:
    """A ROCm release, GPUs and packages to build against. The manifest fills what is left out."""

    rocm: str | None = None
    gfx: tuple[str, ...] = ()
    """Names such as gfx906; `("none",)` asks for a CPU build."""
    requirements: tuple[str, ...] = ()
    """Each a requirement such as `torch==2.13.0`, or the path of a wheel."""

    def __post_init__(self) -> None:
        if self.rocm is not None and not ROCM_RELEASE.fullmatch(self.rocm):
            raise InvalidInputError(
                f"{self.rocm!r} is not a ROCm release", hint="Write it like 6.2 or 5.7.1."
            )
        for requirement in self.requirements:
            pinned(requirement)

    @property
    def release(self) -> str:
        """The ROCm release in force."""
        return self.rocm or DEFAULT_ROCM


def pinned(requirement: str) -> tuple[str, Version | None]:
    """The package that a `--with` value names, and its version if it is exact."""
    try:
        if requirement.endswith(".whl") and " @ " not in requirement:
            return parse_wheel_filename(Path(requirement).name)[:2]
        parsed = Requirement(requirement)
        exact = [pin.version for pin in parsed.specifier if pin.operator == "=="]
        version = Version(exact[0].removesuffix(".*")) if exact else None
        return canonicalize_name(parsed.name), version
    except ValueError:
        raise InvalidInputError(
            f"--with {requirement} is neither a requirement nor a wheel's file name",
            hint="Write it like torch==2.13.0.",
        ) from None


def admits(releases: SpecifierSet, version: str | Version) -> bool:
    """Compare release numbers only: by PEP 440, 0.20.0a0 is neither >=0.20 nor <0.20."""
    return releases.contains(Version(str(version)).base_version)


@dataclass(frozen=True)
class When:
    """The conditions of a step. All that are set must hold."""

    version: SpecifierSet | None = None
    rocm: SpecifierSet | None = None
    gfx: tuple[str, ...] = ()
    requirements: tuple[Requirement, ...] = ()

    def unmet_by(self, target: Target) -> str | None:
        """Why `target` rules the step out, or None. `version` depends on the tree instead."""
        if self.rocm is not None and not admits(self.rocm, target.release):
            return f"it is for ROCm {self.rocm}, not {target.release}"
        if self.gfx and not set(self.gfx) & {name.partition(":")[0] for name in target.gfx}:
            return f"it is for --gfx {' or '.join(self.gfx)}"
        given = dict(map(pinned, target.requirements))
        for wanted in self.requirements:
            name = canonicalize_name(wanted.name)
            if name not in given or not _satisfies(given[name], wanted):
                return f"it is for --with {wanted}"
        return None


def _satisfies(version: Version | None, wanted: Requirement) -> bool:
    if version is None and wanted.specifier:
        raise InvalidInputError(
            f"a step depends on {wanted}, but --with gives no exact version of {wanted.name}",
            hint=f"Pin it: --with {wanted.name}==VERSION",
        )
    return version is None or admits(wanted.specifier, version)
