"""transformers' side of t5_parity.py."""

import ctypes
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import Adafactor, AutoModelForSeq2SeqLM, AutoTokenizer

type Pair = tuple[str, str]

IGNORED, BATCH = -100, 10
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4

# Generation spends much of its time on page faults unless glibc keeps freed memory.
for setting in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1)):
    ctypes.CDLL(None).mallopt(*setting)
torch.set_flush_denormal(True)


class Reference:
    def __init__(self, name: str | Path, **more: Any) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32, **more).eval()

    def inputs(self, pairs: list[Pair]) -> Any:
        sources, targets = map(list, zip(*pairs, strict=True))
        batch = self.tokenizer(sources, padding=True, return_tensors="pt")
        labels = self.tokenizer(targets, padding=True, return_tensors="pt")
        batch["labels"] = labels.input_ids.masked_fill(labels.attention_mask == 0, IGNORED)
        return batch

    @staticmethod
    def groups(pairs: list[Pair]) -> Iterator[list[Pair]]:
        """The pairs in order; the last is the long one, to which no other is padded."""
        for first in range(0, len(pairs) - 1, BATCH):
            yield pairs[first : min(first + BATCH, len(pairs) - 1)]
        yield pairs[-1:]

    @torch.no_grad()
    def logits(self, pairs: list[Pair]) -> Iterator[tuple[Tensor, float]]:
        """Each pair's logits and summed log-probability."""
        for group in self.groups(pairs):
            batch = self.inputs(group)
            for rows, labels in zip(self.model(**batch).logits, batch["labels"], strict=True):
                real, ids = rows[labels != IGNORED], labels[labels != IGNORED]
                yield real, real.double().log_softmax(1).gather(1, ids[:, None]).sum().item()

    def scores(self, pairs: list[Pair]) -> list[float]:
        return [score for _, score in self.logits(pairs)]

    @torch.no_grad()
    def attention(self, pair: Pair) -> dict[str, Tensor]:
        """Each kind's probabilities, as [layers, heads, queries, keys]."""
        out = self.model(**self.inputs([pair]), output_attentions=True)
        kinds = ("encoder", "decoder", "cross")
        return {kind: torch.cat(out[f"{kind}_attentions"]) for kind in kinds}

    def generate(self, pairs: list[Pair], beam: int, max_length: int) -> list[str]:
        texts: list[str] = []
        for group in self.groups(pairs):
            batch = self.tokenizer([s for s, _ in group], padding=True, return_tensors="pt")
            ids = self.model.generate(**batch, num_beams=beam, max_new_tokens=max_length)
            texts += self.tokenizer.batch_decode(ids, skip_special_tokens=True)
        # SentencePiece drops the spaces that a skipped first token leaves; transformers keeps them.
        return [text.lstrip(" ") for text in texts]

    def gradients(self, pairs: list[Pair]) -> dict[str, Tensor]:
        self.model.zero_grad()
        self.model(**self.inputs(pairs)).loss.backward()
        return {name: weight.grad for name, weight in self.model.named_parameters()}

    def weights(self) -> dict[str, Tensor]:
        return {name: weight.detach() for name, weight in self.model.named_parameters()}

    def tune(self, pairs: list[Pair], updates: int, rate: float) -> None:
        """In float64, as is `follow`: in float32 the reference strays from itself by over 1e-3."""
        weights = self.model.double().parameters()
        optimizer = Adafactor(weights, lr=rate, relative_step=False, scale_parameter=False)
        for _ in range(updates):
            self.gradients(pairs)
            optimizer.step()

    def follow(self, gradients: Iterable[dict[str, Tensor]]) -> None:
        """Adafactor at its own rate, on gradients that are given."""
        optimizer = Adafactor(self.model.double().parameters())
        for given in gradients:
            for name, weight in self.model.named_parameters():
                weight.grad = given[name].double()
            optimizer.step()
