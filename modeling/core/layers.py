"""Layers that the networks share.

`Dense`, `Norm` and `Transformer` keep a leading axis on every parameter. `stack` joins several
networks along it, so that one kernel launch serves every tower and fold on a GPU.
"""

import copy
import math
import platform
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling.core.catalogue import Catalogue

HAS_ONEDNN = platform.machine() == "x86_64" and hasattr(torch.ops.mkldnn, "_linear_pointwise")
MASK_OFFSETS = 2**16
BLOCKED = -1e9
# Where vectors exist, an item needs this many reviews before it also gets an embedding of its own.
MIN_COUNT_FOR_ID = 5

Net = TypeVar("Net", bound=nn.Module)


class Dropout(nn.Module):
    """On a CPU, drawing a mask costs as much as the layer, so cut it from a pool at random."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate or x.is_cuda:
            return F.dropout(x, self.rate, self.training)
        size, start = x.numel(), int(torch.randint(MASK_OFFSETS, ()))
        pool = _mask_pool(self.rate, (size + MASK_OFFSETS).bit_length())
        return x * pool[start : start + size].view(x.shape)


@cache
def _mask_pool(rate: float, bits: int) -> Tensor:
    kept = np.random.default_rng(0).random(2**bits, np.float32) >= rate
    return torch.from_numpy(kept) / (1 - rate)


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(1, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(1, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.reshape(len(self.weight), -1, x.shape[-1])
        large = rows.shape[1] >= 256 and max(self.weight.shape) >= 128
        if HAS_ONEDNN and large and x.is_cpu and len(rows) == 1 and self.training:
            out = _OneDNNLinear.apply(rows.squeeze(0), self.weight.squeeze(0), self.bias.view(-1))
        else:
            out = torch.baddbmm(self.bias, rows, self.weight)
        return out.view(*x.shape[:-1], -1)


class _OneDNNLinear(torch.autograd.Function):
    """On AMD processors, torch's default matrix product runs at half of oneDNN's speed."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        to_input = _product(gradient, weight.T) if context.needs_input_grad[0] else None
        return to_input, _product(x.T, gradient), gradient.sum(0)


def _product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(a, b.T, bias, "none", [], "")


class Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(1, 1, width))
        self.bias = nn.Parameter(torch.zeros(1, 1, width))

    def forward(self, x: Tensor) -> Tensor:
        if len(self.weight) == 1:
            return F.layer_norm(x, x.shape[-1:], self.weight.view(-1), self.bias.view(-1))
        rows = F.layer_norm(x, x.shape[-1:]).view(len(self.weight), -1, x.shape[-1])
        return torch.addcmul(self.bias, rows, self.weight).view(x.shape)


class Block(nn.Module):
    """The function of `nn.TransformerEncoderLayer`, with dropout in the same four places."""

    def __init__(
        self, width: int, heads: int, hidden: int, dropout: float, norm_first: bool
    ) -> None:
        super().__init__()
        self.heads, self.norm_first = heads, norm_first
        self.qkv, self.out = Dense(width, 3 * width), Dense(width, width)
        self.up, self.down = Dense(width, hidden), Dense(hidden, width)
        self.norm1, self.norm2 = Norm(width), Norm(width)
        self.drop = Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        if self.norm_first:
            x = x + self._attend(self.norm1(x), mask)
            return x + self._feed(self.norm2(x))
        x = self.norm1(x + self._attend(x, mask))
        return self.norm2(x + self._feed(x))

    def _attend(self, x: Tensor, mask: Tensor) -> Tensor:
        rows, length, width = x.shape
        size = width // self.heads
        parts = self.qkv(x).view(rows, length, 3, self.heads, size).permute(2, 0, 3, 1, 4)
        queries, keys, values = parts.reshape(3, -1, length, size)
        weights = torch.baddbmm(mask, queries, keys.mT, alpha=size**-0.5).softmax(-1)
        mixed = torch.bmm(self.drop(weights), values).view(rows, self.heads, length, size)
        return self.drop(self.out(mixed.transpose(1, 2).reshape(x.shape)))

    def _feed(self, x: Tensor) -> Tensor:
        return self.drop(self.down(self.drop(self.up(x).relu())))


class Transformer(nn.Module):
    def __init__(
        self, layers: int, width: int, heads: int, hidden: int, dropout: float, *, norm_first: bool
    ) -> None:
        super().__init__()
        self.heads = heads
        self.blocks = nn.ModuleList(
            Block(width, heads, hidden, dropout, norm_first) for _ in range(layers)
        )

    def forward(self, x: Tensor, present: Tensor, *, causal: bool = False) -> Tensor:
        """`x` is [histories, length, width]; `present` is False on padding."""
        visible = present[:, None, :]
        if causal:
            visible = visible.expand(-1, x.shape[1], -1).tril()
        mask = (~visible * BLOCKED).repeat_interleave(self.heads, 0)
        for block in self.blocks:
            x = block(x, mask)
        return x


class Items(nn.Module):
    """Embeds items from their vectors and, where they occur often enough, from their ids."""

    slots: Tensor
    content: Tensor

    def __init__(self, catalogue: Catalogue, width: int) -> None:
        super().__init__()
        has_vectors = catalogue.vectors is not None
        own = catalogue.counts >= (MIN_COUNT_FOR_ID if has_vectors else 1)
        self.register_buffer("slots", torch.from_numpy(np.cumsum(own) * own), persistent=False)
        self.ids = nn.Embedding(own.sum() + 1, width, padding_idx=0)
        self.ids.weight.data *= 0.02
        self.project = nn.Linear(catalogue.dimensions, width, bias=False) if has_vectors else None
        if self.project:
            nn.init.orthogonal_(self.project.weight)
            self.register_buffer("content", torch.from_numpy(catalogue.content), persistent=False)

    def forward(self, items: Tensor) -> Tensor:
        own = self.ids(self.slots[items])
        return own + self.project(self.content[items]) if self.project else own


def sinusoids(length: int, width: int) -> Tensor:
    columns = torch.arange(width)
    angles = torch.arange(length)[:, None] * torch.exp(columns // 2 * (-2 * math.log(1e4) / width))
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos())


def masked_mean(x: Tensor, present: Tensor) -> Tensor:
    return ((present / present.sum(1, keepdim=True))[:, None, :] @ x)[:, 0]


def stack(networks: list[Net]) -> Net:
    """One network that runs all of `networks` on equal shares of its input's rows."""
    joined = copy.deepcopy(networks[0])
    for whole, *parts in zip(*(each.parameters() for each in [joined, *networks]), strict=True):
        whole.data = torch.cat(parts).detach()
    return joined


def unstack(joined: Net, networks: list[Net]) -> None:
    """Give each of `networks` its share of the stack's weights."""
    for whole, *parts in zip(*(each.parameters() for each in [joined, *networks]), strict=True):
        for part, share in zip(parts, whole.detach().clone().split(1), strict=True):
            part.data = share
