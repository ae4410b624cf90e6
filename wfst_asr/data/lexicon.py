"""Pronunciation lexicons, in the spellings of Kaldi, CMUdict and Sphinx."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import chain, takewhile
from typing import NamedTuple, Self

from wfst_asr.data.text import read_lines, split_fields
from wfst_asr.data.words import UNSPOKEN, Vocabulary
from wfst_asr.errors import FileError, StrPath

_COMMENT_MARKS = frozenset({"#", ";", "//", "%"})
_OUTPUT_SYMBOL = re.compile(r"\[[^\[\]]*\]")
_QUOTED_CELLS = re.compile(r'"[^\s"][^\t]*"(?:\t"[^\t]+")++')  # as a spreadsheet saves them
_SEPARATOR = re.compile(r"(?<=.)[,;|]")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


class Pronunciation(NamedTuple):
    """One way to say a word. The cost is the negated natural log of its probability."""

    word: str
    phones: tuple[str, ...]
    cost: float = 0.0
    line: int = 0


class Lexicon:
    """Pronunciations in their given order. Of repeated ones, the first stays, at the least cost."""

    def __init__(self, entries: Iterable[Pronunciation], source: str = "lexicon") -> None:
        distinct: dict[tuple, Pronunciation] = {}
        for entry in entries:
            if not entry.phones:
                hint = "; a no-break space does not separate fields" * ("\xa0" in entry.word)
                raise FileError(source, f'"{entry.word}" has no phones{hint}', entry.line or None)
            first = distinct.setdefault(key := entry[:2], entry)
            if entry.cost < first.cost:
                distinct[key] = first._replace(cost=entry.cost)
        self.entries = list(distinct.values())
        self.source = source

    @cached_property
    def by_word(self) -> Mapping[str, list[Pronunciation]]:
        found: dict[str, list[Pronunciation]] = {}
        for entry in self.entries:
            found.setdefault(entry.word, []).append(entry)
        return found

    @cached_property
    def words(self) -> list[str]:
        """The distinct words, in order of first appearance."""
        return list(self.by_word)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    def find(self, word: str) -> list[Pronunciation]:
        """A word's pronunciations, however it is capitalised: none if it is not listed."""
        index = self.vocabulary.find(word)
        return [] if index is None else self.by_word[self.words[index]]

    @cached_property
    def lines(self) -> list[str]:
        """The entries as a model stores them."""
        return [f"{e.word}\t{e.cost:.7g}\t{' '.join(e.phones)}" for e in self.entries]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256("\n".join(self.lines).encode()).hexdigest()

    @cached_property
    def phones(self) -> list[str]:
        """The distinct phones, sorted."""
        return sorted(_phones_of(self.entries))

    @classmethod
    def read(cls, path: StrPath) -> Self:
        """Read ``word [probability] phone phone ...`` lines."""
        entries = _read_entries(path)
        if not entries:
            raise FileError(path, 'has no pronunciations; write lines like "word W ER D"')
        if _has_probabilities(path, entries):
            entries = [_with_cost(path, entry) for entry in entries]
        return cls(entries, str(path))

    @classmethod
    def from_dict(cls, pronunciations: Mapping[str, str | Iterable[str]]) -> Self:
        """From ``{"word": "W ER D", "the": ["DH AH", "DH IY"]}``."""
        return cls(
            Pronunciation(_nfc(word), tuple(split_fields(_nfc(phones))))
            for word, given in pronunciations.items()
            for phones in ([given] if isinstance(given, str) else list(given) or [""])
        )

    def restricted_to(self, phones: Collection[str]) -> "Lexicon":
        """Respelled with a model's phones, which may differ in case or lack stress digits."""
        spelling = {phone: _respell(phone, phones) for phone in self.phones}
        if all(old == new for old, new in spelling.items()):
            return self
        entries = []
        for word, old, cost, line in self.entries:
            new = tuple([spelling[phone] for phone in old])
            if "" in new:
                problem = (
                    f'"{word}" uses the phone "{old[new.index("")]}", which the model lacks. '
                    f"Its phones: {' '.join(sorted(phones))}"
                )
                raise FileError(self.source, problem, line or None)
            entries.append(Pronunciation(word, new, cost, line))
        return Lexicon(entries, self.source)


def read_word_list(path: StrPath) -> tuple[Lexicon, list[str]]:
    """Lines of a lexicon, some of which may be a word alone: (the lexicon, those words)."""
    entries = _read_entries(path)
    given = [entry for entry in entries if entry.phones]
    if _has_probabilities(path, given):
        given = [_with_cost(path, entry) for entry in given]
    return Lexicon(given, str(path)), [entry.word for entry in entries if not entry.phones]


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _phones_of(entries: Iterable[Pronunciation]) -> set[str]:
    return set(chain.from_iterable(entry.phones for entry in entries))


def _respell(phone: str, known: Collection[str]) -> str:
    """The known phone that is meant, or "" if there is not exactly one."""
    for wanted in (phone, phone.rstrip("0123456789").lstrip("ˈˌ")):
        if wanted in known:
            return wanted
        alike = [other for other in known if other.lower() == wanted.lower()]
        if len(alike) == 1:
            return alike[0]
    return ""


