"""Find scans in public archives, and modern vectors to guide them."""

from mapkit.sources.guides import osm_guide, usgs_guide
from mapkit.sources.iiif import iiif_panels, iiif_scans, place_panel
from mapkit.sources.scans import download, open_sheet
from mapkit.sources.usgs import usgs_sheets

__all__ = [
    "download",
    "iiif_panels",
    "iiif_scans",
    "open_sheet",
    "osm_guide",
    "place_panel",
    "usgs_guide",
    "usgs_sheets",
]
