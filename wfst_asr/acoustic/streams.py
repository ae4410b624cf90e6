"""Multi-stream emissions: the feature vector is cut in parts, each with densities of its own.

A frame's score is the sum of the parts' log-likelihoods, each times its stream's weight.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np

from wfst_asr import storage
from wfst_asr.acoustic.codebooks import Discrete, DiscreteScorer, TiedMixtures, TiedScorer
from wfst_asr.acoustic.gmm import Gmms, GmmScorer, Occupancy
from wfst_asr.errors import OptionError
from wfst_asr.typed import typed

Densities = Gmms | Discrete | TiedMixtures
DENSITIES: dict[str, type[Densities]] = {each.kind: each for each in (Gmms, Discrete, TiedMixtures)}
MAX_WEIGHT = 100


def check_weights(weights: Iterable[float], names: Sequence[str]) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, [weights] if isinstance(weights, str) else weights))
    except (TypeError, ValueError):
        raise OptionError(f"stream weights are a list of numbers, not {weights!r}") from None
    if len(numbers) != len(names):
        raise OptionError(
            f"each stream needs one weight: {len(numbers)} given for {len(names)} "
            f"({', '.join(names)})"
        )
    if not (any(numbers) and all(0 <= weight <= MAX_WEIGHT for weight in numbers)):
        given = ", ".join(f"{weight:g}" for weight in numbers)
        raise OptionError(f"stream weights are from 0 to {MAX_WEIGHT} and not all 0, not {given}")
    return numbers


def slices_of(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


class StreamSums(list[np.ndarray]):
    """Each stream's sums."""

    def __iadd__(self, other: Iterable[np.ndarray]) -> Self:  # type: ignore[override, misc]
        for mine, theirs in zip(self, other, strict=True):
            mine += theirs
        return self


class _Stream(NamedTuple):
    scorer: GmmScorer | DiscreteScorer | TiedScorer
    columns: slice
    weight: float


class StreamScorer:
    def __init__(self, streams: list[_Stream]) -> None:
        self._streams, self._heard = streams, [each for each in streams if each.weight]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        total = None
        for scorer, columns, weight in self._heard:
            scores = scorer(features[:, columns])
            if weight != 1:
                scores *= weight
            total = scores if total is None else np.add(total, scores, out=total)
        assert total is not None
        return total

    def select(self, pdfs: np.ndarray) -> "StreamScorer":
        return StreamScorer(
            [each._replace(scorer=each.scorer.select(pdfs)) for each in self._heard]
        )

    def pairs(self, features: np.ndarray, occupancy: Occupancy) -> np.ndarray:
        scores = np.zeros(len(occupancy.pdfs))
        for scorer, columns, weight in self._heard:
            scores += weight * scorer.pairs(features[:, columns], occupancy)
        return scores

    def accumulate(self, features: np.ndarray, occupancy: Occupancy, sums: StreamSums) -> float:
        """A stream of no weight learns too, so that it can be given one later."""
        return sum(
            weight * scorer.accumulate(features[:, columns], occupancy, own)
            for (scorer, columns, weight), own in zip(self._streams, sums, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Streams:
    """The streams take the feature vector's values in turn."""

    kind: ClassVar[str] = "streams"

    names: tuple[str, ...]
    densities: tuple[Densities, ...]
    weights: tuple[float, ...]

    def __reduce__(self) -> tuple[type, tuple[tuple, ...]]:
        return Streams, (self.names, self.densities, self.weights)

    @property
    def num_pdfs(self) -> int:
        return self.densities[0].num_pdfs

    @property
    def num_gaussians(self) -> int:
        return sum(each.num_gaussians for each in self.densities)

    @property
    def dimension(self) -> int:
        return sum(each.dimension for each in self.densities)

    @property
    def summary(self) -> str:
        first = self.densities[0].summary
        if len(self.names) == 1:
            return first
        return f"{len(self.names)} streams ({', '.join(self.names)}), the first of {first}"

    def empty_sums(self) -> StreamSums:
        return StreamSums(each.empty_sums() for each in self.densities)

    @cached_property
    def scorer(self) -> StreamScorer:
        scorers = (each.scorer for each in self.densities)
        columns = slices_of(each.dimension for each in self.densities)
        return StreamScorer(list(map(_Stream, scorers, columns, self.weights)))

    def write(self, writer: storage.Writer, name: str) -> None:
        kinds = [each.kind for each in self.densities]
        writer.meta[name] = {"names": self.names, "kinds": kinds, "weights": self.weights}
        for number, each in enumerate(self.densities):
            each.write(writer, f"{name}/{number}")

    @classmethod
    def read(cls, reader: storage.Reader, name: str) -> Self:
        meta = reader.meta[name]
        names = tuple(typed(meta["names"], list[str], "names"))
        densities = tuple(
            DENSITIES[kind].read(reader, f"{name}/{number}")
            for number, kind in enumerate(meta["kinds"])
        )
        storage.require(
            len(densities) == len(names) and len({each.num_pdfs for each in densities}) == 1,
            "its streams disagree in size",
        )
        return cls(names, densities, check_weights(meta["weights"], names))
