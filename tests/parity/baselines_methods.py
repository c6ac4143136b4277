"""The baselines in PyTorch, from their formulas, on padded batches. Random draws are given."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor
from torch import Tensor
from torch.nn import functional
from training_methods import NO_LABEL, Bliss, Pair, Pass, Term, cross_entropy
from training_model import Transformer, mask_of, padded


class Draws(NamedTuple):
    """What one pass drew, padded: dropout masks, and what it added to either side's embeddings."""

    source_mask: Tensor | float = 1.0
    target_mask: Tensor | float = 1.0
    noise: Tensor | float = 0.0
    target_noise: Tensor | float = 0.0


class Mix(NamedTuple):
    partner: Tensor
    kept: Tensor


class Text(NamedTuple):
    pieces: SentencePieceProcessor
    word_counts: Counter[str]


class DrawnPass(Pass):
    """A pass with the first of some draws. `again` makes the next."""

    def __init__(
        self, model: Transformer, pairs: list[Pair], text: Text, draws: list[Draws], mix: Mix | None
    ) -> None:
        sources, targets = [pair.source for pair in pairs], [pair.target for pair in pairs]
        self.model, self.pairs, self.text, self.draws, self.mix = model, pairs, text, draws, mix
        self.source_mask, self.target_mask = mask_of(sources), mask_of(targets)
        self.labels, self.tokens = padded(targets, NO_LABEL), sum(map(len, targets))
        x = (model.embed(padded(sources)) + draws[0].noise) * draws[0].source_mask
        self.memory = model.encode_embedded(self.mixed(x, self.source_mask), self.source_mask)
        y = (model.embed(self.inputs(targets)) + draws[0].target_noise) * draws[0].target_mask
        self.states = model.decode_embedded(
            self.mixed(y, self.target_mask), self.target_mask, self.memory, self.source_mask
        )

    def inputs(self, targets: list[list[int]]) -> Tensor:
        return padded([[self.text.pieces.bos_id(), *target[:-1]] for target in targets])

    def mixed(self, x: Tensor, real: Tensor) -> Tensor:
        if self.mix is None:
            return x
        x, kept = x * real[..., None], self.mix.kept[:, None, None]
        return kept * x + (1 - kept) * x[self.mix.partner]

    def again(self) -> "DrawnPass":
        return DrawnPass(self.model, self.pairs, self.text, self.draws[1:], self.mix)

    def like(self, draws: Draws) -> "DrawnPass":
        return DrawnPass(self.model, self.pairs, self.text, [draws], self.mix)

    def cross_entropy(self, smoothing: float) -> Tensor:
        if self.mix is None:
            return cross_entropy(self.states, self.model.table, self.labels, smoothing)
        logits, kept = (self.states @ self.model.table.T).mT, self.mix.kept[:, None]
        own, theirs = (
            functional.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
            for labels in (self.labels, self.labels[self.mix.partner])
        )
        return (kept * own + (1 - kept) * theirs)[self.target_mask].sum()

    def symmetric_kl(self, other: "DrawnPass") -> Tensor:
        p, q = ((x.states @ self.model.table.T).log_softmax(-1) for x in (self, other))
        return ((p.exp() - q.exp()) * (p - q))[self.target_mask].sum()

    def log_probabilities(self, targets: list[list[int]]) -> Tensor:
        model = self.model
        states = model.decode(self.inputs(targets), mask_of(targets), self.memory, self.source_mask)
        logits, labels = (states @ model.table.T).mT, padded(targets, NO_LABEL)
        return -functional.cross_entropy(logits, labels, reduction="none").sum(1)


@dataclass
class MixedLikelihood:
    smoothing: float

    def terms(self, step: DrawnPass) -> Iterator[Term]:
        yield Term("nll", 1, step.cross_entropy(self.smoothing), step.tokens)


@dataclass
class WeightedBliss:
    token: float = 1.0
    position: float = 1.0
    labels: str = "split"

    def terms(self, step: DrawnPass) -> Iterator[Term]:
        for term in Bliss(self.labels).terms(step):
            yield term._replace(weight=getattr(self, term.name))


@dataclass
class R3F:
    weight: float
    per_sentence: bool = False

    def terms(self, step: DrawnPass) -> Iterator[Term]:
        divisor = len(step.pairs) if self.per_sentence else step.tokens
        yield Term("r3f", self.weight, step.symmetric_kl(step.again()), divisor)


@dataclass
class RDrop:
    smoothing: float
    alpha: float = 2.0

    def terms(self, step: DrawnPass) -> Iterator[Term]:
        second = step.again()
        total = second.cross_entropy(self.smoothing) + self.alpha * step.symmetric_kl(second) / 2
        yield Term("r_drop", 1, total, step.tokens)


@dataclass
class WordDropoutContrastive:
    margin: float = 1.0

    def terms(self, step: DrawnPass) -> Iterator[Term]:
        pieces, counts = step.text
        whole, shorter = [pair.target for pair in step.pairs], []
        for target in whole:
            words = pieces.decode(target).split()
            words.remove(max(words, key=lambda word: counts[word]))
            shorter.append(pieces.encode(" ".join(words), add_eos=True))
        hinges = self.margin - step.log_probabilities(whole) + step.log_probabilities(shorter)
        yield Term("hinge", 1, hinges.relu().sum(), len(whole))
