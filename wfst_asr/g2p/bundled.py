"""The pronunciation model that goes with a lexicon."""

from contextlib import suppress

from wfst_asr import storage
from wfst_asr.data.lexicon import Lexicon
from wfst_asr.errors import FileError
from wfst_asr.g2p.model import G2p

BUNDLED_G2P = storage.BUNDLED / "english.g2p"


def g2p_for(lexicon: Lexicon) -> G2p:
    """The bundled one if it was trained on this very lexicon, or else one from the user's cache."""
    with suppress(FileError):
        if storage.Reader(BUNDLED_G2P, "g2p").meta.get("lexicon_digest") == lexicon.digest:
            return G2p.load(BUNDLED_G2P)
    return G2p.for_lexicon(lexicon)
