"""Token passing in plain Python: slow, obviously right, and the oracle for the kernel."""

import math
from typing import NamedTuple

import numpy as np

from wfst_asr.graph.graph import Graph


class Token(NamedTuple):
    cost: float
    words: tuple[int, ...]


def reference_decode(
    graph: Graph, scores: np.ndarray, acoustic_scale: float, beam: float = math.inf
) -> Token | None:
    """The best complete path, given a log-likelihood for each frame and pdf."""
    fst, transitions = graph.fst.to_fst(), graph.symbols.transitions
    pdfs = transitions.table["pdf"]
    # A token sits in a state, and remembers the transition whose self-loop it may take.
    tokens = {(0, 0): Token(0.0, ())}

    def arcs(state: int) -> list[tuple[int, int, float, int]]:
        return fst.arcs[fst.offsets[state] : fst.offsets[state + 1]].tolist()

    def offer(place: tuple[int, int], token: Token, cost: float, word: int = 0) -> bool:
        if token.cost + cost >= tokens.get(place, Token(math.inf, ())).cost:
            return False
        tokens[place] = Token(token.cost + cost, (*token.words, word) if word else token.words)
        return True

    def cross_epsilons() -> None:
        waiting = list(tokens)
        while waiting:
            place = waiting.pop()
            for label, word, cost, target in arcs(place[0]):
                if label == 0 and offer((target, 0), tokens[place], cost, word):
                    waiting.append((target, 0))

    cross_epsilons()
    for acoustic_costs in (-acoustic_scale * scores.astype(np.float64)).tolist():
        cutoff = min((token.cost for token in tokens.values()), default=0) + beam
        live = {place: token for place, token in tokens.items() if token.cost < cutoff}
        tokens.clear()
        for (state, entry), token in live.items():
            if entry:
                loop = float(transitions.loop_costs[entry])
                offer((state, entry), token, loop + acoustic_costs[pdfs[entry]])
            for label, word, cost, target in arcs(state):
                if label:
                    offer((target, label), token, cost + acoustic_costs[pdfs[label]], word)
        cross_epsilons()
    ended = (Token(t.cost + float(fst.finals[s]), t.words) for (s, _), t in tokens.items())
    return min((token for token in ended if token.cost < math.inf), default=None)
