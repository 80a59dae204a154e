"""What the widgets that save to a label file share."""

from pathlib import Path

from mapkit.review.label_file import Change
from mapkit.review.worksheet import Worksheet
from mapkit.widgets.base import Command, Widget


class Saving(Widget):
    """A widget over a `worksheet`, with undo and redo. A subclass says how to `refresh`."""

    worksheet: Worksheet

    def __init__(self) -> None:
        super().__init__()
        self.history_buttons = self.buttons(
            [
                Command("ctrl+z", self.undo, "Undo"),
                Command("ctrl+y", self.redo, "Redo"),
                Command("ctrl+shift+z", self.redo),
            ]
        )

    @property
    def path(self) -> Path:
        """The GeoPackage in which every action is saved."""
        return self.worksheet.file.path

    def refresh(self) -> None:
        """Show the worksheet as it is now."""
        raise NotImplementedError

    def replayed(self, changes: list[Change]) -> None:
        """Show what an undo or a redo has changed."""
        self.refresh()

    def undo(self) -> None:
        """Take back the last action, even one from before a restart."""
        self._replay(self.worksheet.undo(), "undo")

    def redo(self) -> None:
        """Make the last undone action again."""
        self._replay(self.worksheet.redo(), "redo")

    def recover(self) -> None:
        """Show the true state again after a refused action."""
        self.refresh()

    def _replay(self, replayed: tuple[str, list[Change]] | None, verb: str) -> None:
        if replayed:
            self.replayed(replayed[1])
        self.say(f"{verb.title()}: {replayed[0]}." if replayed else f"There is nothing to {verb}.")
