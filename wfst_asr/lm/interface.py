"""What rescoring asks of a language model. Costs are negated natural logs."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np


@runtime_checkable
class LanguageModel(Protocol):
    """Anything that scores a word in a state. Equal states must score all that follows alike."""

    @property
    def start(self) -> Hashable:
        """The state at the start of a sentence."""

    def advance(self, state: Any, word: str, /) -> tuple[float, Hashable]:
        """The cost of a word in a state, and the state that results."""

    def final_cost(self, state: Any, /) -> float:
        """The cost of ending the sentence in a state."""


class Component(NamedTuple):
    """One n-gram trie of a model, as kernels take it, for one list of words.

    A word's probability is the sum over the components of ``exp(-(trie cost + extra cost))``.
    """

    nodes: np.ndarray
    tokens: np.ndarray
    """The trie's word for each word of the list (int32)."""
    extra_costs: np.ndarray
    """What is added for each word of the list (float32). Infinite in a component of weight 0."""
    start: int
    end_token: int
    """The trie's word that ends a sentence, or -1 if there is none."""
    end_cost: float
    """What is added at the end of a sentence."""

    def select(self, indices: np.ndarray) -> "Component":
        """The same for another list, given as indices into this one."""
        return self._replace(tokens=self.tokens[indices], extra_costs=self.extra_costs[indices])
