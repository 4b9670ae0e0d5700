"""How long work reports to whoever is watching, without printing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[int, int], None]
"""Takes how much of a task is done, and its total."""


class Progress:
    """Ignores all reports. Subclass it to show them."""

    @contextmanager
    def task(self, title: str) -> Iterator[Report]:
        """Bracket one piece of long work. Tasks may nest."""
        yield lambda done, total: None

    def note(self, text: str) -> None:
        """Pass on one line that is worth keeping on the screen."""


SILENT = Progress()
