"""`jostle audit` against counts made with Python's sets, on real corpora."""

import gzip
import json
import math
import os
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path

import sentencepiece

DATA = Path(os.environ["JOSTLE_DATA"])
Pair = tuple[str, str]
Lines = dict[str, list[int]]
PARTS: dict[str, Callable[[Pair], tuple[str, ...]]] = {
    "": lambda pair: pair,
    "source_": lambda pair: pair[:1],
    "target_": lambda pair: pair[1:],
}
INVISIBLE = dict.fromkeys(c for c in range(0x10000) if unicodedata.category(chr(c)) == "Cf")


def read(path: Path) -> list[str]:
    return gzip.decompress(path.read_bytes()).decode().removesuffix("\n").split("\n")


def parallel(stem: str) -> list[Pair]:
    return list(zip(read(DATA / f"{stem}.de.gz"), read(DATA / f"{stem}.en.gz"), strict=True))


def folded(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFD", text.casefold()).translate(INVISIBLE)
    return "".join(text.lower().split())


def repeats(keys: Iterable[tuple[int, Hashable]]) -> list[int]:
    first: dict[Hashable, int] = {}
    return [line for line, key in keys if first.setdefault(key, line) != line]


def own_findings(pairs: list[Pair]) -> Lines:
    full = {n: p for n, p in enumerate(pairs, 1) if folded(p[0]) and folded(p[1])}
    logs = {n: math.log((len(t) + 5) / (len(s) + 5)) for n, (s, t) in full.items()}
    usual = sum(logs.values()) / len(logs)
    return {
        "empty": [n for n in range(1, len(pairs) + 1) if n not in full],
        "duplicate": repeats(full.items()),
        "repeated_source": repeats((n, s) for n, (s, _) in full.items()),
        "repeated_target": repeats((n, t) for n, (_, t) in full.items()),
        "copy": [n for n, (s, t) in full.items() if s == t],
        "ratio": [n for n, value in logs.items() if abs(value - usual) > math.log(3)],
        "garbled": [n for n, (s, t) in full.items() if "\ufffd" in s + t],
    }


def overlaps(pairs: list[Pair], others: list[Pair]) -> Lines:
    def shared(ours: list[Pair], theirs: list[Pair], name: str) -> set[int]:
        known = {part for part in map(PARTS[name], theirs) if all(part)}
        return {n for n, pair in enumerate(ours, 1) if PARTS[name](pair) in known}

    loose = [[(folded(s), folded(t)) for s, t in side] for side in (pairs, others)]
    found = {}
    for name in PARTS:
        exact = shared(pairs, others, name)
        found[f"{name}overlap"] = sorted(exact)
        found[f"near_{name}overlap"] = sorted(shared(loose[0], loose[1], name) - exact)
    return found


def audit(*words: object) -> dict:
    command = [os.environ["JOSTLE"], "audit", "--json", "--lines", "99999", *map(str, words)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def files_of(stem: str) -> list[object]:
    return ["--source", DATA / f"{stem}.de.gz", "--target", DATA / f"{stem}.en.gz"]


def report(name: str, passed: bool, detail: object) -> bool:
    print("ok  " if passed else "FAIL", f"{name}: {detail}")
    return passed


def compare(name: str, record: dict, want: Lines, field: str = "lines") -> bool:
    got = {finding["kind"]: finding.get(field) for finding in record["findings"]}
    wrong = [kind for kind, lines in want.items() if got[kind] != lines]
    counts = ", ".join(f"{kind} {len(lines)}" for kind, lines in want.items() if lines)
    return report(name, not wrong and bool(counts), wrong or counts)


def check_tatoeba(folder: Path) -> list[bool]:
    rows = [line.split("\t") for line in read(DATA / "tatoeba-de-en/deu.txt.gz")[:30000]]
    pairs = [(en.strip(" "), de.strip(" ")) for en, de in rows]
    test = pairs[::40] + [(s.upper().replace(".", " ."), t.lower()) for s, t in pairs[7::40]]
    for name, table in [("train.tsv", pairs), ("test.tsv", test)]:
        (folder / name).write_text("".join(f"{s}\t{t}\n" for s, t in table))
    tables = ["--table", folder / "train.tsv", "--test", folder / "test.tsv"]
    record = audit(*tables, "--header", "no", "--quotes", "no")
    return [
        compare("Tatoeba", record, {"shifted": []} | own_findings(pairs) | overlaps(pairs, test)),
        compare("its test side", record, overlaps(test, pairs), "test_lines"),
    ]


def check_web_text(folder: Path) -> bool:
    stem, model = "wmt14-en-de/train-sample.tok", folder / "small"
    text = iter(read(DATA / "multi30k/val.de.gz"))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=text, model_prefix=model, model_type="char", minloglevel=2
    )
    pieces, pairs = sentencepiece.SentencePieceProcessor(f"{model}.model"), parallel(stem)
    unknown = [n for n, p in enumerate(pairs, 1) if pieces.unk_id() in pieces.encode(" ".join(p))]
    want = {"shifted": [], "unknown": unknown} | own_findings(pairs)
    return compare("WMT sample", audit(*files_of(stem), "--tokenizer", f"{model}.model"), want)


def check_iwslt() -> bool:
    """Its English side lacks line 1795's translation, and has line 1864's on two lines."""
    shifts = audit(*files_of("iwslt14-de-en/test.de-en"))["shifts"]
    found = [(shift["first"], shift["last"], shift["offset"]) for shift in shifts]
    close = [abs(a - 1795) <= 2 and abs(b - 1865) <= 2 and k == -1 for a, b, k in found]
    return report("IWSLT14 test, out of step", close == [True], found)


def main() -> int:
    stem = "multi30k/train"
    want = {"shifted": []} | own_findings(parallel(stem))
    results = [compare("Multi30k", audit(*files_of(stem)), want), check_iwslt()]
    with tempfile.TemporaryDirectory() as folder:
        results += [*check_tatoeba(Path(folder)), check_web_text(Path(folder))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
