"""The baselines and ablations against PyTorch in float64: the loss and every gradient of an update.

Only random draws come from Jostle. Their distributions are checked in tests/methods.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import torch
from baselines_defences import Distil, FreeLb, SimCut, Smart, under_attack
from baselines_methods import (
    R3F,
    DrawnPass,
    Draws,
    Mix,
    MixedLikelihood,
    RDrop,
    Text,
    WeightedBliss,
    WordDropoutContrastive,
)
from safetensors.torch import load_file
from sentencepiece import SentencePieceProcessor
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from training_methods import Claps, Pair, update_loss
from training_model import KinkRemover, Transformer
from training_parity import SOURCES, TARGETS, TOLERANCE, gradient_gaps, overwrite, report, roughened

SHAPE = {"width": 16, "heads": 2, "feed_forward": 24, "layers": 1, "dropout": 0}
PAIRS, BATCH_SENTENCES, VOCAB_SIZE, SMOOTHING = 9, 5, 200, 0.1


class Case(NamedTuple):
    """Jostle's methods and their options, and the reference's terms, both beside the likelihood."""

    name: str
    recipe: dict[str, dict[str, Any]]
    references: tuple[Any, ...] = ()
    dropout: bool = False


# Heavy enough that a fault in either head shows in the encoder's gradients.
BLISS = {"gamma": 0.9, "alpha": 0.6, "lambda_token": 1, "lambda_position": 1}
PUBLISHED = {"preset": "published"}
ABLATIONS = {
    "augmentation": WeightedBliss(labels="all"),
    "smooth": WeightedBliss(),
    "token": WeightedBliss(token=0),
    "position": WeightedBliss(position=0),
}
DISTIL = Distil()
CASES = [
    *(Case(name, {name: {}}) for name in ("word_dropout", "blank", "local_shuffle", "switchout")),
    Case("SeqMix", {"seqmix": {"alpha": 1}}, dropout=True),
    Case(
        "BLISS with SwitchOut",
        {"bliss": {"switchout": {"tau": 0.3}, "lambda_token": 1}},
        (WeightedBliss(position=0),),
    ),
    *(
        Case(f"BLISS without {part}", {"bliss": BLISS | {"without": part}}, (reference,))
        for part, reference in ABLATIONS.items()
    ),
    Case(
        "naive contrastive",
        {"naive_contrastive": {"name": "claps", "weight": 1, "start": 0}},
        (Claps(imposter=False, distant=False, far=0.7),),
    ),
    Case(
        "CLAPS without negative",
        {"claps": PUBLISHED | {"without": "negative"}},
        (Claps(imposter=False),),
    ),
    Case(
        "CLAPS without positive",
        {"claps": PUBLISHED | {"without": "positive"}},
        (Claps(distant=False),),
    ),
    Case(
        "word-dropout contrastive",
        {"word_dropout_contrastive": {"start": 0}},
        (WordDropoutContrastive(),),
    ),
    Case("R3F", {"r3f": {"sigma": 0.05, "weight": 2}}, (R3F(2),), dropout=True),
    Case(
        "R3F, uniform and per sentence",
        {"r3f": {"sigma": 0.05, "noise": "uniform", "per": "sentence"}},
        (R3F(1, per_sentence=True),),
        dropout=True,
    ),
    Case("R-Drop", {"r_drop": {}}, (RDrop(SMOOTHING),), dropout=True),
    Case(
        "SwitchOut, CLAPS and R-Drop",
        {"switchout": {}, "claps": PUBLISHED, "r_drop": {}},
        (Claps(), RDrop(SMOOTHING)),
        dropout=True,
    ),
    Case(
        "SeqMix, then SwitchOut, and R-Drop",
        {"seqmix": {"alpha": 1}, "switchout": {}, "r_drop": {"alpha": 5}},
        (RDrop(SMOOTHING, 5),),
        dropout=True,
    ),
    Case("SimCut", {"simcut": {"rate": 0.2, "weight": 3}}, (SimCut(),), dropout=True),
    Case("SMART", {"smart": {"radius": 0.5, "steps": 2}}, (Smart(0.5, 2),), dropout=True),
    Case("FreeLB", {"freelb": {"radius": 0.5}}, (FreeLb(0.5, SMOOTHING),), dropout=True),
    Case("distillation under noise", {"blank": {"rate": 0.3}, "distil": {}}, (DISTIL,)),
    Case("an attack on embeddings", {"embedding": {"radius": 0.2}}),
]


def run_jostle(folder: Path) -> list[dict[str, Any]]:
    def parts(case: Case) -> list[dict[str, Any]]:
        recipe = {"nll": {"smoothing": SMOOTHING}} | case.recipe
        return [{"method": method, "options": options} for method, options in recipe.items()]

    job = {
        "folder": str(folder),
        "pairs": list(zip(SOURCES[:PAIRS], TARGETS[:PAIRS], strict=True)),
        "vocab_size": VOCAB_SIZE,
        "shape": SHAPE,
        "batch_sentences": BATCH_SENTENCES,
        "cases": [{"recipe": parts(case), "dropout": case.dropout} for case in CASES],
    }
    (folder / "job.json").write_text(json.dumps(job))
    command = [os.environ["JOSTLE"], Path(__file__).with_suffix(".lua"), folder / "job.json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def draws_of(batch: dict[str, Any]) -> list[Draws]:
    """The noise is what a later pass's embeddings have beyond the first's."""

    def unpacked(side: str, number: int, field: str) -> Tensor:
        packed = torch.tensor(batch[side][number][field], dtype=torch.float64)
        lengths = [len(row[side]) for row in batch["rows"]]
        return pad_sequence(list(packed.split(lengths)), batch_first=True)

    return [
        Draws(
            unpacked("source", number, "mask"),
            unpacked("target", number, "mask"),
            *(
                unpacked(side, number, "input") - unpacked(side, 0, "input")
                for side in ("source", "target")
            ),
        )
        for number in range(len(batch["source"]))
    ] or [Draws()]


def loss_of(model: Transformer, text: Text, case: Case, result: dict[str, Any]) -> Tensor:
    steps = []
    for batch in result["batches"]:
        pairs = [
            Pair(
                text.pieces.encode(SOURCES[row["line"] - 1], add_eos=True),
                row["source"],
                [slot - 1 for slot in row["origin"]],
                row["target"],
            )
            for row in batch["rows"]
        ]
        drawn = batch.get("mix")
        mix = drawn and Mix(torch.tensor(drawn["partner"]) - 1, torch.tensor(drawn["kept"]))
        step, attack = (
            DrawnPass(model, pairs, text, draws_of(batch), mix),
            case.recipe.get("embedding"),
        )
        steps.append(under_attack(step, **attack) if attack else step)
    return update_loss([MixedLikelihood(SMOOTHING), *case.references], steps)


def compare(folder: Path) -> list[bool]:
    results, stored = run_jostle(folder), folder / "model" / "model.safetensors"
    pieces = SentencePieceProcessor(model_file=str(folder / "model" / "spiece.model"))
    text, weights = Text(pieces, Counter(" ".join(TARGETS[:PAIRS]).split())), roughened(stored)
    shape = (weights, SHAPE["heads"], SHAPE["layers"], True, False)
    taught = {k: v.double() for k, v in load_file(folder / "teacher" / "model.safetensors").items()}
    DISTIL.teacher = Transformer(taught, *shape[1:])
    while True:
        remover = KinkRemover(*shape)
        for case, result in zip(CASES, results, strict=True):
            loss_of(remover, text, case, result)
        if not remover.moved_any:
            break
    overwrite(stored, weights)

    outcomes = []
    for number, (case, result) in enumerate(zip(CASES, run_jostle(folder), strict=True), 1):
        loss = loss_of(Transformer(*shape), text, case, result)
        errors = gradient_gaps(weights, loss, result["loss"], folder / f"{number}.safetensors")
        outcomes.append(report(f"{case.name}, loss and gradients", errors, TOLERANCE))
    return outcomes


if __name__ == "__main__":
    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if all(compare(Path(scratch))) else 1)
