"""A small convolutional network on synthetic pictures. Put your own model, batch and loss in their place."""

from collections.abc import Iterable

import torch
from torch import nn

loss = nn.CrossEntropyLoss()


def model() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(64 * 8 * 8, 10)),
    )


def batch(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    labels = torch.randint(10, (size,))
    return torch.randn(size, 3, 32, 32) + labels.view(-1, 1, 1, 1) / 10, labels


def optimiser(parameters: Iterable[torch.Tensor]) -> torch.optim.Optimizer:
    return torch.optim.SGD(parameters, lr=0.003, momentum=0.9)
