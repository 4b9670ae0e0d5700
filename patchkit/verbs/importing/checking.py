"""Trying imported patches on the revision that they were made for."""

from collections.abc import Mapping

from patchkit.errors import ConflictError, InvalidInputError
from patchkit.git.tree import Tree
from patchkit.patchset.model import Patchset
from patchkit.patchset.patch import parse_patches
from patchkit.patchset.target import Target
from patchkit.stack.steps import Layer, stack_steps
from patchkit.verbs.importing.sources import Incoming
from patchkit.verdict.model import Verdict


def check(
    patchset: Patchset, base: Tree, target: Target, added: Mapping[str, Incoming]
) -> dict[str, Layer]:
    """The layer of each `added` step. Raises if one does not fit."""
    layers: dict[str, Layer] = {}
    for layer in stack_steps(patchset, base, target):
        if incoming := added.get(layer.step.id):
            if layer.judgement.verdict is Verdict.CONFLICT:
                raise _misfit(layer, incoming, base)
            layers[layer.step.id] = layer
        if len(layers) == len(added):
            break
    return layers


def _misfit(layer: Layer, incoming: Incoming, base: Tree) -> ConflictError:
    hint = "Give the revision that it was made for as --base, or a submodule's path as --in."
    for level in (0, 2, 3, 4):
        try:
            patch = parse_patches(incoming.content, incoming.patch.file, level)[0]
        except InvalidInputError:
            continue
        patch = patch.within(incoming.folder)
        if layer.before.try_patch(patch.render_diff(), patch.paths):
            hint = f"It fits at -p{level}: pass --strip {level}, or say so in the series."
            break
    return ConflictError(
        f"{incoming.patch.file} does not fit {base.commit[:8]}: {layer.judgement.reason}",
        *layer.judgement.details,
        "Nothing was imported.",
        hint=hint,
    )
