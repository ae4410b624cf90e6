"""Kaldi's files, in and out."""
