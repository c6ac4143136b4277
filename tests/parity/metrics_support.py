"""What the metrics' comparisons share: the data, awkward text, a call of Jostle and a verdict."""

import gzip
import json
import os
import random
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

DATA = Path(os.environ["JOSTLE_DATA"])
JOSTLE = os.environ["JOSTLE"]
EXACT = 1e-9
FRAGMENTS = [
    *"aAbΣΟİẞǅⅧ猫07٣½.,-'\"&$€_/\\`~„…😀\u0301\u200b\u00ad",
    *"   \t\r\n\x1c\x85\u00a0\u2009\u2028\u3000",
    *("&amp;", "&quot;", "&lt;", "gt;", "<skipped>", "-\n", "The", "an"),
]

Texts = list[str]
References = list[list[str]]  # a list for each hypothesis


def read(name: str) -> str:
    content = (DATA / name).read_bytes()
    return (gzip.decompress(content) if name.endswith(".gz") else content).decode()


def lines(name: str) -> Texts:
    return read(name).removesuffix("\n").split("\n")


def by_sentence(*columns: Texts) -> References:
    return [list(row) for row in zip(*columns, strict=True)]


def awkward_text(count: int) -> tuple[Texts, References]:
    """Hypotheses and two references each, from empty upwards, full of rare characters."""
    rng = random.Random(1)
    drawn = [rng.choices(FRAGMENTS, k=rng.randrange(40)) for _ in range(count)]

    def altered() -> Texts:
        return [
            "".join(rng.choice(FRAGMENTS) if rng.random() < 0.15 else part for part in parts)
            for parts in drawn
        ]

    return ["", " ", *altered()], [["a b", "c"], ["", "."], *by_sentence(altered(), altered())]


def jostle(
    metric: str, hypotheses: Texts, references: References, options: Any = None, **more: Any
) -> Any:
    job = {"metric": metric, "hypotheses": hypotheses, "references": references, **more}
    command = [JOSTLE, str(Path(__file__).with_name("metrics_parity.lua"))]
    text = json.dumps({**job, "options": options or {}})
    return json.loads(subprocess.check_output(command, input=text, text=True))


def timed[T](work: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    started = time.process_time()
    return work(*arguments), time.process_time() - started


def agree(
    name: str,
    ours: Iterable[float],
    theirs: Iterable[float],
    tolerance: float,
    seconds: tuple[float, float] | None = None,
) -> bool:
    gaps = [abs(got - want) for got, want in zip(ours, theirs, strict=True)]
    passed = all(gap <= tolerance for gap in gaps)
    speed = f", {seconds[0]:.2f} s against {seconds[1]:.2f} s" if seconds else ""
    print(f"{'ok  ' if passed else 'FAIL'} {name}: off by {max(gaps):.1e}{speed}", flush=True)
    return passed
