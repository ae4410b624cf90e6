"""A true transcript, compared with a lattice's words in the way that scoring compares them."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from rapidfuzz.distance import Levenshtein

from wfst_asr.data.corpus import read_transcripts
from wfst_asr.data.words import is_unknown, plain_words
from wfst_asr.errors import MismatchError, StrPath

log = logging.getLogger(__name__)


@lru_cache(1 << 16)
def _pieces(word: str) -> tuple[str, ...]:
    return tuple(piece for piece in plain_words(word) if not is_unknown(piece))


class Reference:
    def __init__(self, text: str) -> None:
        words = plain_words(text)
        self._numbers = {word: number for number, word in enumerate(words, 1)}
        self.tokens = [self._numbers[word] for word in words]

    def tokens_of(self, word: str) -> list[int]:
        """The unknown word has no token, and "well-known" has two. -1 matches nothing."""
        return [self._numbers.get(piece, -1) for piece in _pieces(word)]

    def errors(self, words: Iterable[str]) -> int:
        tokens = [token for word in words for token in self.tokens_of(word)]
        return Levenshtein.distance(self.tokens, tokens)

    def marks(self, words: Sequence[str]) -> list[bool | None]:
        """Whether each word is right, or None if scoring leaves it out."""
        pieces = list(map(self.tokens_of, words))
        owners = [index for index, tokens in enumerate(pieces) for _ in tokens]
        edits = Levenshtein.editops(self.tokens, [token for tokens in pieces for token in tokens])
        wrong = {owners[edit.dest_pos] for edit in edits if edit.tag != "delete"}
        return [index not in wrong if tokens else None for index, tokens in enumerate(pieces)]


def matched_references(
    names: Collection[str], source: StrPath | Mapping[str, str]
) -> dict[str, str]:
    """The transcripts of the utterances that have one, from a corpus, a file or ``{ID: text}``."""
    if isinstance(source, Mapping):
        texts, where = source, "the reference"
    else:
        texts, where = {k: each.text for k, each in read_transcripts(source).items()}, str(source)
    matched = {name: texts[name] for name in names if name in texts}
    if not matched:
        raise MismatchError(f"{where} and the lattices have no utterance ID in common")
    if unmatched := len(names) + len(texts) - 2 * len(matched):
        log.warning("%d utterances lack a lattice or a transcript, and are left out", unmatched)
    return matched