def _read_entries(path: StrPath) -> list[Pronunciation]:
    """Every entry, with any probability still in the place of its first phone."""
    entries, comments, phrases = [], [], []
    for number, line in read_lines(path):
        if line[0] == '"' and _QUOTED_CELLS.fullmatch(line):
            line = line[1:-1].replace('"\t"', "\t").replace('""', '"')
        word, *phones = split_fields(line)
        if not line.isascii():
            phones = " ".join(phones).split()  # no phone has a no-break space in it
        if "#" in line or "//" in line:
            phones = list(takewhile(lambda phone: not phone.startswith(("#", "//")), phones))
        if word.startswith((";;", "##")) or (word[0] == "<" and _is_filler(word, phones)):
            continue
        if word[-1] == ")":
            word = _VARIANT.sub("", word)
        entry = Pronunciation(word, tuple(phones), 0.0, number)
        if word in _COMMENT_MARKS:
            comments.append(entry)
            continue
        if "\t" in line and 1 < len(split_fields(line.partition("\t")[0])) <= len(phones):
            phrases.append(entry)
        entries.append(entry)
    _check_separators(path, entries)
    entries = _without_output_symbols(entries)
    if comments or phrases:
        # Only the rest of the file can tell a comment from the word "#", and "new york<tab>..."
        # from a line that merely mixes spaces and tabs.
        doubtful = set(phrases)
        known = _phones_of(e._replace(phones=e.phones[e in doubtful :]) for e in entries)
        for word, (second, *_), _, number in phrases:
            if second not in known and not _NUMBER.fullmatch(second):
                problem = f'"{word} {second}" has a space in it; join its parts with "_" or "-"'
                raise FileError(path, problem, number)
        entries += [entry for entry in comments if _is_pronounced(entry, known)]
        entries.sort(key=lambda entry: entry.line)
    return entries


def _is_filler(word: str, fields: list[str]) -> bool:
    """A silence has one phone. With more, a word is only spelled like one."""
    phones = [f for f in fields if not (_NUMBER.fullmatch(f) or _OUTPUT_SYMBOL.fullmatch(f))]
    return word.lower() in ("<s>", "</s>") or (word in UNSPOKEN and len(phones) < 2)


def _is_pronounced(entry: Pronunciation, phones: set[str]) -> bool:
    weighted = len(entry.phones) > 1 and _NUMBER.fullmatch(entry.phones[0])
    return bool(entry.phones) and phones.issuperset(entry.phones[bool(weighted) :])


def _check_separators(path: StrPath, entries: list[Pronunciation]) -> None:
    if any(entry.phones for entry in entries[1:]) and all(
        _SEPARATOR.search(e.word) for e in entries
    ):
        word, line = entries[0].word, entries[0].line
        problem = f'"{word}" is not one word; put a space or a tab between a word and its phones'
        raise FileError(path, problem, line)


def _without_output_symbols(entries: list[Pronunciation]) -> list[Pronunciation]:
    """HTK has ``word [what to write] phones``. A phone in brackets would also stand elsewhere."""
    marked = [n for n, e in enumerate(entries) if len(e.phones) > 1 and e.phones[0][0] == "["]
    if marked:
        phones = _phones_of(e._replace(phones=e.phones[1:] or e.phones) for e in entries)
        for index in marked:
            first, *rest = entries[index].phones
            if _OUTPUT_SYMBOL.fullmatch(first) and first not in phones:
                entries[index] = entries[index]._replace(phones=tuple(rest))
    return entries


def _has_probabilities(path: StrPath, entries: list[Pronunciation]) -> bool:
    """Decide, for the whole file, whether a number after a word is a probability or a phone."""
    firsts = {entry.phones[0] for entry in entries if entry.phones}
    numbers = set(filter(_NUMBER.fullmatch, firsts))
    if not numbers:
        return False
    later = {phone for entry in entries for phone in _after_probability(entry.phones)}
    numbered_phones, on_every_line = any(map(str.isdigit, later)), numbers == firsts
    if not all(map(str.isdigit, numbers)):
        if on_every_line or not (numbered_phones and "1" in numbers):
            return True
    elif on_every_line and later and not numbered_phones:
        return True
    elif numbers != {"1"} or not later or (numbered_phones and not on_every_line):
        return False
    entry = next(entry for entry in entries if entry.phones[:1] == ("1",))
    problem = (
        f'the "1" after "{entry.word}" could be a probability or a phone; '
        'give every line a probability with a decimal point, such as "1.0"'
    )
    raise FileError(path, problem, entry.line)


def _with_cost(path: StrPath, entry: Pronunciation) -> Pronunciation:
    word, fields, _, line = entry
    if not fields or not _NUMBER.fullmatch(fields[0]):
        return entry
    probability = float(fields[0].replace(",", "."))
    if not 0 < probability <= 1:
        problem = f'"{word}" has the probability {fields[0]}, which must be above 0 and at most 1'
        raise FileError(path, problem, line)
    return Pronunciation(word, _after_probability(fields), abs(math.log(probability)), line)


def _after_probability(fields: tuple[str, ...]) -> tuple[str, ...]:
    # Kaldi's lexiconp_silprob.txt has three more numbers, on silence, which are not used here.
    silence = list(takewhile(_NUMBER.fullmatch, fields[1:4]))
    return fields[4:] if len(silence) == 3 and not all(map(str.isdigit, silence)) else fields[1:]
