"""openTSNE's side of t-SNE, with its defaults. tsne.lua is Jostle's."""

import os
from pathlib import Path

import numpy
import openTSNE
import peer
from numpy.typing import NDArray

BLOCK = 500

type Matrix = NDArray[numpy.float64]


def divergences(folder: Path, maps: list[list[list[float]]]) -> list[float]:
    """Each map's KL from one P, of exact neighbours, with Q normalised over all pairs."""
    vectors = numpy.array(peer.read(folder, "vectors.json"), dtype=numpy.float32)
    joint = openTSNE.affinity.PerplexityBasedNN(vectors, method="exact", n_jobs=-1).P.tocoo()

    def weights(x: Matrix, y: Matrix) -> Matrix:
        return 1 / (1 + x * x + y * y)

    def divergence(x: Matrix, y: Matrix) -> float:
        blocks = (slice(at, at + BLOCK) for at in range(0, len(x), BLOCK))
        total = sum(weights(x[b, None] - x, y[b, None] - y).sum() for b in blocks) - len(x)
        q = weights(x[joint.row] - x[joint.col], y[joint.row] - y[joint.col]) / total
        p = joint.data.clip(1e-300)
        return float((p * numpy.log(p / q)).sum())

    return [divergence(*numpy.array(coordinates).T.copy()) for coordinates in maps]


def main() -> None:
    vectors = numpy.array(peer.read(peer.parser(__doc__).parse_args().folder, "vectors.json"))
    method = openTSNE.TSNE(n_jobs=int(os.environ["OMP_NUM_THREADS"]), random_state=1)
    peer.report(lambda: {"work": len(vectors), "coordinates": method.fit(vectors).tolist()})


if __name__ == "__main__":
    main()
