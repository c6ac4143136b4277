"""Likelihood, BLISS and CLAPS in PyTorch, from their formulas, on padded batches."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from training_model import Transformer, mask_of, padded

NO_LABEL = -100
POSITION_CLASSES = 400


class Pair(NamedTuple):
    """Both sides end in the end marker. Slot i of `source` came from `origin[i]` of `clean`."""

    clean: list[int]
    source: list[int]
    origin: list[int]
    target: list[int]

    def changes(self) -> Iterator[tuple[bool, bool]]:
        """Whether each ordinary slot was moved, and whether it was replaced."""
        for slot, origin in enumerate(self.origin[:-1]):
            yield origin != slot, self.source[slot] != self.clean[origin]


class Term(NamedTuple):
    """A divisor of 0 leaves the total as it is."""

    name: str
    weight: float
    total: Tensor
    divisor: int


class Pass:
    """One teacher-forced pass over a micro-batch."""

    def __init__(self, model: Transformer, pairs: list[Pair], start: int) -> None:
        sources, targets = [pair.source for pair in pairs], [pair.target for pair in pairs]
        self.model, self.pairs = model, pairs
        self.source_mask, self.target_mask = mask_of(sources), mask_of(targets)
        self.labels = padded(targets, NO_LABEL)
        self.tokens = int(self.target_mask.sum())
        inputs = padded([[start, *target[:-1]] for target in targets])
        self.memory = model.encode(padded(sources), self.source_mask)
        self.states = model.decode(inputs, self.target_mask, self.memory, self.source_mask)


def cross_entropy(states: Tensor, matrix: Tensor, labels: Tensor, smoothing: float = 0) -> Tensor:
    logits = (states @ matrix.T).flatten(0, 1)
    return functional.cross_entropy(
        logits, labels.flatten(), reduction="sum", label_smoothing=smoothing
    )


@dataclass
class Likelihood:
    smoothing: float = 0.0

    def terms(self, step: Pass) -> Iterator[Term]:
        total = cross_entropy(step.states, step.model.table, step.labels, self.smoothing)
        yield Term("nll", 1, total, step.tokens)


@dataclass
class Bliss:
    labels: str = "split"
    aux_norm: str = "token"
    weight: float = 0.005

    def labels_of(self, pair: Pair) -> tuple[list[int], list[int]]:
        tokens, positions = [NO_LABEL] * len(pair.source), [NO_LABEL] * len(pair.source)
        for slot, (moved, replaced) in enumerate(pair.changes()):
            both = self.labels == "all" or (self.labels == "union" and (moved or replaced))
            origin = pair.origin[slot]
            if both or replaced:
                tokens[slot] = pair.clean[origin]
            if (both or moved) and origin < POSITION_CLASSES:
                positions[slot] = origin
        return tokens, positions

    def terms(self, step: Pass) -> Iterator[Term]:
        by_head = zip(*map(self.labels_of, step.pairs), strict=True)
        for head, rows in zip(("token", "position"), by_head, strict=True):
            labels = padded(list(rows), NO_LABEL)
            total = cross_entropy(step.memory, step.model.weights[f"heads.{head}.weight"], labels)
            divisor = int((labels != NO_LABEL).sum()) if self.aux_norm == "mean" else step.tokens
            yield Term(head, self.weight, total, divisor)


@dataclass
class Claps:
    tau: float = 0.1
    epsilon: float = 3.0
    eta: float = 3.0
    alpha: float = 1.0
    beta: float = 1.0
    pos_tau: float | None = None
    detach_perturbed: bool = False
    leak_inner_grads: bool = False
    norm: str = "token"
    exclude_positive: bool = False
    pos_imposter: bool = True
    reduction: str = "mean"
    perturb_unscaled: bool = False
    negative_group: int | None = None
    imposter: bool = True
    distant: bool = True
    near: float | None = None
    far: float | None = None

    def unit_gradient(self, loss: Tensor, x: Tensor) -> Tensor:
        (gradient,) = torch.autograd.grad(loss, x)
        axes = (1, 2) if self.norm == "sequence" else (2,)
        unit: Tensor = gradient / (gradient.square().sum(axes, keepdim=True).sqrt() + 1e-12)
        return unit

    def nce(
        self, anchor: Tensor, positive: Tensor, clean: Tensor, extra: Tensor | None, tau: float
    ) -> Tensor:
        rows = torch.arange(len(anchor))
        group = rows // (self.negative_group or len(anchor))
        is_negative = (group[:, None] == group) & (rows[:, None] != rows)
        own = functional.cosine_similarity(anchor, positive) / tau
        others = functional.cosine_similarity(anchor[:, None], clean[None], dim=-1) / tau
        columns = [others.masked_fill(~is_negative, -math.inf)]
        if not self.exclude_positive:
            columns.append(own[:, None])
        if extra is not None:
            columns.append(functional.cosine_similarity(anchor, extra)[:, None] / tau)
        return (torch.cat(columns, 1).logsumexp(1) - own).sum()

    def terms(self, step: Pass) -> Iterator[Term]:
        model, mask = step.model, step.target_mask
        scale = model.output_scale if self.perturb_unscaled else 1.0
        states, matrix = step.states / scale, model.table * scale
        log_p = (states @ matrix.T).log_softmax(-1).detach()
        tokens, sentences = step.tokens, len(step.pairs)

        def project(x: Tensor, real: Tensor = mask, trains: bool = True) -> Tensor:
            hidden = model.rectified("heads.claps.projection", x, real)
            if self.far:
                head = [model.weights[f"heads.claps.projection.{n}"] for n in ("weight", "bias")]
                slowed = [torch.lerp(w.detach(), w, 0.01 * trains) for w in head]
                hidden = functional.linear(x, *slowed).relu() * real[..., None]
            return hidden.sum(1) / real.sum(1, keepdim=True)

        def divergence(x: Tensor) -> Tensor:
            return (log_p.exp() * (log_p - (x @ matrix.T).log_softmax(-1))).sum(-1)[mask].sum()

        def plain_nce(x: Tensor) -> Tensor:
            z = project(x)
            return self.nce(project(step.memory.detach(), step.source_mask), z, z, None, self.tau)

        def term(name: str, weight: float, total: Tensor, divisor: int) -> Term:
            return Term(name, weight, total, 0 if self.reduction == "sum" else divisor)

        z_x, z_y, z_imposter = project(step.memory, step.source_mask), project(states), None
        base = states.detach() if self.detach_perturbed else states
        probe = states.detach().requires_grad_()
        lengths = states.detach().norm(dim=-1, keepdim=True)
        if self.imposter:
            away = self.unit_gradient(cross_entropy(probe, matrix, step.labels) / tokens, probe)
            z_imposter = project(base + (self.near * lengths if self.near else self.epsilon) * away)
        yield term("negative", self.beta, self.nce(z_x, z_y, z_y, z_imposter, self.tau), sentences)
        if not self.distant:
            return

        if self.far:
            cosines = functional.cosine_similarity(z_x.detach(), project(probe)).sum()
            covariance = matrix.detach().T.cov()
            ridged = covariance / covariance.norm() + 1e-4 * torch.eye(len(covariance))
            (away,) = torch.autograd.grad(-cosines, probe)
            away = away + away.sum(1, keepdim=True) / mask.sum(1)[:, None, None]
            away = away @ torch.linalg.matrix_power(ridged, -2)
            middle = base + self.far * lengths * functional.normalize(away, dim=-1)
            z_x = project(step.memory, step.source_mask, trains=False)
            z_distant = project(middle, trains=False)
            z_y, z_imposter = z_y.detach(), None if z_imposter is None else z_imposter.detach()
        else:
            middle = base + self.eta * self.unit_gradient(plain_nce(probe) / sentences, probe)
            probe = middle.detach().requires_grad_()
            back = self.unit_gradient(divergence(probe) / tokens, probe)
            z_distant = project(middle - self.eta * back)
        extra = z_imposter if self.pos_imposter else None
        contrast = self.nce(z_x, z_distant, z_y, extra, self.pos_tau or self.tau)
        yield term("positive", self.beta, contrast, sentences)
        yield term("kl", self.alpha, divergence(middle), tokens)
        if self.leak_inner_grads:
            yield term("leaked nce", 1, plain_nce(states.detach()), sentences)
            yield term("leaked kl", 1, divergence(middle.detach()), tokens)


def released(task: str) -> Claps:
    return Claps(
        epsilon=3 if task == "translation" else 1,
        alpha=0,
        beta=0.5,
        pos_tau=1,
        detach_perturbed=True,
        leak_inner_grads=task != "question_generation",
    )


type Method = Likelihood | Bliss | Claps


def update_loss(recipe: list[Method], steps: list[Pass]) -> Tensor:
    """Each term's sum over all micro-batches, divided by its count over all of them."""
    parts = defaultdict(list)
    for step in steps:
        for method in recipe:
            for term in method.terms(step):
                parts[term.name].append(term)
    return torch.stack(
        [
            sum(term.weight * term.total for term in terms)
            / max(1, sum(term.divisor for term in terms))
            for terms in parts.values()
        ]
    ).sum()
