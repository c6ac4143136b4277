"""The encoder-decoder in PyTorch, padded and masked, as a function of named weights."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence


def padded(rows: list[list[int]], filler: int = 0) -> Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=filler)


def mask_of(rows: list[list[int]]) -> Tensor:
    return padded([[1] * len(row) for row in rows]).bool()


@dataclass
class Transformer:
    weights: dict[str, Tensor]
    heads: int
    layers: int
    pre_norm: bool
    scale_output: bool

    @property
    def table(self) -> Tensor:
        return self.weights["embedding.weight"]

    @property
    def output_scale(self) -> float:
        return 1 / math.sqrt(self.table.shape[1]) if self.scale_output else 1.0

    def linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def rectified(self, name: str, x: Tensor, mask: Tensor) -> Tensor:
        return self.linear(name, x).relu() * mask[..., None]

    def norm(self, name: str, x: Tensor) -> Tensor:
        gain, shift = self.weights[f"{name}.gain"], self.weights[f"{name}.shift"]
        return functional.layer_norm(x, gain.shape, gain, shift)

    def embed(self, ids: Tensor) -> Tensor:
        width = self.table.shape[1]
        places = torch.arange(ids.shape[1], dtype=self.table.dtype)
        angles = places[:, None] / 10000 ** (torch.arange(0, width, 2, dtype=places.dtype) / width)
        return self.table[ids] * math.sqrt(width) + torch.cat([angles.sin(), angles.cos()], -1)

    def attend(self, name: str, parts: tuple[Tensor, ...], visible: Tensor) -> Tensor:
        query, key, value = (x.unflatten(-1, (self.heads, -1)).transpose(1, 2) for x in parts)
        scores = query @ key.mT / math.sqrt(query.shape[-1])
        mixed = scores.masked_fill(~visible[:, None], -math.inf).softmax(-1) @ value
        return self.linear(f"{name}.out", mixed.transpose(1, 2).flatten(2))

    def before(self, name: str, x: Tensor) -> Tensor:
        return self.norm(f"{name}.norm", x) if self.pre_norm else x

    def after(self, name: str, x: Tensor) -> Tensor:
        return x if self.pre_norm else self.norm(f"{name}.norm", x)

    def self_attention(self, name: str, x: Tensor, visible: Tensor) -> Tensor:
        parts = self.linear(f"{name}.qkv", self.before(name, x)).chunk(3, -1)
        return self.after(name, x + self.attend(name, parts, visible))

    def cross_attention(self, name: str, x: Tensor, memory: Tensor, visible: Tensor) -> Tensor:
        query = self.linear(f"{name}.query", self.before(name, x))
        parts = (query, *self.linear(f"{name}.key_value", memory).chunk(2, -1))
        return self.after(name, x + self.attend(name, parts, visible))

    def feed_forward(self, name: str, x: Tensor, mask: Tensor) -> Tensor:
        hidden = self.rectified(f"{name}.in", self.before(name, x), mask)
        return self.after(name, x + self.linear(f"{name}.out", hidden))

    def encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        return self.encode_embedded(self.embed(ids), mask)

    def encode_embedded(self, x: Tensor, mask: Tensor) -> Tensor:
        for layer in range(1, self.layers + 1):
            x = self.self_attention(f"encoder.{layer}.self_attention", x, mask[:, None])
            x = self.feed_forward(f"encoder.{layer}.feed_forward", x, mask)
        return self.norm("encoder.norm", x) if self.pre_norm else x

    def decode(self, ids: Tensor, mask: Tensor, memory: Tensor, memory_mask: Tensor) -> Tensor:
        """The states as they enter the output matrix."""
        return self.decode_embedded(self.embed(ids), mask, memory, memory_mask)

    def decode_embedded(
        self, x: Tensor, mask: Tensor, memory: Tensor, memory_mask: Tensor
    ) -> Tensor:
        earlier = torch.ones(1, x.shape[1], x.shape[1]).tril().bool()
        for layer in range(1, self.layers + 1):
            x = self.self_attention(f"decoder.{layer}.self_attention", x, earlier)
            x = self.cross_attention(
                f"decoder.{layer}.cross_attention", x, memory, memory_mask[:, None]
            )
            x = self.feed_forward(f"decoder.{layer}.feed_forward", x, mask)
        return (self.norm("decoder.norm", x) if self.pre_norm else x) * self.output_scale


class KinkRemover(Transformer):
    """Moves biases until no ReLU input lies within rounding of zero.

    There the derivative is 0 or 1 by chance, and one such unit is an error of about 1e-3.
    """

    MARGIN = 2e-5
    moved_any = False

    def rectified(self, name: str, x: Tensor, mask: Tensor) -> Tensor:
        with torch.no_grad():
            while (close := (self.linear(name, x[mask]).abs() < self.MARGIN).any(0)).any():
                self.weights[f"{name}.bias"][close] += 4 * self.MARGIN
                self.moved_any = True
        return super().rectified(name, x, mask)
