"""What changed between editions of a map."""

from mapkit.change.comparing import compare, summary
from mapkit.change.timelines import timeline

__all__ = ["compare", "summary", "timeline"]
