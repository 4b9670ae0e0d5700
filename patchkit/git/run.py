"""Running git through GitPython, with as much of the user's settings as each job should see."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from patchkit.errors import PatchkitError
from patchkit.progress import Report

_REDIRECTIONS = re.compile(
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|CONFIG|(ALTERNATE_)?OBJECT_DIRECT.*"
    "|(SHALLOW|GRAFT)_FILE|QUARANTINE_PATH|DIFF_OPTS|EXTERNAL_DIFF|ATTR_SOURCE|.*_PATHSPECS)"
)
_ALWAYS = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    # Left to itself, git fetches from a shallow upstream in order to fetch from it, without end.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_DEFAULT_HASH": "sha1",
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_COMMITTER_NAME": "patchkit",
    "GIT_COMMITTER_EMAIL": "patchkit@invalid",
}
_OVERRIDES = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_NO_NETWORK = {"GIT_ALLOW_PROTOCOL": "none"}
_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,
}
_COUNTER = re.compile(rb"\((\d+)/(\d+)\)")


class Settings(Enum):
    NONE = auto()
    """For all that decides a commit id. Never reaches the network, not even for a missing blob."""
    LOCAL = auto()
    """For a user's work tree, which must look to us as it does to them. No network either."""
    NETWORK = auto()
    """For fetching, which needs the user's credentials, proxy and `insteadOf`."""


class GitError(PatchkitError):
    """git failed. `details` holds its last words."""


@dataclass(frozen=True)
class Git:
    """Runs git on one repository. Both folders are explicit, so it never finds an outer one."""

    git_dir: Path
    work_tree: Path | None = None
    settings: Settings = Settings.NONE
    env: Mapping[str, str] = field(default_factory=dict)
    pass_fds: Sequence[int] = ()

    def using(self, **env: str) -> "Git":
        return replace(self, env={**self.env, **env})

    def __call__(self, *args: str, stdin: bytes = b"", timeout: float | None = None) -> bytes:
        """What `git ARGS` prints, to the byte. Raises GitError unless it exits 0."""
        code, out, err = self.attempt(*args, stdin=stdin, timeout=timeout)
        if code:
            raise failure(args[0], err)
        return out

    def text(self, *args: str, stdin: bytes = b"") -> str:
        return to_text(self(*args, stdin=stdin)).removesuffix("\n")

    def fields(self, *args: str, stdin: bytes = b"") -> list[str]:
        """The NUL-terminated fields that a command prints under `-z`."""
        return to_text(self(*args, stdin=stdin)).split("\0")[:-1]

    def maybe(self, *args: str) -> str | None:
        """Like `text`, but None if git fails."""
        code, out, _ = self.attempt(*args)
        return None if code else to_text(out).removesuffix("\n")

    def attempt(
        self, *args: str, stdin: bytes = b"", timeout: float | None = None
    ) -> tuple[int, bytes, bytes]:
        """The exit code, stdout and stderr of `git ARGS`."""
        with self.start(*args) as process:
            try:
                out, err = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                return 1, b"", f"no answer in {timeout} seconds".encode()
            return process.returncode, out, err

    def with_progress(self, report: Report, *args: str, stdin: bytes = b"") -> None:
        """Run a command that counts on stderr, and pass its counts on."""
        with TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            with self.start(*args, stdin=source) as process:
                assert process.stderr
                said = b""
                while chunk := os.read(process.stderr.fileno(), 65536):
                    said = (said + chunk)[-8192:]
                    for done, total in _COUNTER.findall(chunk)[-1:]:
                        report(int(done), int(total))
                if process.wait():
                    raise failure(args[0], re.sub(rb"[^\r\n]*\r", b"", said))

    @contextmanager
    def start(
        self, *args: str, stdin: IO[bytes] | int = subprocess.PIPE
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """A running git, which is ended when the block is left."""
        command = ["git", *(part for each in _OVERRIDES for part in ("-c", each)), *args]
        env = self._environment()
        # GitPython can add to the environment, but not take from it.
        if inherited := {name for name in os.environ if _REDIRECTIONS.fullmatch(name)} - set(env):
            command = ["env", *(f"-u{name}" for name in inherited), *command]
        handle = _gitpython()(self.work_tree or "/").execute(
            command, istream=stdin, as_process=True, env=env, pass_fds=self.pass_fds
        )
        process = handle.proc
        try:
            yield process
        finally:
            process.terminate()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                with suppress(BrokenPipeError):
                    stream.close()
            process.wait()

    def _environment(self) -> dict[str, str]:
        env = {**_ALWAYS, "GIT_DIR": str(self.git_dir)}
        if self.work_tree:
            env["GIT_WORK_TREE"] = str(self.work_tree)
        if self.settings is not Settings.NETWORK:
            env |= _NO_NETWORK
        if self.settings is Settings.NONE:
            env |= _NO_SETTINGS
        return env | dict(self.env)


@cache
def _gitpython() -> Any:
    if not shutil.which("git"):
        raise PatchkitError("git is not on PATH", hint="Install git 2.39.4 or later.")
    from git.cmd import Git as GitPython

    return GitPython


def failure(command: str, stderr: bytes) -> GitError:
    words = [line.strip() for line in stderr.decode(errors="replace").splitlines() if line.strip()]
    return GitError(f"git {command} failed", *map(redact, words[-6:]))


def redact(text: str) -> str:
    """`text` without the credentials of the URLs in it."""
    return re.sub(r"(https?://)[^/@\s]+@", r"\1", text)


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def lines(items: Iterable[str]) -> bytes:
    """`items` as the input of a `--stdin` option."""
    return to_bytes("".join(f"{item}\n" for item in items))


def create_repository(git_dir: Path, *, bare: bool) -> None:
    """Lay out an empty repository, free of the user's templates, that stores files as they are."""
    for folder in ("objects/pack", "objects/info", "refs/heads", "refs/tags", "info"):
        (git_dir / folder).mkdir(parents=True, exist_ok=True)
    (git_dir / "info/attributes").write_text("* -text -ident -working-tree-encoding\n")
    (git_dir / "config").write_text(
        f"[core]\n\trepositoryformatversion = 0\n\tbare = {str(bare).lower()}\n"
        "\tfilemode = true\n\tsymlinks = true\n\tautocrlf = false\n"
    )
    (git_dir / "HEAD").write_text("ref: refs/heads/main\n")
