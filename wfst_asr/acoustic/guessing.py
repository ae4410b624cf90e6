"""The pronunciation model that goes with an acoustic model's lexicon."""

from contextlib import suppress

from wfst_asr import storage
from wfst_asr.acoustic.model import BUNDLED_MODEL, Model
from wfst_asr.errors import FileError
from wfst_asr.g2p.model import G2p, lexicon_digest

BUNDLED_G2P = BUNDLED_MODEL.with_suffix(".g2p")


def g2p_for(model: Model) -> G2p:
    """The bundled one if it was trained on this very lexicon, or else one from the user's cache."""
    with suppress(FileError):
        bundled_digest = storage.Reader(BUNDLED_G2P, "g2p").meta.get("lexicon_digest")
        if bundled_digest == lexicon_digest(model.lexicon):
            return G2p.load(BUNDLED_G2P)
    return G2p.for_lexicon(model.lexicon)
