"""The widgets' HTML. Every text that comes from a user or a file is escaped here."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import pandas as pd

_LONGEST = 300  # characters of one value


def text(value: Any) -> str:
    """Spell a value as HTML text."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    spelled = f"{value:.10g}" if isinstance(value, float) else str(value)
    return escape(spelled[:_LONGEST] + "…" * (len(spelled) > _LONGEST))


def message(words: str, problem: bool = False) -> str:
    """A line for the status bar."""
    return f'<span class="{"mapkit-problem" if problem else "mapkit-note"}">{escape(words)}</span>'


def attributes(title: str, values: Mapping[Any, Any]) -> str:
    """A table of one feature's values."""
    shown = {
        name: round(value, 4) if name == "confidence" and isinstance(value, float) else value
        for name, value in values.items()
    }
    rows = "".join(f"<tr><th>{text(name)}</th><td>{text(value)}</td></tr>" for name, value in shown.items())
    return f'<b>{text(title)}</b><table class="mapkit-table">{rows}</table>'


def table(rows: pd.DataFrame) -> str:
    """A table with a header."""
    header = "".join(f"<th>{text(name)}</th>" for name in rows.columns)
    body = "".join(f"<tr>{''.join(f'<td>{text(value)}</td>' for value in row)}</tr>" for row in rows.itertuples(False))
    return f'<table class="mapkit-table"><tr>{header}</tr>{body}</table>'


def legend(title: str, entries: Iterable[tuple[str, str]]) -> str:
    """A layer's name, with a swatch for each (name, color)."""
    swatches = (f'<span><i style="background:{color}"></i>{text(name)}</span>' for name, color in entries)
    return f'<div class="mapkit-legend"><b>{text(title)}</b> {" ".join(swatches)}</div>'
