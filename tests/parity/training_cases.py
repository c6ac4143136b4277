"""The recipes and models on which training is compared."""

from typing import Any, NamedTuple

from training_methods import Bliss, Claps, Likelihood, Method, released


class Part(NamedTuple):
    """One method: Jostle's name and options for it, and its reference."""

    method: str
    options: dict[str, Any]
    reference: Method


class Shape(NamedTuple):
    """A model: Jostle's options for it, and what the reference takes them to mean."""

    options: dict[str, Any]
    vocab_size: int
    heads: int
    layers: int
    pre_norm: bool = True
    scale_output: bool = False


TINY = Shape({"preset": "tiny"}, vocab_size=8000, heads=4, layers=3)
POST_NORM = TINY._replace(options={"preset": "tiny", "norm": "post"}, pre_norm=False)
SMALL = Shape({"width": 48, "heads": 2, "feed_forward": 96, "layers": 2}, 1000, heads=2, layers=2)
SCALED = SMALL._replace(options=SMALL.options | {"scale_output": True}, scale_output=True)


class Case(NamedTuple):
    """With a peak learning rate, the case is also followed over several updates."""

    name: str
    recipe: list[Part]
    shape: Shape = SMALL
    micro_batches: tuple[int, ...] = (8,)
    peak_rate: float = 0


def nll(smoothing: float = 0) -> Part:
    return Part("nll", {"smoothing": smoothing}, Likelihood(smoothing))


PUBLISHED = {"preset": "published"}


def bliss(**options: Any) -> Part:
    return Part("bliss", {**PUBLISHED, "gamma": 0.9, "alpha": 0.6, **options}, Bliss(**options))


def claps(**options: Any) -> Part:
    return Part("claps", PUBLISHED | options, Claps(**options))


def started_claps(alpha: float = 0) -> Part:
    reference = Claps(near=0.05, far=0.7, alpha=alpha, beta=0.1, pos_tau=1)
    return Part("claps", {"start": 0, "alpha": alpha}, reference)


def claps_released(task: str) -> Part:
    return Part("claps", {"preset": "released", "task": task}, released(task))


BLISS_OPTIONS: list[dict[str, Any]] = [{"labels": "union"}, {"labels": "all"}, {"aux_norm": "mean"}]
CLAPS_OPTIONS: list[dict[str, Any]] = [
    {"norm": "sequence"},
    {"exclude_positive": True},
    {"pos_imposter": False},
    {"reduction": "sum"},
    {"negative_group": 3},
    {"detach_perturbed": True},
    {"leak_inner_grads": True},
    {"imposter": False},
    {"distant": False},
    {"tau": 0.2, "epsilon": 1.5, "eta": 2, "alpha": 0.7, "beta": 0.4},
]

CASES = [
    Case("plain", [nll(0.1)], TINY, peak_rate=2e-4),
    Case("BLISS", [nll(0.1), bliss()], TINY, peak_rate=2e-4),
    # This loss jumps wherever a ReLU of the projection switches, since its derivative steers the
    # distant target. At a rate of 2e-4, PyTorch's own fp32 drifts 5e-3 from its float64.
    Case("CLAPS published", [nll(), claps()], TINY, peak_rate=2e-5),
    Case("CLAPS released", [nll(), claps_released("translation")], TINY, peak_rate=2e-4),
    Case("plain, post-norm", [nll(0.1)], POST_NORM),
    *(Case(f"BLISS {options}", [nll(0.1), bliss(**options)]) for options in BLISS_OPTIONS),
    *(Case(f"CLAPS {options}", [nll(), claps(**options)]) for options in CLAPS_OPTIONS),
    Case("CLAPS by default", [nll(0.1), started_claps()]),
    Case("CLAPS by default, with the KL, on scaled states", [nll(), started_claps(0.5)], SCALED),
    Case("CLAPS with smoothing", [nll(0.1), claps()]),
    Case("CLAPS with smoothing and no KL term", [nll(0.1), claps(alpha=0)]),
    Case("CLAPS with short steps", [nll(0.1), claps(alpha=0, epsilon=0.03, eta=0.3)]),
    Case("CLAPS released, question generation", [nll(), claps_released("question_generation")]),
    Case("CLAPS on scaled states", [nll(), claps()], SCALED),
    Case("CLAPS before scaling", [nll(), claps(perturb_unscaled=True)], SCALED),
    Case("two micro-batches", [nll(0.1), bliss(), claps()], micro_batches=(8, 3)),
    Case(
        "two micro-batches, by label counts",
        [nll(0.1), bliss(aux_norm="mean"), claps_released("translation")],
        micro_batches=(8, 3),
    ),
]
