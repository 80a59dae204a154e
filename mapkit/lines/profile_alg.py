"""The fast ALG: learn what the line looks like from the guide itself, and move the guide onto it."""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.special import expit

from mapkit.features.network import Network
from mapkit.lines.offsets import best_moves
from mapkit.lines.placement import Placement
from mapkit.lines.profile import ALONG, HALF_WIDTH, Profile, Strips, describe, printed_widths
from mapkit.lines.strips import along_lines, normals, read_strips

P = dict(stiff=1.0, t1=0.1, t2=0.3, t3=0.15, stiff3=1.0, fine=4, sigma=64, starts=5, em=2, sm=3, conf=60, bias=0.5, bend=0.5)
_TRIAL_POINTS = 1500  # enough to learn a cross-section from
_FIELD_CELL = 32


def place(sheet: xr.DataArray, guide: Network, classes: np.ndarray, search: int) -> Placement:
    """Move an evenly sampled guide by up to `search` pixels. `classes` tells which source lines look alike.

    Three passes: the first finds the cross-section and the smooth part of the error; the second
    places each line, held near that; the third follows small bends.
    """
    point_class = np.zeros(len(guide.points), int)
    point_class[guide.edges] = classes[guide.source, None]
    members = [np.flatnonzero(point_class == number) for number in np.unique(point_class)]
    chains = guide.chains()

    view = _View(sheet, guide, members, search)
    profiles = [view.discover(index) for index in range(len(members))]
    moves = best_moves(chains, view.gains(profiles), view.across, P["stiff"], P["t1"], rounds=2)
    trust = expit(4 * along_lines(guide, view.earned(profiles, moves), 30))
    smooth = replace(guide, points=guide.points + _smooth_field(guide.points, view.across, moves, trust))

    placed = smooth
    for reach, stiffness, tether in ((search, P["stiff"], P["t2"]), (P["fine"], P["stiff3"], P["t3"])):
        view = _View(sheet, placed, members, search, like=view)
        for _ in range(2):
            gains = view.gains(profiles)[:, search - min(reach, search) : search + reach + 1]
            moves = best_moves(chains, gains, view.across, stiffness, tether, rounds=3)
            earned = view.earned(profiles, moves)
            profiles = view.refit(moves, along_lines(guide, earned, 30))
        placed = replace(placed, points=placed.points + along_lines(guide, moves, P["sm"]))

    # A line that the sheet lacks can be bent onto other ink, so bending counts against it.
    wander = np.abs(np.diff((placed.points - smooth.points)[guide.edges], axis=1)).sum(axis=(1, 2))
    bending = np.bincount(guide.edges.ravel(), wander.repeat(2), len(earned)) / np.maximum(guide.degrees, 1)
    P["dbg"] = earned, bending, np.hypot(*(placed.points - smooth.points).T), profiles[0].separation
    return Placement(placed.points, view.widths(moves), earned - P["bend"] * bending + P["bias"])


