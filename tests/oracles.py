"""Expected answers, from OpenFst's plain operations and from brute force."""

import math
from functools import partial, reduce

import pywrapfst as fst

INFINITY = math.inf


def make_fst(arcs, finals, arc_type="standard"):
    """From (source, input, output, cost, next) arcs and {state: cost}. State 0 is the start."""
    result = fst.VectorFst(arc_type)
    result.add_states(1 + max([0, *finals, *(max(arc[0], arc[4]) for arc in arcs)]))
    result.set_start(0)
    weight = partial(fst.Weight, result.weight_type())
    for source, ilabel, olabel, cost, target in arcs:
        result.add_arc(source, fst.Arc(ilabel, olabel, weight(float(cost)), target))
    for state, cost in finals.items():
        result.set_final(state, weight(float(cost)))
    return result


def chain(labels, arc_type="standard"):
    arcs = [(at, label, label, 0, at + 1) for at, label in enumerate(labels)]
    return make_fst(arcs, {len(arcs): 0}, arc_type)


def compose(*parts):
    """Composed from the right."""
    return reduce(
        lambda right, left: fst.compose(left.copy().arcsort("olabel"), right), reversed(parts)
    )


def paths(acyclic, limit=INFINITY):
    """(output labels, cost) for every path that costs at most ``limit``."""
    if acyclic.start() < 0:
        return
    bounded = limit < INFINITY
    rest = list(map(float, fst.shortestdistance(acyclic, reverse=True))) if bounded else None
    waiting = [(acyclic.start(), (), 0.0)]
    while waiting:
        state, labels, cost = waiting.pop()
        total = cost + float(acyclic.final(state))
        if total < INFINITY and total <= limit:
            yield labels, total
        for arc in acyclic.arcs(state):
            onward = cost + float(arc.weight)
            if not bounded or onward + rest[arc.nextstate] <= limit:
                waiting.append((arc.nextstate, labels + (arc.olabel,) * (arc.olabel > 0), onward))


def best_cost(transducer):
    return min((cost for _, cost in paths(fst.shortestpath(transducer))), default=INFINITY)


def outputs(transducer, beam=INFINITY):
    """The cost of each output sequence within ``beam`` of the best."""
    limit = INFINITY
    if beam < INFINITY:
        limit, transducer = best_cost(transducer) + beam, fst.prune(transducer, weight=beam + 0.1)
    return dict(paths(fst.determinize(transducer.copy().project("output").rmepsilon()), limit))


def translations(transducer, labels):
    return outputs(fst.compose(chain(labels, transducer.arc_type()), transducer))


def random_inputs(transducer, count, max_length=60):
    inputs = transducer.copy().project("input").connect()
    sample = fst.randgen(inputs, npath=count, seed=7, select="uniform", max_length=max_length)
    return sorted({labels for labels, _ in paths(sample)})


def assert_equivalent(one, other, rounding, max_length):
    """On random paths of each, the other gives the same input and output the same cost.

    ``rounding`` is how far off each label of a path may put its cost.
    """
    one, other = (side.copy().connect().arcsort("ilabel") for side in (one, other))
    inputs = random_inputs(one, 20, max_length) + random_inputs(other, 20, max_length)
    assert inputs
    for labels in inputs:
        sides = [fst.compose(chain(labels), side).arcsort("olabel") for side in (one, other)]
        for side in sides:
            sample = fst.randgen(side, npath=4, seed=7, select="uniform")
            for words, _ in (*paths(fst.shortestpath(side)), *paths(sample)):
                first, second = (best_cost(fst.compose(side, chain(words))) for side in sides)
                assert abs(first - second) < rounding * (1 + len(labels)), (labels, words)


def plain_hclg(task):
    """H ∘ C ∘ L ∘ G, reading transitions alone, with the cost of leaving each state."""
    table, parts = task.model.transitions.table, task.parts
    leaving = [-0.1 * math.log(1 - loop) for loop in table["loop_probability"].tolist()]
    arcs = [(0, label, label, leaving[label], 0) for label in range(1, len(table))]
    arcs += [
        (0, 0, label, 0, 0) for label in range(len(table), parts.H.input_symbols().num_symbols())
    ]
    return compose(make_fst(arcs, {0: 0}), parts.H, parts.C, parts.L, parts.G)


def trellis(hclg, model, scores, scale):
    """Every way to explain the frames. Each transition is followed by its state's self-loop."""
    loops = []
    for label, (_, _, pdf, _, _, loop) in enumerate(model.transitions.table.tolist()[1:], 1):
        loops += (0, pdf + 1, label, 0, label), (label, 0, 0, 0, 0)
        loops.append((label, pdf + 1, 0, -0.1 * math.log(loop), label))
    frames = [
        (frame, pdf + 1, pdf + 1, -scale * score, frame + 1)
        for frame, row in enumerate(scores.tolist())
        for pdf, score in enumerate(row)
    ]
    return compose(make_fst(frames, {len(scores): 0}), make_fst(loops, {0: 0}), hclg)


def grammar_cost(G, labels):
    """The least that G charges for the words, backing off wherever it likes."""
    return best_cost(compose(G, chain(labels)))


def lattice_fst(lattice):
    """It reads words, and writes the number of each arc, counted from 1."""
    arcs = zip(lattice.arcs.tolist(), lattice.costs().tolist(), strict=True)
    return make_fst(
        [(arc[0], arc[2], number, cost, arc[1]) for number, (arc, cost) in enumerate(arcs, 1)],
        {len(lattice.frames) - 1: 0},
    )


def lattice_paths(lattice, beam=INFINITY):
    """(words, arc indices, cost) for each path within ``beam`` of the best."""
    transducer, words = lattice_fst(lattice), lattice.arcs["word"].tolist()
    for numbers, cost in paths(transducer, best_cost(transducer) + beam):
        indices = [number - 1 for number in numbers]
        yield tuple(words[index] for index in indices if words[index]), indices, cost


def count_paths(acyclic):
    ordered = acyclic.copy().topsort()
    counts = {}
    for state in reversed(range(ordered.num_states())):
        onward = sum(counts[arc.nextstate] for arc in ordered.arcs(state))
        counts[state] = onward + (float(ordered.final(state)) < INFINITY)
    return counts[ordered.start()]
