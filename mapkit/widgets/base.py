"""What all the widgets share: a status line, commands on buttons and keys, and a still picture for saved notebooks."""

import base64
import functools
from collections.abc import Callable, Iterable
from importlib.resources import files
from typing import Any, NamedTuple

import ipywidgets
import numpy as np
from ipyevents import Event
from IPython.display import DisplayHandle, display

from mapkit.errors import MapkitError
from mapkit.widgets import markup
from mapkit.widgets.backdrop import encoded

_STYLE = f"<style>{files(__package__).joinpath('style.css').read_text('utf-8')}</style>"


class Command(NamedTuple):
    """Something that a key does, and a button too if it has a `title`. Keys are lower case, as ``ctrl+z``."""

    key: str
    run: Callable[[], Any]
    title: str = ""
    hint: str = ""


class Widget(ipywidgets.VBox):
    """A column of rows above a status line. A subclass calls `lay_out`, and draws its `picture`."""

    def __init__(self) -> None:
        super().__init__()
        self.add_class("mapkit-widget")
        self.status = ipywidgets.HTML()
        self._commands: dict[str, Callable[[], Any]] = {}
        self._stills: list[DisplayHandle] = []
        self._listeners: list[Event] = []

    def picture(self) -> np.ndarray:
        """What the widget shows now, as (rows, columns, 3) uint8."""
        raise NotImplementedError

    def lay_out(self, *rows: ipywidgets.Widget) -> None:
        """Set the widget's rows."""
        self.children = [*rows, self.status, ipywidgets.HTML(_STYLE, layout={"display": "none"})]

    def say(self, words: str, problem: bool = False) -> None:
        """Put a line in the status bar."""
        self.status.value = markup.message(words, problem)

    def guarded(self, handler: Callable[..., Any]) -> Callable[..., None]:
        """Wrap an event handler. Jupyter hides its errors in a log, where a failed save would go unseen."""

        @functools.wraps(handler)
        def handle(*arguments: Any, **options: Any) -> None:
            try:
                handler(*arguments, **options)
            except MapkitError as error:
                self.recover()
                self.say(str(error), problem=True)
            except Exception as error:
                self.say(f"That failed ({type(error).__name__}: {error}).", problem=True)
                raise

        return handle

    def recover(self) -> None:
        """Show the true state again after a refused action."""

    def buttons(self, commands: Iterable[Command]) -> list[ipywidgets.Button]:
        """Bind commands to their keys, and make buttons for those with titles."""
        made = []
        for key, run, title, hint in commands:
            self._commands[key] = self.guarded(run)
            if title:
                shown = f"{title} ({key.upper()})" if len(key) == 1 else title
                made.append(ipywidgets.Button(description=shown, tooltip=f"{hint or title}. Key: {key.title()}"))
                made[-1].on_click(lambda _, key=key: self.press(key))
        return made

    def press(self, key: str) -> None:
        """Do what a key does."""
        if key in self._commands:
            self._commands[key]()

    def listen_to_keys(self, source: ipywidgets.Widget) -> None:
        """Take key presses while the pointer is over `source`."""

        def on_key(event: dict[str, Any]) -> None:
            control, key = event["ctrlKey"] or event["metaKey"], event["key"].lower()
            self.press("ctrl+" * control + "shift+" * (control and event["shiftKey"]) + key)

        self._listeners.append(Event(source=source, watched_events=["keydown"]))
        self._listeners[-1].on_dom_event(on_key)

    def update_stills(self) -> None:
        """Keep the pictures in the notebook's file up to date."""
        for still in self._stills:
            still.update(self._still(), raw=True)

    def _still(self) -> dict[str, str]:
        mime, data = encoded(self.picture())
        return {mime: base64.b64encode(data).decode()}

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return super()._repr_mimebundle_(**options) | self._still() | {"text/plain": type(self).__name__}

    def _ipython_display_(self) -> None:
        # JupyterLab prefers a dead widget to a picture in the same output, so the picture gets its own.
        live = self._repr_mimebundle_()
        still = {"image/jpeg": live.pop("image/jpeg")}
        display(live, raw=True)
        self._stills.append(DisplayHandle())
        self._stills[-1].display(still, raw=True)


def bar(*controls: ipywidgets.Widget) -> ipywidgets.HBox:
    """A row of controls that wraps."""
    return ipywidgets.HBox(controls).add_class("mapkit-bar")
