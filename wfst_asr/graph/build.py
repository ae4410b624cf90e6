"""HCLG = min(det(H ∘ C ∘ min(det(L ∘ G))))."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from wfst_asr.acoustic.model import Model, as_model
from wfst_asr.data.lexicon import Lexicon
from wfst_asr.data.words import is_unknown
from wfst_asr.errors import LimitError, MismatchError, OptionError, StrPath
from wfst_asr.fst.algebra import ENGINES, Engine, remove_auxiliary
from wfst_asr.fst.flat import Fst
from wfst_asr.graph.context import compose_c
from wfst_asr.graph.grammar import Grammar
from wfst_asr.graph.graph import Graph
from wfst_asr.graph.hmm import make_h
from wfst_asr.graph.lexicon import Pronouncer, Pronunciations, make_l
from wfst_asr.graph.packed import PackedFst
from wfst_asr.graph.user_grammar import load_grammar
from wfst_asr.lattice.symbols import Symbols

log = logging.getLogger(__name__)


def compose_hclg(
    model: Model, L: Fst, G: Fst, num_auxiliary: int, engine: Engine = ENGINES["native"]
) -> Fst:
    """The whole graph, without its self-loops."""
    det, minimize = engine
    LG = minimize(det(L, G))
    CLG, hmms = compose_c(model.tree, LG, num_auxiliary)
    H = make_h(model.transitions, hmms)
    HCLG = minimize(det(H, CLG))
    return remove_auxiliary(HCLG, len(model.transitions))


def assemble(
    model: Model, fst: Fst, words: Sequence[str], pronunciations: Pronunciations, lm: str
) -> Graph:
    transitions = model.transitions
    return Graph(
        PackedFst.from_fst(fst, transitions, transitions.leaving_costs).with_successors(),
        Symbols(words, model.phones.names, transitions, model.fingerprint),
        pronunciations.speller(),
        pronunciations.start_cost,
        lm,
        model.name,
    )


def pronounce_grammar(
    model: Model,
    grammar: Grammar,
    lexicon: Lexicon | StrPath | None,
    silence_probability: float | None,
) -> tuple[Grammar, Pronunciations]:
    """Drop, and report, the words of G that the lexicon lacks."""
    lexicon = model.choose_lexicon(lexicon)
    pronouncer = Pronouncer(lexicon, model.phones)
    known = np.array([True, *(bool(pronouncer(word)) for word in grammar.words[1:])])
    if missing := [grammar.words[index] for index in np.flatnonzero(~known).tolist()]:
        shown = " ".join(missing[:20]) + (" ..." if len(missing) > 20 else "")
        problem = (
            f"{len(missing):,} of the {len(known) - 1:,} words of {grammar.name} "
            f"{'is' if len(missing) == 1 else 'are'} not in {lexicon.source}"
        )
        grammar = grammar.only(known)
        if all(map(is_unknown, grammar.words[1:])):
            raise MismatchError(f"{problem}, which leaves nothing to recognise: {shown}")
        log.warning("%s, and cannot be recognised: %s", problem, shown)
    habits = model.habits.with_silence_probability(silence_probability)
    return grammar, Pronunciations.of(grammar.words, pronouncer, habits)


def build_graph(
    lm: Any,
    model: Model | StrPath | None = None,
    lexicon: Lexicon | StrPath | None = None,
    *,
    words: StrPath | None = None,
    silence_probability: float | None = None,
    engine: str = "native",
) -> Graph:
    """Build the decoding graph.

    ``lm`` is an ARPA file, an FST file, an NgramModel or a pywrapfst FST. ``words`` is the symbol
    table of an FST that has none inside. The model is the bundled one, and the lexicon the model's
    own, unless others are given. ``silence_probability`` replaces those that the model learned.
    """
    if engine not in ENGINES:
        raise OptionError(f'the engine "{engine}" is not one of {", ".join(ENGINES)}')
    started, model = time.perf_counter(), as_model(model)
    grammar, entries = pronounce_grammar(
        model, load_grammar(lm, words), lexicon, silence_probability
    )
    log.info("G: %s words, %r", f"{len(grammar.words) - 1:,}", grammar.fst)
    try:
        fst = compose_hclg(
            model, make_l(entries), grammar.fst, entries.num_auxiliary, ENGINES[engine]
        )
    except LimitError as error:
        raise LimitError(
            f"{grammar.name} cannot be made into a graph: {error}. Either it is too large, or it "
            "is not determinizable: it has loops that read the same words at different costs"
        ) from None
    graph = assemble(model, fst, grammar.words, entries, grammar.name)
    if not len(graph.fst.final_states):
        raise MismatchError(f"every sentence of {grammar.name} has a word that the lexicon lacks")
    log.info("HCLG: %s arcs, in %.1f s", f"{len(graph.fst.arcs):,}", time.perf_counter() - started)
    return graph
