"""A progress bar for the training loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

from mapkit.training.loop import Report

Callback = Callable[[Report], None]


@contextmanager
def training_bar(also: Callback | None) -> Iterator[Callback]:
    """Yield a callback that draws a bar and passes each report on."""
    layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    with tqdm(total=1.0, desc="Training", bar_format=layout, mininterval=1, miniters=0) as bar:

        def show(report: Report) -> None:
            score = "" if report.score is None else f", held-out score {report.score:.2f}"
            bar.set_postfix_str(f"step {report.step}, loss {report.loss:.3f}{score}", refresh=False)
            bar.update(report.progress - bar.n)
            if also:
                also(report)

        yield show
        bar.update(1 - bar.n)
