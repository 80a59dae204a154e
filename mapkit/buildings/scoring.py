"""The scores of Lin and others (2023): of pixels and of buildings, by material."""

import geopandas as gpd
import numpy as np
import pandas as pd
import xarray as xr

from mapkit.buildings import colors
from mapkit.buildings.labels import BUILDING, COLORS, MATERIALS, Lessons, with_roles
from mapkit.buildings.model import BuildingModel
from mapkit.buildings.survey import Survey
from mapkit.engine.examples import prepare_examples
from mapkit.errors import FeatureError
from mapkit.features.selection import check_features, is_usable
from mapkit.metrics import match, object_scores


def scores(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, iou: float = 0.5) -> pd.DataFrame:
    """Give `precision`, `recall` and `f1` for ``all`` footprints, and for those of each true material.

    In the first row, `use` and `stories` are the shares of the true buildings that were found with
    that attribute right, null included.
    """
    for role, layer in (("found layer", found), ("truth", truth)):
        check_features(layer, role)
    found, truth = (layer[is_usable(layer)].drop(columns="label", errors="ignore") for layer in (found, truth))
    pairs = {"all": (found, truth)}
    for material in truth["material"].dropna().unique() if "material" in truth else ():
        pairs[material] = found[found["material"].isin([material])], truth[truth["material"].isin([material])]
    table = pd.DataFrame({name: vars(object_scores(*pair, iou)) for name, pair in pairs.items()}).T.drop(columns="ap")
    table["buildings"] = [len(true) for _, true in pairs.values()]
    matched = match(found, truth, iou)
    for name in ("use", "stories"):
        if name in truth and len(truth):
            ours, theirs = (layer[name].astype(object).fillna("").to_numpy() for layer in (found, truth))
            table.loc["all", name] = (ours[matched >= 0] == theirs[matched[matched >= 0]]).sum() / len(truth)
    return table


def color_scores(model: BuildingModel, sheet: xr.DataArray, samples: gpd.GeoDataFrame) -> pd.DataFrame:
    """Give the `precision`, `recall` and `f1` of a model's pixel classes, on other color samples."""
    from sklearn.metrics import precision_recall_fscore_support

    lessons = Lessons.of(prepare_examples([(sheet, samples)], BUILDING, relabel=with_roles)[0])
    pixels, names = colors.sample_colors(sheet, lessons.colors, lessons.color_names, np.random.default_rng(0))
    if model.preset.name == "fast":  # its table tells materials apart, and its network tells them from the paper
        washes = np.isin(names, MATERIALS)
        pixels, names = colors.WHITE * pixels[washes] / Survey.of(sheet).paper, names[washes]
    if not len(names):
        raise FeatureError(f"There are no color samples. Label some polygons or points as one of {', '.join(COLORS)}.")
    read, present = np.array(COLORS)[colors.look_up(model.network.colors.numpy(), pixels)], sorted(set(names))
    columns = precision_recall_fscore_support(names.astype(str), read, labels=present, zero_division=1)
    return pd.DataFrame(dict(zip(("precision", "recall", "f1", "pixels"), columns, strict=True)), present)
