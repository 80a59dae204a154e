"""The fast ALG: learn what the line looks like from the guide itself, and move the guide onto it."""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.special import expit

from mapkit.features.network import Network
from mapkit.lines.offsets import best_moves, straying
from mapkit.lines.placement import Placement
from mapkit.lines.profile import ALONG, HALF_WIDTH, Profile, cross_sections, describe, printed_widths
from mapkit.lines.strips import along_lines, normals, read_strips

_STIFFNESS = 1.2
_LOOSE, _TIGHT = 0.1, 0.35  # tethers, before and after the smooth part of the error is known
_FINE_REACH = 4
_TRIAL_RUNS, _RUN = 30, 50  # runs of consecutive points that the cross-section is first learned from
_STARTS, _TURNS = 5, 3
_FIELD_CELL, _FIELD_SPREAD = 32, 64
_LENIENCY = 0.5  # a worn or overprinted line scores far below a clean one, and is still there


def place(sheet: xr.DataArray, guide: Network, classes: np.ndarray, search: int) -> Placement:
    """Move an evenly sampled guide by up to `search` pixels. `classes` tells which source lines look alike.

    There are three passes. The first finds the cross-section and the smooth part of the error,
    the second places each line, held near that, and the third follows small bends.
    """
    line = np.zeros(len(guide.points), int)
    line[guide.edges] = guide.source[:, None]
    members = [np.flatnonzero(classes[line] == number) for number in np.unique(classes[line])]
    chains = guide.chains()

    view = _View(sheet, guide, members, search)
    profiles = [_discover(guide, own, view.strips, view.across) for own in members]
    gains = view.gains(profiles)
    moves = best_moves(chains, gains, view.across, _STIFFNESS, _LOOSE, rounds=2)
    trust = expit(4 * along_lines(guide, view.earned(gains, moves), 30))
    smooth = guide.points + _smooth_field(guide.points, view.across, moves, trust)

    points = smooth
    for reach in (search, min(_FINE_REACH, search)):
        view = _View(sheet, replace(guide, points=points), members, reach)
        for _ in range(2):
            gains = view.gains(profiles)
            moves = best_moves(chains, gains, view.across, _STIFFNESS, _TIGHT, rounds=2)
            earned, sections = view.earned(gains, moves), cross_sections(view.strips, view.sideways(moves))
            merit = along_lines(guide, earned, 30)
            profiles = [old.refit(sections[_surest(own, merit)]) for old, own in zip(profiles, members, strict=True)]
        points = points + along_lines(guide, moves, 3)

    widths = np.empty(len(points))
    for own in members:
        widths[own] = printed_widths(sections[own], line[own])
    # A line that the sheet lacks can be bent onto other ink, so bending counts against it.
    wander = np.abs(np.diff((points - smooth)[guide.edges], axis=1)).sum(axis=(1, 2))
    bending = guide.at_points(wander) / np.maximum(guide.degrees, 1)
    return Placement(points, widths, np.minimum(earned - bending / 2 + _LENIENCY, 1))


class _View:
    """The strips along a network. `members` lists the points of each class."""

    def __init__(self, sheet: xr.DataArray, network: Network, members: list[np.ndarray], reach: int) -> None:
        self.members, self.reach, self.across = members, reach, normals(network)
        self.strips = read_strips(sheet, network.points, self.across, reach + HALF_WIDTH, ALONG, describe)

    def gains(self, profiles: list[Profile]) -> np.ndarray:
        gains = np.empty((len(self.across), 2 * self.reach + 1), np.float32)
        for own, profile in zip(self.members, profiles, strict=True):
            gains[own] = profile.evidence(self.strips[own])
        return gains

    def sideways(self, moves: np.ndarray) -> np.ndarray:
        return np.clip(np.rint((moves * self.across).sum(axis=1)).astype(int), -self.reach, self.reach)

    def earned(self, gains: np.ndarray, moves: np.ndarray) -> np.ndarray:
        return gains[np.arange(len(moves)), self.sideways(moves) + self.reach]


def _surest(points: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Choose points to learn from. Most of a guide may be missing from the sheet, so go by its best part."""
    sure = points[merit[points] >= np.quantile(merit[points], 0.9) - 1]
    return sure[:: len(sure) // 5000 + 1]


def _discover(guide: Network, own: np.ndarray, strips: np.ndarray, across: np.ndarray) -> Profile:
    """Start from the likeliest ridge shapes, improve each by turns with the moves, and keep the best."""
    runs = np.random.default_rng(0).permutation(len(own) // _RUN + 1)[:_TRIAL_RUNS]
    chosen = own[np.isin(np.arange(len(own)) // _RUN, runs)]
    edges = np.searchsorted(chosen, guide.edges[np.isin(guide.edges, chosen).all(axis=1)])
    trial, strips, across = Network(guide.points[chosen], edges, edges[:, 0]), strips[chosen], across[chosen]
    chains, reach = trial.chains(), strips.shape[1] // 2 - HALF_WIDTH

    def promise(profile: Profile) -> float:
        gains = profile.evidence(strips) - _LOOSE * straying(np.arange(-reach, reach + 1))
        return np.add.reduceat(gains, np.arange(0, len(gains), 5)).max(axis=1).sum()

    def improved(profile: Profile) -> tuple[float, Profile]:
        for _ in range(_TURNS):
            moves = best_moves(chains, profile.evidence(strips), across, _STIFFNESS, _LOOSE, rounds=0)
            offsets = (moves * across).sum(axis=1)
            profile = profile.refit(cross_sections(strips, offsets))
        wander = np.abs(np.diff(moves[edges], axis=1)).sum() / len(edges)
        return profile.separation * (1 - 0.3 * wander - 0.05 * straying(offsets).mean()), profile

    guesses = sorted(Profile.guesses(strips), key=promise, reverse=True)[:_STARTS]
    return max(map(improved, guesses), key=lambda scored: scored[0])[1] if len(edges) else guesses[0]


def _smooth_field(points: np.ndarray, across: np.ndarray, moves: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Fit, around each point, the one move that best explains the sideways moves near it and, less, farther off."""
    grid = (points - points.min(axis=0)) / _FIELD_CELL
    cell = tuple(np.rint(grid).astype(int).T)
    sideways = (moves * across).sum(axis=1)
    equations = across[:, :, None] * np.column_stack([across, sideways])[:, None]  # of least squares, (N, 2, 3)
    field = np.zeros_like(points)
    for _ in range(3):
        misfit = sideways - (field * across).sum(axis=1)
        sums = np.zeros((cell[0].max() + 2, cell[1].max() + 2, 2, 3))
        np.add.at(sums, cell, equations * (trust / (1 + (misfit / 4) ** 2))[:, None, None])
        near, far = (
            gaussian_filter(sums, k * _FIELD_SPREAD / _FIELD_CELL, axes=(0, 1), mode="constant") for k in (1, 4)
        )
        sums = near + far / 2
        solved = np.linalg.solve(sums[..., :2] + 0.03 * np.eye(2), sums[..., 2:])
        field = np.column_stack([map_coordinates(solved[:, :, axis, 0], grid.T, order=1) for axis in (0, 1)])
    return field
