"""Pretrained T5 against transformers: ids, logits, decoding, gradients, Adafactor and export.

Arguments choose the models whose names contain one of them. The models are downloaded once.
"""

import gzip
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file
from t5_reference import Pair, Reference
from torch import Tensor

MODELS = ("google-t5/t5-small", "google/flan-t5-small")
PREFIX = "translate English to German: "
SENTENCES, LONG_TOKENS, UPDATES = 100, 150, 5
DECODING = {"greedy": {"beam": 1, "max_length": 128}, "beam": {"beam": 4, "max_length": 48}}
RATE = 3e-4
MOST_WORDS = 12  # on longer sentences, transformers' beam search takes minutes
LOGITS, SCORES, GRADIENTS, WEIGHTS, BF16_LOSS = 1e-3, 1e-4, 1e-3, 1e-3, 1e-2
ATTENTION = 1e-4
AWKWARD_TEXTS = [
    "The <extra_id_0> walks in<extra_id_99>, <extra_id_1><extra_id_2> <extra_id_100>",
    "one </s> two<pad> <unk>",
    "  Două  țări\tși ﬁve ½ ＡＢＣ 猫猫 {x}\u00a0…\n",
    "a <hl>marked</hl> word <sep> here",
    "",
]
SMALL = {"preset": "t5-small", "width": 32, "heads": 2, "feed_forward": 48, "layers": 2}
OWN_MODELS = {
    "bpe": SMALL | {"tied": False, "activation": "gelu"},
    "unigram": SMALL | {"scale_output": False, "gated": True},
}


def read_pairs() -> list[Pair]:
    """News sentences by length, and last a paragraph that reaches the farthest position bucket."""
    folder = Path(os.environ["JOSTLE_DATA"], "wmt14-en-de")
    english, german = (
        gzip.decompress((folder / f"newstest2014.{side}.gz").read_bytes()).decode().split("\n")
        for side in ("en", "de")
    )
    short = [i for i, line in enumerate(english) if len(line.split()) <= MOST_WORDS]
    single = [(PREFIX + english[i], german[i]) for i in short[: SENTENCES - 1]]
    paragraph = slice(SENTENCES, SENTENCES + 8)
    long = (PREFIX + " ".join(english[paragraph]), " ".join(german[paragraph]))
    return [*sorted(single, key=lambda pair: len(pair[0] + pair[1])), long]


PAIRS = read_pairs()
FEW = PAIRS[10:99:20]


def run_jostle(model: str | Path, tasks: list[str], pairs: list[Pair], **more: Any) -> Any:
    job = {"model": model, "tasks": tasks, "pairs": pairs, "decoding": DECODING} | more
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(job, file, default=str)
        file.flush()
        command = [os.environ["JOSTLE"], str(Path(__file__).with_suffix(".lua")), file.name]
        return json.loads(subprocess.check_output(command))


def within(label: str, gaps: Iterable[float], tolerance: float) -> bool:
    worst = max(math.inf if math.isnan(gap) else gap for gap in gaps)
    verdict = "ok  " if worst <= tolerance else "FAIL"
    print(f"{verdict} {label}: off by at most {worst:.1e} (limit {tolerance:g})", flush=True)
    return worst <= tolerance


def identical(label: str, ours: list[Any], theirs: list[Any]) -> bool:
    differing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    verdict = "FAIL" if differing else "ok  "
    print(f"{verdict} {label}: {len(differing)} of {len(ours)} differ", *differing[:3], flush=True)
    return not differing


def same_scores(label: str, ours: list[float], theirs: list[float]) -> bool:
    return within(label, (abs(a / b - 1) for a, b in zip(ours, theirs, strict=True)), SCORES)


def same_tensors(
    label: str, ours: dict[str, Tensor], theirs: dict[str, Tensor], tolerance: float
) -> bool:
    """Both element by element, and relative to each tensor's norm."""
    if sorted(ours) != sorted(theirs):
        raise RuntimeError(f"{label}: only one side has {set(ours) ^ set(theirs)}")
    gaps = {name: ours[name] - wanted for name, wanted in theirs.items()}
    relative = ((gaps[name].norm() / wanted.norm()).item() for name, wanted in theirs.items())
    absolute = (gap.abs().max().item() for gap in gaps.values())
    return within(f"{label}, absolute", absolute, tolerance) & within(
        f"{label}, relative", relative, tolerance
    )


def check_inference(name: str, reference: Reference, folder: Path) -> Iterator[bool]:
    texts = [text for pair in PAIRS for text in pair] + AWKWARD_TEXTS
    tasks = ["ids", "scores", "logits", "greedy", "beam"]
    ours = run_jostle(name, tasks, PAIRS, texts=texts, folder=folder)
    if min(map(len, reference.tokenizer(list(PAIRS[-1])).input_ids)) <= LONG_TOKENS:
        raise RuntimeError("the long pair is too short")
    yield identical(f"{name}, token ids", ours["ids"], reference.tokenizer(texts).input_ids)

    logits, gaps, scores = load_file(folder / "logits.safetensors")["logits"], [], []
    for wanted, score in reference.logits(PAIRS):
        gaps.append((logits[: len(wanted)] - wanted).abs().max().item())
        logits = logits[len(wanted) :]
        scores.append(score)
    yield within(f"{name}, logits", gaps, LOGITS)
    yield same_scores(f"{name}, log-probabilities", ours["scores"], scores)
    for task, settings in DECODING.items():
        # A batch runs until its longest output ends, so outputs of like length go together.
        lengths = [*map(len, ours[task])]
        order = [*sorted(range(SENTENCES - 1), key=lengths.__getitem__), SENTENCES - 1]
        theirs = reference.generate([PAIRS[i] for i in order], **settings)
        label = f"{name}, text with a beam of {settings['beam']}"
        yield identical(label, [ours[task][i] for i in order], theirs)

    narrow = run_jostle(name, ["scores"], PAIRS, precision="bf16")["scores"]
    if narrow == ours["scores"]:
        raise RuntimeError("bf16 was not used")
    yield within(f"{name}, loss in bf16", [abs(sum(narrow) / sum(scores) - 1)], BF16_LOSS)


