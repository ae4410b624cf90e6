"""From words as they are written to the letters that a model knows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable

from wfst_asr.data.letters import spell
from wfst_asr.data.words import fold

MAX_WORD_LENGTH = 100

_MARKER = re.compile(r"<.*>|\[.*\]|\{.*\}|\+\+.*\+\+")
_STOPS = '.,;:!?/"…¿¡·・。、'
_BREAK_CATEGORIES = ("Pc", "Pd", "Pe", "Pf", "Pi", "Ps", "Zs")
_BREAK = " "
# Unicode does not decompose these.
_PLAIN = {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "ð": "th"}
_PLAIN |= {"þ": "th", "ʻ": "'", "`": "'", "´": "'"}
# A digit or a sign is a letter, as in "ma3", if this many words have it, and this share of all.
_COMMON_WORDS, _COMMON_SHARE = 10, 0.01


def _is_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM"


def _is_word(word: str) -> bool:
    return len(word) <= MAX_WORD_LENGTH and not _MARKER.fullmatch(word)


def _letters(character: str) -> str:
    return "".join(spell(character)) or character


def training_spellings(words: Iterable[str]) -> dict[str, str]:
    """The letters of each word that can teach something: not "<noise>", "!SIL" or a rare "3d"."""
    folded = {word: fold(word) for word in words if _is_word(word)}
    uses = Counter(character for word in folded.values() for character in set(word))
    common = max(_COMMON_WORDS, _COMMON_SHARE * len(folded))
    table, strange = dict[int, str](), set()
    for character, count in uses.items():
        if character in "-_." or unicodedata.category(character) == "Cf":
            table[ord(character)] = ""
        elif _is_letter(character) or character == "'" or count >= common:
            table[ord(character)] = _letters(character)
        else:
            strange.add(character)
    return {
        word: letters.translate(table)
        for word, letters in folded.items()
        if strange.isdisjoint(letters) and any(map(_is_letter, letters))
    }


def _respell(character: str, alphabet: Container[str]) -> str | None:
    """What stands for a character: known letters, nothing or a break. None if nothing can."""
    if character in alphabet:
        return character
    category = unicodedata.category(character)
    if character == "'" or category == "Cf" or unicodedata.combining(character):
        return ""
    if character in _STOPS or category in _BREAK_CATEGORIES:
        return _BREAK
    simpler = _PLAIN.get(character, character)
    if simpler == character and _is_letter(character):
        simpler = unicodedata.normalize("NFKD", character).casefold()
    return None if simpler == character else _respell_all(simpler, alphabet)


def _respell_all(characters: str, alphabet: Container[str]) -> str | None:
    pieces = [_respell(character, alphabet) for character in characters]
    return None if None in pieces else "".join(filter(None, pieces))


def spelled_parts(word: str, alphabet: Container[str]) -> list[str]:
    """The parts between a word's hyphens, in known letters. Empty unless all can be spelled."""
    letters = _is_word(word := word.strip()) and _respell_all(fold(word), alphabet)
    parts = [part for part in (letters or "").split(_BREAK) if part.strip("'")]
    return parts if all(any(map(_is_letter, part)) for part in parts) else []
