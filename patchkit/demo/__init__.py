"""The project that `patchkit demo` works on: two small repositories and a patchset."""

import tomllib
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Any

from patchkit.errors import InvalidInputError
from patchkit.files import write_atomically
from patchkit.git.objects import SUBMODULE
from patchkit.git.run import Git, create_repository

NAME = "loud"
_FIRST_COMMIT, _WEEK = 1735732800, 7 * 24 * 3600


def lay_out(folder: Path | None = None) -> Path:
    """Create `upstream`, `kernels` and `patchsets/loud` in `folder`, or in a new one."""
    names = (f"patchkit-demo-{n}" if n > 1 else "patchkit-demo" for n in count(1))
    folder = (folder or next(path for path in map(Path, names) if not path.exists())).absolute()
    if folder.is_file() or any(folder.glob("*")):
        raise InvalidInputError(f"{folder} is not empty", hint="Name a new folder for the demo.")
    project = tomllib.loads(files(__name__).joinpath("project.toml").read_text("utf-8"))
    repositories = {name: _create(folder / name) for name in ("kernels", "upstream")}
    for number, commit in enumerate(project["commits"]):
        _commit(repositories, commit, f"{_FIRST_COMMIT + number * _WEEK} +0000")
    for name, text in project["patchset"].items():
        write_atomically(folder / "patchsets" / NAME / name, text.encode())
    return folder


def _create(folder: Path) -> Git:
    create_repository(folder / ".git", bare=False)
    git = Git(folder / ".git", folder)
    git("config", "protocol.file.allow", "always")  # Its submodule is the folder beside it.
    return git


def _commit(repositories: dict[str, Git], commit: dict[str, Any], date: str) -> None:
    git = repositories[commit["repository"]].using(
        GIT_AUTHOR_NAME="The loud project",
        GIT_AUTHOR_EMAIL="loud@patchkit.invalid",
        GIT_AUTHOR_DATE=date,
        GIT_COMMITTER_DATE=date,
    )
    assert git.work_tree
    contents = dict(commit.get("files", {}))
    for name, (old, new) in commit.get("edits", {}).items():
        contents[name] = (git.work_tree / name).read_text().replace(old, new)
    for name, text in contents.items():
        (git.work_tree / name).write_text(text)
    git("add", "--all")
    if commit["repository"] == "upstream":
        (git.work_tree / "kernels").mkdir(exist_ok=True)
        pin = repositories["kernels"].text("rev-parse", "HEAD")
        git("update-index", "--add", "--cacheinfo", f"{SUBMODULE},{pin},kernels")
    git("commit", "--message", commit["message"])
    if "tag" in commit:
        git("tag", commit["tag"])


def commit_an_edit(checkout: Path) -> None:
    """What a user would do by hand between `apply` and `save`."""
    launch = checkout / "launch.py"
    launch.write_text(
        launch.read_text().replace("THREADS = 256", "THREADS = 256  # Four waves of 64.")
    )
    git = Git(checkout / ".git", checkout).using(
        GIT_AUTHOR_NAME="The patchkit authors", GIT_AUTHOR_EMAIL="authors@patchkit.invalid"
    )
    git("commit", "--all", "--message", "Explain the block size")
