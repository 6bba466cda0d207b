"""A residual CNN that classifies images, and a causal transformer that predicts tokens.

Neither has batch statistics or dropout, so several ranks compute what one process would on their
combined batch.
"""

from __future__ import annotations

import math
from typing import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from workloads.job.options import Options

CLASSES = 16
VOCABULARY = 64


class Blocks(nn.ModuleList):
    """Residual blocks in sequence, whose activations can be recomputed instead of kept."""

    def __init__(self, blocks: Iterable[nn.Module], recompute: bool) -> None:
        super().__init__(blocks)
        self.recompute = recompute

    def forward(self, x: Tensor) -> Tensor:
        for block in self:
            x = checkpoint(block, x, use_reentrant=False) if self.recompute else block(x)
        return x


class ConvBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.second(functional.silu(self.first(x))))


def make_cnn(options: Options) -> nn.Module:
    blocks = (ConvBlock(options.width) for _ in range(options.layers))
    return nn.Sequential(
        nn.Conv2d(3, options.width, 3, stride=2, padding=1),
        nn.SiLU(),
        Blocks(blocks, options.checkpoint_activations),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.LayerNorm(options.width),
        nn.Linear(options.width, CLASSES),
    )


def naive_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    scores = query @ key.mT / math.sqrt(query.size(-1))
    future = torch.ones(scores.shape[-2:], dtype=torch.bool, device=scores.device).triu(1)
    return scores.masked_fill(future, -math.inf).softmax(-1) @ value


def fused_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(query, key, value, is_causal=True)


class SpelledOutGelu(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))


class TransformerBlock(nn.Module):
    def __init__(self, options: Options) -> None:
        super().__init__()
        width = options.width
        self.heads = width // 64 if width % 256 == 0 else 4
        self.attend = naive_attention if options.has_fault("flash-attention") else fused_attention
        self.project_in = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False)
        )
        self.project_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            SpelledOutGelu() if options.spell_out_gelu else nn.GELU(),
            nn.Linear(4 * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        by_head = self.project_in(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = self.attend(*by_head.unbind()).transpose(1, 2).flatten(2)
        x = torch.add(x, self.project_out(attended))
        return torch.add(x, self.mlp(x))


class Embedding(nn.Module):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, options.width)
        self.positions = nn.Parameter(0.02 * torch.randn(options.sequence, options.width))

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.add(self.tokens(tokens), self.positions[: tokens.size(1)])


def make_transformer(options: Options) -> nn.Module:
    blocks = (TransformerBlock(options) for _ in range(options.layers))
    return nn.Sequential(
        Embedding(options),
        Blocks(blocks, options.checkpoint_activations),
        nn.LayerNorm(options.width),
        nn.Linear(options.width, VOCABULARY),
    )


def memory_format(options: Options) -> torch.memory_format:
    """Of images and convolutions' weights. Tensor cores work on channels-last tensors."""
    if options.model != "cnn" or options.has_fault("channels-last"):
        return torch.contiguous_format
    return torch.channels_last


def make_model(options: Options, device: torch.device) -> nn.Module:
    model = make_cnn(options) if options.model == "cnn" else make_transformer(options)
    model.to(device, memory_format=memory_format(options))  # type: ignore[call-overload]
    if options.compile:
        # Inductor takes a minute to generate CPU code, so on CPUs the graph is only captured.
        backend = "inductor" if device.type == "cuda" else "eager"
        model.compile(backend=backend, dynamic=False)
    return model
