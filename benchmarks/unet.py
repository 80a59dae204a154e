"""The baseline: a pretrained ResNet-18 U-Net trained on the true Dufour masks, then a skeleton."""

import time
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import segmentation_models_pytorch as smp
import torch
import typer
from torch.nn import functional as F

from benchmarks.dufour import Tile, load_tiles, score
from mapkit.lines.skeleton import skeleton_lines

CROP, BATCH = 192, 8


def crops(pairs: list[tuple[np.ndarray, np.ndarray]], roads: list[np.ndarray], rng: np.random.Generator):
    """One batch: 70% of the crops lie near a road; each is flipped and turned at random."""
    batch = []
    for tile in rng.integers(len(pairs), size=BATCH):
        image, mask = pairs[tile]
        limit = np.array(mask.shape) - CROP
        corner = rng.integers(limit)
        if rng.random() < 0.7 and len(roads[tile]):
            corner = np.clip(roads[tile][rng.integers(len(roads[tile]))] - rng.integers(CROP, size=2), 0, limit)
        window = np.s_[corner[0] : corner[0] + CROP, corner[1] : corner[1] + CROP]
        both = np.rot90(np.dstack([image[window] / 127.5 - 1, mask[window]]), rng.integers(4))
        batch.append(both[:: rng.choice([1, -1])])
    stacked = torch.from_numpy(np.stack(batch)).float().permute(0, 3, 1, 2)
    return stacked[:, :3].contiguous(memory_format=torch.channels_last), stacked[:, 3:]


def picture(tile: Tile) -> np.ndarray:
    return tile.sheet.values.transpose(1, 2, 0)


def train(tiles: list[Tile], minutes: float) -> tuple[torch.nn.Module, int]:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    pairs = [(picture(tile), cv2.imread(tile.path.with_suffix(".mask.png"), 0) > 127) for tile in tiles]
    roads = [np.argwhere(mask) for _, mask in pairs]
    network = smp.Unet("tu-resnet18", encoder_weights=True).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters())
    dice = smp.losses.DiceLoss("binary")
    start, steps = time.perf_counter(), 0
    while (done := (time.perf_counter() - start) / (60 * minutes)) < 1:
        optimizer.param_groups[0]["lr"] = 2e-3 * (1 - done)
        images, masks = crops(pairs, roads, rng)
        logits = network(images).contiguous()
        optimizer.zero_grad()
        (F.binary_cross_entropy_with_logits(logits, masks) + dice(logits, masks.contiguous())).backward()
        optimizer.step()
        steps += 1
    return network.eval(), steps


@torch.inference_mode()
def extract(network: torch.nn.Module, tile: Tile) -> gpd.GeoDataFrame:
    image = torch.from_numpy(tile.sheet.values)[None] / 127.5 - 1
    height, width = image.shape[2:]
    logits = network(F.pad(image, (0, -width % 32, 0, -height % 32), value=1))[0, 0, :height, :width]
    return gpd.GeoDataFrame(geometry=skeleton_lines(logits.numpy() > 0))


def main(data: Path, minutes: float = 10) -> None:
    tiles = load_tiles(data)
    network, steps = train([tile for tile in tiles if not tile.validates], minutes)
    held_out = [tile for tile in tiles if tile.validates]
    scores = score([extract(network, tile) for tile in held_out], [tile.truth for tile in held_out], buffer=7)
    print(f"U-Net on the true masks, {steps} steps: {scores}")


if __name__ == "__main__":
    typer.run(main)
