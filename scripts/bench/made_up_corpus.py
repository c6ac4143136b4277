"""Made-up sentence pairs with the lengths of news translation, for machines that have no corpus."""

import random
from itertools import accumulate
from string import ascii_lowercase

PAIRS, WORDS = 40_000, 6_000
# Log-normal: a median of 22 words, a mean of 25, and a few sentences of 100.
LOG_MEDIAN, LOG_SPREAD, LONGEST = 3.1, 0.5, 100


def pairs() -> list[tuple[str, str]]:
    """The same each time. Word frequencies follow Zipf's law."""
    rng = random.Random(1)
    words = ["".join(rng.choices(ascii_lowercase, k=rng.randint(2, 6))) for _ in range(WORDS)]
    weights = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))
    lengths = [rng.lognormvariate(LOG_MEDIAN, LOG_SPREAD) for _ in range(PAIRS)]

    def sentence(length: float) -> str:
        count = min(LONGEST, max(1, round(length * rng.uniform(0.85, 1.15))))
        return " ".join(rng.choices(words, cum_weights=weights, k=count))

    return [(sentence(length), sentence(length)) for length in lengths]
