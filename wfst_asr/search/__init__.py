"""The beam search."""
