"""H: transitions in, HMMs in context out. Self-loops are left out until the search."""

import numpy as np

from wfst_asr.acoustic.hmm import EXIT, Transitions
from wfst_asr.arrays import ranges
from wfst_asr.errors import MismatchError
from wfst_asr.fst.flat import Arcs, Fst
from wfst_asr.graph.context import HmmLabels
from wfst_asr.graph.ctc import make_ctc_h


def make_h(transitions: Transitions, labels: HmmLabels) -> Fst:
    """Each HMM is a path from state 0 back to it. Auxiliary symbols follow the transitions."""
    if transitions.blank is not None:
        return make_ctc_h(transitions, transitions.blank, labels)
    num_hmms, width = labels.pdfs.shape
    hmms, states = np.nonzero(labels.pdfs >= 0)
    first, counts = transitions.leaving(labels.phones[hmms], states, labels.pdfs[hmms, states])
    if not counts.all() or (labels.pdfs[:, 0] < 0).any():
        raise MismatchError("the model has no HMM for a phone in a context that the graph needs")
    ids = ranges(first, counts)
    hmms, states = np.repeat(hmms, counts), np.repeat(states, counts)
    after, costs = transitions.table["next_state"][ids], transitions.choice_costs[ids]
    targets = np.where(after == EXIT, 0, 1 + hmms * width + after)

    entry, auxiliary = states == 0, np.arange(labels.num_auxiliary)
    finals = np.full(1 + num_hmms * width, np.inf)
    finals[0] = 0
    return Fst.from_arcs(
        [
            Arcs(0, ids[entry], 1 + hmms[entry], costs[entry], targets[entry]),
            Arcs(1 + hmms * width + states, ids, 0, costs, targets),
            Arcs(0, len(transitions) + auxiliary, 1 + num_hmms + auxiliary, 0, 0),
        ],
        finals,
    )
