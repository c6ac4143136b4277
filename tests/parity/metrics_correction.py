"""M2 and GLEU against published scores, and GLEU against its definition."""

import math
from collections import Counter
from collections.abc import Iterator

from metrics_support import DATA, EXACT, Texts, agree, by_sentence, jostle, lines

CONLL = "conll14/nucle14-2a.m2.gz"
PUBLISHED_M2 = [  # precision, recall and F0.5
    ("m2scorer-example/system", "m2scorer-example/source_gold", (80, 80, 80)),
    ("conll14/outputs/GECToR-2024.txt", CONLL, (75.0, 44.7, 66.0)),
    ("conll14/outputs/T5-11B.txt", CONLL, (70.9, 56.5, 67.5)),
    ("conll14/outputs/CTC-Copy.txt", CONLL, (72.6, 47.0, 65.5)),
]
PUBLISHED_GLEU = 38.31  # JFLEG's uncorrected development set, as the mean over draws


def m2() -> Iterator[bool]:
    for output, gold, published in PUBLISHED_M2:
        ours = jostle("m2", lines(output), [], m2=str(DATA / gold))
        parts = [ours["precision"], ours["recall"], ours["score"]]
        shown = "/".join(f"{part:.2f}" for part in parts)
        yield agree(f"m2 {shown}, {output}, in {ours['seconds']:.2f} s", parts, published, 0.1)


def ngrams(text: str, order: int) -> Counter:
    words = text.split()
    return Counter(zip(*(words[start:] for start in range(order)), strict=False))


def defined_gleu(hypotheses: Texts, sources: Texts, references: Texts) -> float:
    log_mean = 0.0
    for order in (1, 2, 3, 4):
        matches = total = 0
        for texts in zip(hypotheses, sources, references, strict=True):
            given, source, wanted = (ngrams(text, order) for text in texts)
            dropped = Counter({gram: n for gram, n in source.items() if gram not in wanted})
            matches += max(0, (given & wanted).total() - (given & dropped).total())
            total += given.total()
        log_mean += math.log(matches / total) / 4
    length, wanted_length = (len(" ".join(texts).split()) for texts in (hypotheses, references))
    return 100 * math.exp(log_mean + min(0, 1 - wanted_length / length))


def gleu() -> Iterator[bool]:
    sources, gold = lines("jfleg/dev.src"), [lines(f"jfleg/dev.ref{n}") for n in range(4)]
    ours = jostle("gleu", sources, by_sentence(*gold), {"sources": sources})["score"]
    yield agree(f"gleu {ours:.3f}, JFLEG uncorrected", [ours], [PUBLISHED_GLEU], 0.15)
    ours = jostle("gleu", gold[0], by_sentence(gold[1]), {"sources": sources})["score"]
    theirs = defined_gleu(gold[0], sources, gold[1])
    yield agree(f"gleu {ours:.3f}, one JFLEG reference against another", [ours], [theirs], EXACT)


def checks() -> Iterator[bool]:
    yield from m2()
    yield from gleu()
