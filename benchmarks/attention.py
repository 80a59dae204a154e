"""Draw where one node of the published LDTR attends, as in figure 4.7 of Duan (2023)."""

import numpy as np
import torch
from matplotlib.axes import Axes

from mapkit.kernels.reference import unfuse
from mapkit.lines import LineModel


@torch.inference_mode()
def draw_attention(axes: Axes, model: LineModel, window: np.ndarray) -> None:
    """Red: the surest node near the middle. Dots: the nodes it attends to. Squares: where it samples the image."""
    network, seen = model.network, {}
    layer = network.decoder.layers[-1]
    hooks = [
        part.register_forward_pre_hook(lambda _, inputs, name=name: seen.update({name: inputs}))
        for name, part in (("read", layer.read), ("mix", layer.mix))
    ]
    tokens = network(torch.from_numpy(window)[None])
    for hook in hooks:
        hook.remove()
    side, points, probability = len(window), tokens.points[0], tokens.logits[0].sigmoid().amax(1)
    node = (probability - (points - 0.5).norm(dim=1)).argmax()

    queries, reference, memory = seen["read"]
    offsets = layer.read.to_offsets(queries).unflatten(2, (*layer.read.layout, 2))
    locations, weights = unfuse(
        memory.shapes, reference, offsets, layer.read.to_logits(queries).view(offsets.shape[:-1])
    )
    query = layer.mix.to_query(seen["mix"][0][0, node]).view(layer.mix.heads, -1)
    keys = layer.mix.to_key_value(seen["mix"][0][0]).chunk(2, 1)[0].unflatten(1, query.shape)
    shares = ((keys * query).sum(2) / query.shape[1] ** 0.5).softmax(0).mean(1)[:-1]

    axes.imshow(window, extent=(0, side, side, 0))
    _, _, pairs, strength = network.graph(tokens, 0.3)
    for pair in pairs[strength >= model.threshold]:
        axes.plot(*(side * points[pair]).T, color="lime", linewidth=1)
    axes.scatter(
        *(side * locations[0, node]).reshape(-1, 2).T, 300 * weights[0, node].flatten(), "none", "s", edgecolors="blue"
    )
    top = shares.topk(min(8, len(shares)))
    axes.scatter(*(side * points[top.indices]).T, 70, top.values, cmap="Wistia", edgecolors="black", zorder=3)
    axes.scatter(*side * points[node], 90, "red", edgecolors="black", zorder=4)
    axes.set(xlim=(0, side), ylim=(side, 0), xticks=[], yticks=[])
