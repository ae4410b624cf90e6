"""The public faces: audio in; words, times and lattices out."""
