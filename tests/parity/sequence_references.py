"""The sequence-level methods in PyTorch, from their formulas, given the model's outputs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

import torch
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import sentence_bleu, sentence_chrf
from sentencepiece import SentencePieceProcessor
from torch import Tensor
from torch.nn import functional
from training_methods import Pair, Pass, cross_entropy
from training_model import Transformer, padded

type Words = list[int]  # without the end marker

ROUGE = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True)


def measure(reward: str | list[str], text: str, reference: str) -> float:
    match reward:
        case "bleu":
            return sentence_bleu(text, [reference]).score / 100
        case "chrf":
            return sentence_chrf(text, [reference]).score / 100
        case "a function":
            return len(text.encode()) / len(reference.encode())
        case str():
            return ROUGE.score(reference, text)[reward].fmeasure
    return fmean(measure(name, text, reference) for name in reward)


def distinct(candidates: list[Words]) -> list[Words]:
    return [list(words) for words in dict.fromkeys(map(tuple, candidates))]


class Example(NamedTuple):
    """A pair, with the decoder inputs, samples and beam that Jostle had for it."""

    source: str
    target: str
    inputs: list[int]
    samples: list[Words]
    beam: list[Words]


@dataclass
class Reader:
    """A model on one source at a time."""

    model: Transformer
    pieces: SentencePieceProcessor

    def read(self, source: str, candidates: list[Words]) -> Pass:
        ids, end = self.pieces.encode(source, add_eos=True), self.pieces.eos_id()
        pairs = [Pair(ids, ids, [], [*words, end]) for words in candidates]
        return Pass(self.model, pairs, self.pieces.bos_id())

    def reference(self, example: Example) -> Pass:
        return self.read(example.source, [self.pieces.encode(example.target)])

    def token_logps(self, step: Pass) -> Tensor:
        logps = (step.states @ self.model.table.T).log_softmax(-1)
        return logps.gather(-1, step.labels.clamp(min=0)[..., None])[..., 0] * step.target_mask

    def predictions(self, step: Pass) -> list[int]:
        return (step.states[0] @ self.model.table.T).argmax(-1).tolist()

    def cosines(self, step: Pass) -> Tensor:
        def project(states: Tensor, mask: Tensor) -> Tensor:
            return mean_of(self.model.rectified("heads.cont.projection", states, mask), mask)

        return functional.cosine_similarity(
            project(step.memory, step.source_mask), project(step.states, step.target_mask)
        )


def mean_of(states: Tensor, mask: Tensor) -> Tensor:
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


@dataclass
class Method:
    """Gives the losses of a run's updates, in order. `met` names the rare things that happened."""

    reward: Any = "bleu"
    n: int = 1
    max_length: int = 128
    temperature: float = 1
    sample: bool = True
    weight: float = 1
    met: set[str] = field(default_factory=set)

    def rewards(self, reader: Reader, example: Example, candidates: list[Words]) -> list[float]:
        texts = map(reader.pieces.decode, candidates)
        return [measure(self.reward, text, example.target) for text in texts]

    def drawn(self, example: Example) -> list[Words]:
        drawn = example.samples if self.sample else example.beam
        assert len(drawn) == self.n, f"{len(drawn)} candidates, not {self.n}"
        return drawn

    def each(self, reader: Reader, batch: list[Example], i: int) -> Tensor:
        raise NotImplementedError

    def update(self, reader: Reader, batches: list[list[Example]]) -> Tensor:
        losses = [self.each(reader, batch, i) for batch in batches for i in range(len(batch))]
        return self.weight * torch.stack(losses).mean()


@dataclass
class Likelihood(Method):
    def states(self, reader: Reader, example: Example, step: Pass) -> Tensor:
        return step.states

    def update(self, reader: Reader, batches: list[list[Example]]) -> Tensor:
        totals, tokens = [], 0
        for example in (example for batch in batches for example in batch):
            step = reader.reference(example)
            states = self.states(reader, example, step)
            totals.append(cross_entropy(states, reader.model.table, step.labels))
            tokens += step.tokens
        return torch.stack(totals).sum() / tokens


@dataclass
class ScheduledSampling(Likelihood):
    """Only which inputs changed comes from Jostle, and at a rate of 1 not even that."""

    rate: float = 0.25

    def states(self, reader: Reader, example: Example, step: Pass) -> Tensor:
        inputs = [reader.pieces.bos_id(), *step.pairs[0].target[:-1]]
        for place, predicted in enumerate(reader.predictions(step)[:-1], start=1):
            if self.rate == 1 or example.inputs[place] != inputs[place]:
                inputs[place] = predicted
                self.met.add("a prediction")
        masks = step.target_mask, step.source_mask
        return reader.model.decode(padded([inputs]), masks[0], step.memory, masks[1])


@dataclass
class Reinforce(Method):
    decay: float = 0.9
    earlier: list[float] = field(default_factory=list)
    current: list[float] = field(default_factory=list)

    def baseline(self, reader: Reader, example: Example) -> float:
        ages = reversed(range(len(self.earlier)))
        return fmean(self.earlier, [self.decay**age for age in ages]) if self.earlier else 0

    def surrogate(
        self, reader: Reader, example: Example, step: Pass, rewards: list[float]
    ) -> Tensor:
        self.current += rewards
        logps = reader.token_logps(step)
        if logps.shape[1] > self.max_length:
            self.met.add("a cut sample")
        advantages = logps.new_tensor(rewards) - self.baseline(reader, example)
        return -(advantages * logps[:, : self.max_length].sum(1)).mean()

    def each(self, reader: Reader, batch: list[Example], i: int) -> Tensor:
        example, samples = batch[i], self.drawn(batch[i])
        step = reader.read(example.source, samples)
        return self.surrogate(reader, example, step, self.rewards(reader, example, samples))

    def update(self, reader: Reader, batches: list[list[Example]]) -> Tensor:
        self.current = []
        loss = super().update(reader, batches)
        self.earlier.append(fmean(self.current))
        return loss


