"""One web page that tells how a batch went."""

import base64
from collections import Counter
from html import escape
from pathlib import Path
from urllib.parse import quote

from mapkit.batch.outcomes import DONE, EMPTY, FAILED, NOTEBOOK, THUMBNAIL, Outcome
from mapkit.files import replacing

_ORDER = (FAILED, EMPTY, DONE)
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<style>
body {{ font: 15px system-ui, sans-serif; margin: 2em; }}
td, th {{ border-top: 1px solid #ccc; padding: 6px 14px; text-align: left; vertical-align: top; }}
table {{ border-collapse: collapse; }}
.failed {{ background: #fde7e7; }} .empty {{ background: #fff6d6; }}
</style>
<h1>{title}</h1><p>{summary}</p>
<table><tr><th></th><th>sheet</th><th>year</th><th>status</th><th>features, or the error</th><th>seconds</th></tr>
{rows}
</table></html>
"""


def summarize(outcomes: list[Outcome]) -> str:
    """Count the outcomes in a sentence."""
    counts = Counter(outcome.status for outcome in outcomes)
    return f"{len(outcomes)} sheets: {counts[DONE]} done, {counts[EMPTY]} with no features, {counts[FAILED]} failed."


def write_report(outcomes: list[Outcome], output: Path) -> None:
    """Write ``report.html``, with the sheets that need a look first. Its pictures are inside it."""
    rows = (_row(one, output) for one in sorted(outcomes, key=lambda one: _ORDER.index(one.status)))
    with replacing(output / "report.html") as draft:
        draft.write_text(
            _PAGE.format(title=escape(output.name), summary=summarize(outcomes), rows="\n".join(rows)), "utf-8"
        )


def _row(outcome: Outcome, output: Path) -> str:
    thumbnail = output / outcome.folder / THUMBNAIL
    picture = (
        thumbnail.exists()
        and f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(thumbnail.read_bytes()).decode()}">'
    )
    link = f'<a href="{quote((outcome.folder / NOTEBOOK).as_posix())}">{escape(outcome.name)}</a>'
    counts = "<br>".join(f"{count:,} in {escape(file)}" for file, count in outcome.counts.items())
    cells = (
        picture or "",
        link,
        outcome.year or "",
        outcome.status,
        escape(outcome.error or "") or counts,
        outcome.seconds,
    )
    return f'<tr class="{outcome.status}">{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'
