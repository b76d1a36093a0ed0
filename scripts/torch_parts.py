"""The layers and optimisers of `torch_peer.py`."""

import numpy as np
import torch
from torch import Tensor, nn

from peer_protocol import Adam, Job, Keys, Message, dropout_keeps

# So many values of a mask are hashed at a time, which keeps them in cache.
HASHED_AT_ONCE = 1 << 16
PLAIN_LAYERS: dict[str, type[nn.Module]] = {
    "flatten": nn.Flatten,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "gelu": nn.GELU,
}


def module(layer: Message) -> nn.Module:
    match layer["type"]:
        case "dense":
            return nn.LazyLinear(layer["units"])
        case "conv":
            return nn.LazyConv2d(layer["filters"], layer["kernel"], layer["stride"], layer["padding"])
        case "max_pool":
            return nn.MaxPool2d(layer["kernel"], layer["stride"], ceil_mode=layer["ceil"])
        case "avg_pool":
            # Pools have no padding, but counting it gives a compiled gradient that is wrong where a window overhangs.
            return nn.AvgPool2d(layer["kernel"], layer["stride"], ceil_mode=layer["ceil"], count_include_pad=False)
        case "leaky_relu":
            return nn.LeakyReLU(layer["slope"])
        case "dropout":
            return nn.Dropout(layer["rate"])
        case kind:
            return PLAIN_LAYERS[kind]()


def sequential(layers: list[Message], image_shape: tuple[int, ...]) -> nn.Sequential:
    network = nn.Sequential(*map(module, layers)).eval()
    with torch.no_grad():
        # The first image tells the lazy layers their sizes.
        network(torch.zeros(1, *image_shape))
    return network


def dropout_mask(keys: Keys, layer: int, size: int, rate: float) -> Tensor:
    """What dropout multiplies each sample's values by."""
    mask, places = np.empty((len(keys), size), np.float32), np.arange(size, dtype=np.uint32)
    rows = max(1, HASHED_AT_ONCE // size)
    for at in range(0, len(keys), rows):
        mask[at : at + rows] = dropout_keeps(keys[at : at + rows], layer, places, rate) * np.float32(1 / (1 - rate))
    return torch.from_numpy(mask)


def in_memory_order(tensor: Tensor, like: Tensor) -> Tensor:
    """One row of its values, in the order in which those of `like` lie in memory."""
    if tensor.stride() != like.stride():
        tensor = torch.empty_like(like).copy_(tensor)
    return tensor.as_strided((tensor.numel(),), (1,))


class Optimiser:
    def __init__(self, job: Job, weights: list[Tensor]) -> None:
        self.job, self.weights = job, weights
        # Or Adam's first moments.
        self.velocities = [torch.zeros_like(weight) for weight in weights]
        self.squares = [torch.zeros_like(weight) for weight in weights if job.adam]
        kept = (weights, self.velocities, self.squares)
        self.flat = [[in_memory_order(tensor, tensor) for tensor in tensors] for tensors in kept]

    def state(self) -> list[Tensor]:
        return self.velocities + self.squares

    def update(self, gradients: list[Tensor], rate: Tensor | float, settings: Tensor) -> None:
        """`settings` is the step's row, as `Trainer.upload` gets it. The rate is a number only in eager code."""
        if not self.job.adam:
            self.by_sgd(gradients, rate)
        elif isinstance(rate, Tensor):
            self.by_adam(self.job.adam, gradients, settings)
        else:
            self.by_fused_adam(self.job.adam, gradients, rate, settings[3])

    def by_sgd(self, gradients: list[Tensor], rate: Tensor | float) -> None:
        if self.job.weight_decay:
            gradients = list(torch._foreach_add(gradients, self.weights, alpha=self.job.weight_decay))
        if self.job.momentum:
            torch._foreach_mul_(self.velocities, self.job.momentum)
            torch._foreach_add_(self.velocities, gradients)
            gradients = self.velocities
        if isinstance(rate, Tensor):
            torch._foreach_sub_(self.weights, torch._foreach_mul(gradients, rate))
        else:
            torch._foreach_add_(self.weights, gradients, alpha=-rate)

    def by_adam(self, adam: Adam, gradients: list[Tensor], settings: Tensor) -> None:
        """For the compiler to fuse."""
        weights, (first, second), decay = self.weights, adam.betas, self.job.weight_decay
        if decay and adam.decouples_decay:
            torch._foreach_mul_(weights, 1 - settings[0] * decay)
        elif decay:
            gradients = list(torch._foreach_add(gradients, weights, alpha=decay))
        torch._foreach_lerp_(self.velocities, gradients, 1 - first)
        torch._foreach_mul_(self.squares, second)
        torch._foreach_addcmul_(self.squares, gradients, gradients, 1 - second)
        divisors = torch._foreach_add(torch._foreach_mul(torch._foreach_sqrt(self.squares), settings[2]), adam.epsilon)
        changes = torch._foreach_mul(torch._foreach_div(self.velocities, divisors), settings[0] * settings[1])
        torch._foreach_sub_(weights, changes)

    def by_fused_adam(self, adam: Adam, gradients: list[Tensor], rate: float, number: Tensor) -> None:
        """The kernel of `torch.optim.Adam(fused=True)`, which goes through each tensor's memory in order."""
        (torch._fused_adamw_ if adam.decouples_decay else torch._fused_adam_)(
            self.flat[0],
            [in_memory_order(gradient, weight) for gradient, weight in zip(gradients, self.weights, strict=True)],
            self.flat[1],
            self.flat[2],
            [],
            [number] * len(gradients),
            lr=rate,
            beta1=adam.betas[0],
            beta2=adam.betas[1],
            weight_decay=self.job.weight_decay,
            eps=adam.epsilon,
            amsgrad=False,
            maximize=False,
        )
