"""Running a patchset's own commands, probes and `run` steps, with little of the host in them."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_INHERITED = ("PATH", "LD_LIBRARY_PATH")
_FIXED = {
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "SOURCE_DATE_EPOCH": "315576000",
}


@dataclass(frozen=True)
class Outcome:
    code: int | None
    """None if the command did not run to its end."""
    ending: str
    """How it ended, to follow the command's name: "exited 2"."""
    last_lines: tuple[str, ...] = ()


def expand(command: Sequence[str], patchset: Path) -> list[str]:
    """`command` with its placeholders filled. Other braces are the command's own."""
    return [
        argument.replace("{python}", sys.executable).replace("{patchset}", str(patchset))
        for argument in command
    ]


def run_command(
    command: Sequence[str],
    folder: Path,
    *,
    top: Path,
    timeout: int | None = None,
    variables: Mapping[str, str] | None = None,
) -> Outcome:
    """Run `command` in `folder`, which is or lies in the scratch copy `top`."""
    with tempfile.TemporaryDirectory(dir=top.parent) as home, tempfile.TemporaryFile() as output:
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env |= {**_FIXED, "HOME": home, "GIT_CEILING_DIRECTORIES": str(top.parent)}
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**env, **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            return Outcome(None, f"could not start {command[0]}: {error.strerror}")
        code = _wait(process, timeout)
        output.seek(max(output.seek(0, os.SEEK_END) - 4096, 0))
        said = output.read().decode(errors="replace").strip().splitlines()[-10:]
    if code is None:
        return Outcome(None, f"ran past its limit of {timeout} s", tuple(said))
    ending = f"exited {code}" if code >= 0 else f"was killed by signal {-code}"
    return Outcome(code, ending, tuple(said))


def _wait(process: "subprocess.Popen[bytes]", timeout: int | None) -> int | None:
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
