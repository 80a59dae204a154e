"""A form for one feature's attributes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import ipywidgets

from mapkit.errors import FeatureError
from mapkit.widgets import markup

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "BOOLEAN": (lambda text: _TRUTH[text.lower()], "true or false"),
    "INTEGER": (int, "a whole number"),
    "REAL": (float, "a number with a decimal point"),
}


class AttributeForm(ipywidgets.VBox):
    """A text field for each column of `types`. `edited` gets a column and its text on Enter."""

    def __init__(self, types: Mapping[str, str], edited: Callable[[str, str], None]) -> None:
        self.types, self._filling = types, False
        self.fields = {name: ipywidgets.Text(continuous_update=False, layout={"flex": "1 1 0"}) for name in types}
        for name, field in self.fields.items():
            field.observe(lambda change, name=name: None if self._filling else edited(name, change.new), "value")
        # A field's own description would typeset any dollar signs in a column's name.
        titles = (ipywidgets.HTML(markup.text(name), layout={"width": "72px", "overflow": "hidden"}) for name in types)
        super().__init__([ipywidgets.HBox(row) for row in zip(titles, self.fields.values(), strict=True)])

    def fill(self, values: Mapping[str, Any] | None) -> None:
        """Show a feature's values, or hide the form."""
        self.layout.display = "none" if values is None else None
        self._filling = True
        for name, field in self.fields.items():
            value = (values or {}).get(name)
            field.value = "" if value is None else str(bool(value) if self.types[name] == "BOOLEAN" else value)
        self._filling = False

    def parse(self, name: str, text: str) -> Any:
        """Read what was typed as the column's type. Nothing typed is null."""
        if not text.strip() or self.types[name] not in _READERS:
            return text.strip() or None
        read, wanted = _READERS[self.types[name]]
        try:
            if not math.isfinite(value := read(text.strip())) or abs(value) >= 2**63:
                raise ValueError(text)
        except (KeyError, ValueError) as error:
            raise FeatureError(f"{name} takes {wanted}, not {text!r}.") from error
        return value