def check_gradients(name: str, reference: Reference, folder: Path) -> Iterator[bool]:
    pairs = FEW + PAIRS[-1:]
    run_jostle(name, ["gradients"], pairs, folder=folder)
    gradients = load_file(folder / "gradients.safetensors")
    yield same_tensors(f"{name}, gradients", gradients, reference.gradients(pairs), GRADIENTS)


def check_attention(name: str, folder: Path) -> Iterator[bool]:
    run_jostle(name, ["attention"], PAIRS[-1:], folder=folder)
    ours = load_file(folder / "attention.safetensors")
    theirs = Reference(name, attn_implementation="eager").attention(PAIRS[-1])
    yield same_tensors(f"{name}, attention probabilities", ours, theirs, ATTENTION)


def check_updates(name: str, reference: Reference, folder: Path) -> Iterator[bool]:
    """Adafactor's own rate moves each tensor by 1% an update, however small the gradient, so
    rounding alone parts two runs. Both optimisers are therefore given the same gradients."""
    run_jostle(name, ["updates"], FEW, folder=folder, updates=UPDATES)
    reference.follow(load_file(folder / f"{n + 1}.safetensors") for n in range(UPDATES))
    label = f"{name}, weights after {UPDATES} Adafactor updates on the same gradients"
    ours = load_file(folder / "updated" / "model.safetensors")
    yield same_tensors(label, ours, reference.weights(), WEIGHTS)


def check_tuning(name: str, reference: Reference, folder: Path) -> Iterator[bool]:
    more = {"folder": folder, "updates": UPDATES, "rate": RATE, "held_out": PAIRS}
    ours = run_jostle(name, ["tune"], FEW, **more)
    reference.tune(FEW, UPDATES, RATE)
    exported = Reference(folder / "tuned")
    label = f"{name}, weights after {UPDATES} Adafactor updates at a rate of {RATE:g}"
    yield same_tensors(label, exported.weights(), reference.weights(), WEIGHTS)
    yield same_scores(f"{name}, tuned and exported", ours["tune"], exported.scores(PAIRS))
    theirs = reference.tokenizer(AWKWARD_TEXTS).input_ids
    yield identical(f"{name}, exported ids", exported.tokenizer(AWKWARD_TEXTS).input_ids, theirs)


def check_folders(name: str, reference: Reference, folder: Path) -> Iterator[bool]:
    """Folders as transformers saves them, which have tokenizer.json and no spiece.model."""
    reference.tokenizer.add_tokens(["<hl>", "</hl>"])
    reference.tokenizer.add_tokens(["<sep>"], special_tokens=True)
    texts = [text for pair in PAIRS for text in pair] + AWKWARD_TEXTS
    for dtype, shard_size in (("float32", "100MB"), ("float16", "1GB"), ("bfloat16", "50MB")):
        path = folder / dtype
        reference.model.to(getattr(torch, dtype)).save_pretrained(path, max_shard_size=shard_size)
        reference.tokenizer.save_pretrained(path)
        (path / "spiece.model").unlink(missing_ok=True)
        reference.model.float()
        ours = run_jostle(path, ["ids", "scores"], FEW, texts=texts)
        label = f"{name}, {dtype} in {len([*path.glob('*.safetensors')])} files"
        yield same_scores(label, ours["scores"], reference.scores(FEW))
    label = f"{name}, ids from tokenizer.json with added tokens"
    yield identical(label, ours["ids"], reference.tokenizer(texts).input_ids)


def check_own_models(name: str, folder: Path) -> Iterator[bool]:
    for algorithm, shape in OWN_MODELS.items():
        more = {"folder": folder, "algorithm": algorithm, "architecture": shape}
        ours = run_jostle(name, ["own"], PAIRS, **more)["own"]
        label = f"a new T5 with a {algorithm} tokenizer, exported"
        yield same_scores(label, ours, Reference(folder / "own").scores(PAIRS))


def check_all(names: list[str]) -> Iterator[bool]:
    for name in names:
        for check in (check_inference, check_gradients, check_updates, check_tuning, check_folders):
            with tempfile.TemporaryDirectory() as folder:
                yield from check(name, Reference(name), Path(folder))
    if MODELS[0] in names:
        with tempfile.TemporaryDirectory() as folder:
            yield from check_attention(MODELS[0], Path(folder))
            yield from check_own_models(MODELS[0], Path(folder))


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    chosen = [name for name in MODELS if any(word in name for word in sys.argv[1:] or [""])]
    sys.exit(0 if chosen and all([*check_all(chosen)]) else 1)
