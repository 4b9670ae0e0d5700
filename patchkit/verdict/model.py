"""Verdicts, and the evidence that goes with one."""

from dataclasses import dataclass, field
from enum import StrEnum

from patchkit.git.objects import Changes
from patchkit.patchset.patch import Patch


class Verdict(StrEnum):
    NEEDED = "needed"
    """Upstream lacks it, and it fits as written."""
    CARRIED = "carried"
    """Upstream lacks all or part of it; it is placed by merging."""
    MERGED = "merged"
    """Upstream contains the change."""
    FIXED = "fixed"
    """The probe finds no bug, or the commit lies in a retired range."""
    EXCLUDED = "excluded"
    """`when` does not match, or the probe has nothing to test."""
    CONFLICT = "conflict"
    """None of the others is certain."""

    @property
    def applies(self) -> bool:
        return self in (Verdict.NEEDED, Verdict.CARRIED)


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    """One sentence of evidence."""
    changes: Changes = field(default_factory=dict)
    """What applying the step does, by path from the root of the whole tree."""
    form: Patch | None = None
    """The form of the patch that the verdict rests on."""
    fixed_by: str | None = None
    suspects: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    """Lines that help a person decide a conflict."""
