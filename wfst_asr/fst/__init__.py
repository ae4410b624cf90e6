"""Weighted transducers as such: arrays, files and operations, with nothing of speech."""
