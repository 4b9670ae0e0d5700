"""The JSON that `apply` and `status` share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from patchkit.verbs.results import StepResult


def step_json(step: "StepResult") -> dict[str, object]:
    """No forge has been asked, so each tracked state is `unknown`. `status` fills them in."""
    return {
        "id": step.id,
        "verdict": step.verdict,
        "reason": step.reason,
        "fixed_by": step.fixed_by,
        "suspects": step.suspects,
        "tracked": [{"url": url, "state": "unknown"} for url in step.track],
    }


def target_json(
    patchset: str, ref: str, commit: str, steps: Iterable[dict[str, object]]
) -> dict[str, object]:
    return {"patchset": patchset, "ref": ref, "commit": commit, "steps": list(steps)}
