"""The graph that is used when none is given. It is built on first use, and cached."""

import hashlib
import logging
from dataclasses import replace

from wfst_asr.acoustic.model import BUNDLED_MODEL, Model
from wfst_asr.cache import cached
from wfst_asr.errors import OptionError
from wfst_asr.graph.graph import Graph

log = logging.getLogger(__name__)

BUNDLED_LM = BUNDLED_MODEL.with_suffix(".arpa.xz")
_COMMON_WORDS = ("the", "and", "of", "was", "that", "with", "you", "which", "they", "would")


def bundled_graph(model: Model) -> Graph:
    """The bundled English language model, in a graph for any model of English."""

    def build() -> Graph:
        from wfst_asr.graph.build import build_graph
        from wfst_asr.lm.ngram import NgramModel

        if model.lexicon.words and not all(map(model.lexicon.find, _COMMON_WORDS)):
            raise OptionError(
                f"the bundled language model does not suit {model.name}, which lacks the commonest "
                "English words. Give a graph, made by `wfst-asr graph`, or a grammar"
            )
        log.info("building the English graph; this is done once")
        graph = build_graph(NgramModel.load(BUNDLED_LM, cache=False), model)
        return replace(graph, lm="the bundled language model")

    with BUNDLED_LM.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    for part in (model.transitions.table.tobytes(), model.habits.digest, model.lexicon.digest):
        digest.update(part if isinstance(part, bytes) else part.encode())
    graph = cached("graph", f"{model.fingerprint} {digest.hexdigest()}", build, Graph.load)
    return replace(graph, name="the bundled graph")
