"""Progress bars, on standard error and only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def show_progress(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Show a progress bar and yield `advance(steps=1)`. Without `total`, the bar is indeterminate."""
    if not sys.stderr.isatty():
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    # Rich redirects standard output to standard error, above the bar. That must not happen to a pipe.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as progress:
        task = progress.add_task(escape(description), total=total)
        yield lambda steps=1: progress.advance(task, steps)
