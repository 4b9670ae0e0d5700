"""The steps whose changes are computed: `hipify` and `run`."""

import shlex
from dataclasses import dataclass

from patchkit.errors import PatchkitError
from patchkit.git.objects import Changes, Entry
from patchkit.git.scratch import ScratchCopy
from patchkit.git.tree import Tree, join
from patchkit.patchset.model import Hipify, Patchset, Run, Step
from patchkit.patchset.target import Target
from patchkit.verdict.command import expand, run_command


@dataclass(frozen=True)
class Generated:
    changes: Changes
    message: str
    reason: str


def convert(step: Step, action: Hipify, tree: Tree, target: Target) -> Generated:
    from patchkit.hipify.options import Options
    from patchkit.hipify.tree import convert_tree

    tree.fetch_files()
    prefix = f"{step.folder}/" if step.folder else ""
    files = {
        path.removeprefix(prefix): entry
        for path, entry in tree.files().items()
        if entry.is_file and path.startswith(prefix)
    }
    gfx = tuple(name for name in target.gfx if name != "none")
    options = Options(rocm=target.release, gfx=gfx, **vars(action))
    store = tree.store
    conversion = convert_tree(
        files, lambda path: store.read(files[path].id), options, store.progress
    )
    changes = {
        join(step.folder, output.path): Entry(
            files[output.source].mode, store.write(output.content)
        )
        for output in conversion.outputs
    }
    reason = f"converts {_count(len(changes), 'file')} for ROCm {target.release}"
    if conversion.findings:
        reason += f"; `patchkit hipify` explains {_count(len(conversion.findings), 'finding')}"
    message = f"Convert CUDA to HIP for ROCm {target.release}"
    return Generated(changes, _message(step, message), reason)


def run(patchset: Patchset, step: Step, action: Run, tree: Tree, target: Target) -> Generated:
    copy = ScratchCopy(tree)
    shown = shlex.join(action.command).replace("'{python}'", "python")
    variables = {"PATCHKIT_ROCM": target.release, "PATCHKIT_GFX": ",".join(target.gfx)}
    folder = copy.folder / step.folder
    if not folder.is_dir() or not folder.resolve().is_relative_to(copy.folder.resolve()):
        raise PatchkitError(
            f"step {step.id} runs in {step.folder}, which is no folder at {tree.upstream[:8]}",
            hint="Correct its `in`, or limit the step with `when`.",
        )
    command = expand(action.command, patchset.folder)
    outcome = run_command(command, folder, top=copy.folder, variables=variables)
    if outcome.code != 0:
        raise PatchkitError(
            f"step {step.id} failed: `{shown}` {outcome.ending}",
            *outcome.last_lines,
            hint=f"No checkout was changed. The step is in {patchset.manifest}.",
        )
    changes = copy.changes()
    reason = f"its command changes {_count(len(changes), 'file')}"
    return Generated(changes, _message(step, f"Run {shown}"), reason)


def _message(step: Step, action: str) -> str:
    return f"{step.id}: {action}\n\n{step.why}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "s")
