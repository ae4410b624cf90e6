"""How often a model's best guess is wrong."""

from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from wfst_asr.data.lexicon import Lexicon
from wfst_asr.g2p.model import G2p


class G2pErrors(NamedTuple):
    words: int
    wrong_words: int
    """Those whose best guess is none of their pronunciations."""
    unspelled_words: int
    """The wrong words that have no guess at all."""
    phones: int
    """In the pronunciation of each word that is nearest to the guess."""
    phone_errors: int

    def report(self) -> str:
        return (
            f"Word error rate {self.wrong_words / self.words:.2%} ({self.wrong_words:,} of "
            f"{self.words:,} wrong, {self.unspelled_words:,} with no guess)\n"
            f"Phone error rate {self.phone_errors / self.phones:.2%} ({self.phone_errors:,} "
            f"edits in {self.phones:,} phones)"
        )


def count_errors(g2p: G2p, lexicon: Lexicon) -> G2pErrors:
    references: dict[str, list[tuple[str, ...]]] = {}
    for entry in lexicon.entries:
        references.setdefault(entry.word, []).append(entry.phones)
    wrong = unspelled = phones = errors = 0
    for word, accepted in references.items():
        guess = next((entry.phones for entry in g2p.guess(word)), ())
        edits, length = min((Levenshtein.distance(each, guess), len(each)) for each in accepted)
        wrong, unspelled = wrong + (edits > 0), unspelled + (not guess)
        phones, errors = phones + length, errors + edits
    return G2pErrors(len(references), wrong, unspelled, phones, errors)
