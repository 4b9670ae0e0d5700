"""Arguments, tables, progress and exit codes: the only code that prints or exits."""

import atexit
import gc
from importlib import import_module

import click

from patchkit import __version__
from patchkit.cli.output import printable
from patchkit.errors import ConflictError, InvalidInputError, PatchkitError, suggestion

FAILED, INVALID_INPUT, CONFLICT, WORK_TO_DO = 1, 2, 3, 4

_MODULES = {
    "demo": "demo",
    "list": "listing",
    "lint": "lint",
    "apply": "apply",
    "reset": "reset",
    "hipify": "hipify",
    "status": "status",
    "history": "history",
    "retire": "retire",
    "save": "save",
    "import": "importing",
    "export": "export",
    "build": "build",
    "doctor": "doctor",
    "explain": "explain",
    "completion": "completion",
}


class _Commands(click.Group):
    """Loads a command's module when it is asked for, and turns errors into exit codes."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _MODULES:
            command: click.Command = import_module(f"{__name__}.{_MODULES[cmd_name]}").command
            return command
        if not ctx.resilient_parsing and (hint := suggestion(cmd_name, _MODULES)):
            ctx.fail(f"No such command '{cmd_name}'. {hint}")
        return None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on it.
        except (PatchkitError, OSError) as error:
            click.echo(printable(f"error: {_describe(error)}"), err=True)
            ctx.exit(_exit_code(error))


def _describe(error: Exception) -> str:
    return (
        f"{error.filename}: {error.strerror}"
        if isinstance(error, OSError) and error.filename
        else str(error)
    )


def _exit_code(error: Exception) -> int:
    if isinstance(
        error, InvalidInputError | NotADirectoryError | IsADirectoryError | FileExistsError
    ):
        return INVALID_INPUT
    return CONFLICT if isinstance(error, ConflictError) else FAILED


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="patchkit", message="%(prog)s %(version)s")
def main() -> None:
    """Patch, hipify and build upstream projects for AMD GPUs.

    Start with `patchkit demo`, or with `patchkit apply torchvision@master`.
    """
    # A short run would spend much of its time searching newly loaded modules for garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