class _View:
    """The strips along a network, class by class."""

    def __init__(
        self, sheet: xr.DataArray, network: Network, members: list[np.ndarray], reach: int, like: "_View | None" = None
    ) -> None:
        self.network, self.members, self.reach = network, members, reach
        self.across = normals(network)
        described = read_strips(sheet, network.points, self.across, reach + HALF_WIDTH, ALONG, describe)
        self.strips = [Strips(described[own]) for own in members]
        if like:
            for new, old in zip(self.strips, like.strips):
                new.center, new.scale, new.mean, new.covariance = old.center, old.scale, old.mean, old.covariance

    def gains(self, profiles: list[Profile]) -> np.ndarray:
        gains = np.empty((len(self.across), 2 * self.reach + 1), np.float32)
        for own, strips, profile in zip(self.members, self.strips, profiles, strict=True):
            gains[own] = profile.evidence(strips, np.arange(len(own)))
        return gains

    def sideways(self, moves: np.ndarray) -> np.ndarray:
        return np.clip(np.rint((moves * self.across).sum(axis=1)).astype(int), -self.reach, self.reach)

    def earned(self, profiles: list[Profile], moves: np.ndarray) -> np.ndarray:
        return self.gains(profiles)[np.arange(len(moves)), self.sideways(moves) + self.reach]

    def refit(self, moves: np.ndarray, merit: np.ndarray) -> list[Profile]:
        offsets, profiles = self.sideways(moves), []
        for own, strips in zip(self.members, self.strips, strict=True):
            rows = np.flatnonzero(merit[own] >= np.quantile(merit[own], 0.25))
            rows = rows[:: len(rows) // (4 * _TRIAL_POINTS) + 1]
            profiles.append(Profile.fit(strips, rows, offsets[own[rows]]))
        return profiles

    def widths(self, moves: np.ndarray) -> np.ndarray:
        offsets, widths = self.sideways(moves), np.empty(len(moves))
        line = np.zeros(len(moves), int)
        line[self.network.edges] = self.network.source[:, None]
        for own, strips in zip(self.members, self.strips, strict=True):
            lines, groups = np.unique(line[own], return_inverse=True)
            widths[own] = printed_widths(strips.across(np.arange(len(own)), offsets[own]), groups, len(lines))[groups]
        return widths

    def discover(self, index: int) -> Profile:
        """Start from the likeliest ridge shapes, improve each by turns with the moves, and keep the best."""
        own, strips = self.members[index], self.strips[index]
        runs = np.random.default_rng(0).permutation(len(own) // 50 + 1)[: _TRIAL_POINTS // 50]
        rows = np.flatnonzero(np.isin(np.arange(len(own)) // 50, runs))
        number = np.full(len(self.across), -1)
        number[own[rows]] = np.arange(len(rows))
        edges = number[self.network.edges]
        edges = edges[(edges >= 0).all(axis=1)]
        trial = Network(self.network.points[own[rows]], edges, np.zeros(len(edges), int))
        chains, across = trial.chains(), self.across[own[rows]]
        near = -P["t1"] * np.log1p((np.arange(-self.reach, self.reach + 1) / 3) ** 2)

        def promise(profile: Profile) -> float:
            ev = profile.evidence(strips, rows) + near
            ev = ev[: len(ev) // 5 * 5].reshape(-1, 5, ev.shape[1]).mean(axis=1)
            return ev.max(axis=1).sum()

        def improved(profile: Profile) -> tuple[float, Profile]:
            for _ in range(P["em"] + 1):
                moves = best_moves(chains, profile.evidence(strips, rows), across, P["stiff"], P["t1"], rounds=0)
                offsets = (moves * across).sum(axis=1)
                profile = Profile.fit(strips, rows, offsets)
            wander = np.abs(np.diff(moves[edges], axis=1)).sum() / len(rows)
            stray = np.log1p((offsets / 3) ** 2).mean()
            return profile.separation * (1 - P.get("w1", 0.3) * wander - P.get("w2", 0.05) * stray), profile

        guesses = sorted(Profile.guesses(strips), key=promise, reverse=True)[: P["starts"]]
        if not len(edges):
            return guesses[0]
        return max(map(improved, guesses), key=lambda scored: scored[0])[1]


def _smooth_field(points: np.ndarray, across: np.ndarray, moves: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Fit, around each point, the one move that best explains the sideways moves nearby."""
    grid = (points - points.min(axis=0)) / _FIELD_CELL
    cell = tuple(np.rint(grid).astype(int).T)
    sideways = (moves * across).sum(axis=1, keepdims=True)
    terms = across[:, :, None] * np.hstack([across, sideways])[:, None]  # the normal equations, (N, 2, 3)
    field = np.zeros_like(points)
    for _ in range(3):
        misfit = sideways[:, 0] - (field * across).sum(axis=1)
        sums = np.zeros((cell[0].max() + 2, cell[1].max() + 2, 2, 3))
        np.add.at(sums, cell, terms * (trust / (1 + (misfit / 4) ** 2))[:, None, None])
        sums = sum(share * gaussian_filter(sums, spread / _FIELD_CELL, axes=(0, 1), mode="constant") for share, spread in ((1, P["sigma"]), (0.5, 4 * P["sigma"])))
        solved = np.linalg.solve(sums[..., :2] + 0.03 * np.eye(2), sums[..., 2:])
        field = np.column_stack([map_coordinates(solved[:, :, axis, 0], grid.T, order=1) for axis in (0, 1)])
    return field
