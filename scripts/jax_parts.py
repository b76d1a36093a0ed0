"""The layers and optimiser of `jax_peer.py` that take more than a line. Images lie by row, column and channel."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from peer_protocol import Adam, Message, dropout_keeps

Tensors = list[Array]
# The weights, and their velocities or else Adam's first moments and then its second.
State = tuple[Tensors, Tensors]


def pool(x: Array, layer: Message) -> Array:
    kernel, stride, is_max = layer["kernel"], layer["stride"], layer["type"] == "max_pool"
    count, height, width, channels = x.shape
    if kernel == stride and height % kernel == width % kernel == 0:
        tiles = x.reshape(count, height // kernel, kernel, width // kernel, kernel, channels)
        return tiles.max((2, 4)) if is_max else tiles.mean((2, 4))

    def extents(side: int) -> list[int]:
        """How much of each window along a side lies inside the image."""
        starts = range(0, min(side, side - kernel + (stride if layer["ceil"] else 1)), stride)
        return [min(kernel, side - start) for start in starts]

    rows, columns = extents(height), extents(width)
    overhang = ((0, 0), (0, kernel - rows[-1]), (0, kernel - columns[-1]), (0, 0))
    window = ((1, kernel, kernel, 1), (1, stride, stride, 1), overhang)
    if is_max:
        return jnp.asarray(lax.reduce_window(x, -np.inf, lax.max, *window))
    sums = jnp.asarray(lax.reduce_window(x, 0.0, lax.add, *window))
    return sums / np.outer(rows, columns).astype(np.float32)[:, :, None]


def dropout(x: Array, keys: Array, layer: int, rate: float) -> Array:
    # A place is counted by channel, row and column.
    shape = (x.shape[-1], *x.shape[1:-1])
    places = jnp.moveaxis(jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape), 0, -1)
    return jnp.where(dropout_keeps(keys, layer, places, rate), x * (1 / (1 - rate)), 0)


def adam_step(adam: Adam, decay: float, state: State, gradients: Tensors, lesson: Array) -> State:
    (weights, moments), (first, second, share, rate) = state, lesson[-4:]
    # A step that only fills the block has no share, and must leave the moments as they are.
    first_share, second_share = (jnp.where(share > 0, 1 - beta, 0.0) for beta in adam.betas)
    if decay and adam.decouples_decay:
        weights = [w * (1 - rate * decay) for w in weights]
    elif decay:
        gradients = [g + decay * w for g, w in zip(gradients, weights, strict=True)]
    means = [m + first_share * (g - m) for m, g in zip(moments[: len(weights)], gradients, strict=True)]
    squares = [v + second_share * (g * g - v) for v, g in zip(moments[len(weights) :], gradients, strict=True)]
    moved = zip(weights, means, squares, strict=True)
    return [w - rate * first * m / (jnp.sqrt(v) * second + adam.epsilon) for w, m, v in moved], means + squares