@dataclass
class SelfCritical(Reinforce):
    def baseline(self, reader: Reader, example: Example) -> float:
        (greedy,) = example.beam
        predicted = reader.predictions(reader.read(example.source, [greedy]))
        assert predicted[:-1] == greedy, "the baseline's output is not the greedy one"
        return self.rewards(reader, example, [greedy])[0]


@dataclass
class Adversarial(Reinforce):
    policy: float = 1
    discriminator: float = 1

    def belief(self, model: Transformer, step: Pass) -> Tensor:
        pooled = mean_of(step.memory, step.source_mask), mean_of(step.states, step.target_mask)
        x, name = torch.cat(pooled, 1).detach(), "heads.adversarial.discriminator"
        hidden = model.rectified(f"{name}.1", x, torch.ones(len(x), dtype=torch.bool))
        return model.linear(f"{name}.2", hidden)[:, 0].sigmoid()

    def each(self, reader: Reader, batch: list[Example], i: int) -> Tensor:
        step = reader.read(batch[i].source, self.drawn(batch[i]))
        real, fake = (self.belief(reader.model, s) for s in (reader.reference(batch[i]), step))
        telling = -real.log().mean() - (1 - fake).log().mean()
        fooling = self.surrogate(reader, batch[i], step, fake.tolist())
        return self.policy * fooling + self.discriminator * telling


@dataclass
class MinimumRisk(Method):
    alpha: float = 0.005
    with_reference: bool = False

    def each(self, reader: Reader, batch: list[Example], i: int) -> Tensor:
        example = batch[i]
        given = self.drawn(example) + [reader.pieces.encode(example.target)] * self.with_reference
        candidates = distinct(given)
        if len(candidates) < len(given):
            self.met.add("a repeat")
        logps = reader.token_logps(reader.read(example.source, candidates)).sum(1)
        sharpened = logps.exp() ** self.alpha
        costs = 1 - logps.new_tensor(self.rewards(reader, example, candidates))
        return (sharpened * costs).sum() / sharpened.sum()


@dataclass
class Ranking(Method):
    sample: bool = False
    margin: float = 0
    reduction: str = "sum"

    def pairs(self, rewards: list[float]) -> Iterator[tuple[int, int, int]]:
        rounded = [round(reward, 10) for reward in rewards]
        order = sorted(rounded, reverse=True)
        if len(set(order)) < len(order):
            self.met.add("a tie")
        for better, high in enumerate(rounded):
            for worse, low in enumerate(rounded):
                if high > low:
                    yield better, worse, order.index(low) - order.index(high)

    def hinges(self, scores: Tensor, rewards: list[float]) -> Tensor:
        by_gap = defaultdict(list)
        for better, worse, gap in self.pairs(rewards):
            by_gap[gap].append((scores[worse] - scores[better] + self.margin * gap).relu())
        reduce = torch.sum if self.reduction == "sum" else torch.mean
        return sum((reduce(torch.stack(losses)) for losses in by_gap.values()), 0 * scores.sum())


@dataclass
class Cont(Ranking):
    margin: float = 0.01
    others: int = 3

    def each(self, reader: Reader, batch: list[Example], i: int) -> Tensor:
        neighbours = (batch[i:] + batch[:i])[: 1 + self.others]
        targets = [reader.pieces.encode(example.target) for example in neighbours]
        candidates = distinct(self.drawn(batch[i]) + targets)
        cosines = reader.cosines(reader.read(batch[i].source, candidates))
        return self.hinges(cosines, self.rewards(reader, batch[i], candidates))


def reranked_scores(reader: Reader, source: str, candidates: list[Words]) -> list[float]:
    step = reader.read(source, candidates)
    likelihoods = reader.token_logps(step).sum(1) / step.target_mask.sum(1)
    return (0.5 * reader.cosines(step) - 0.5 * likelihoods / likelihoods.sum()).tolist()


@dataclass
class Brio(Ranking):
    reward: Any = ("rouge1", "rouge2", "rougeL")
    margin: float = 0.001
    length_penalty: float = 1
    field: str | None = None

    def each(self, reader: Reader, batch: list[Example], i: int) -> Tensor:
        example = batch[i]
        stored = [" ".join(example.target.split()[:2]), example.target, "A dog."]
        candidates = reader.pieces.encode(stored) if self.field else distinct(self.drawn(example))
        step = reader.read(example.source, candidates)
        lengths = step.target_mask.sum(1).double()
        scores = reader.token_logps(step).sum(1) / lengths**self.length_penalty
        return self.hinges(scores, self.rewards(reader, example, candidates))


REFERENCES: dict[str, type[Method]] = {
    "scheduled_sampling": ScheduledSampling,
    "reinforce": Reinforce,
    "self_critical": SelfCritical,
    "adversarial": Adversarial,
    "minimum_risk": MinimumRisk,
    "cont": Cont,
    "brio": Brio,
}
