"""Grapheme to phoneme: pronunciations for words that a lexicon lacks."""
