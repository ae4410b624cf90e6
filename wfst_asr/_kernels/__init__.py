"""Compiled loops. Each takes arrays and returns arrays; the sources are in csrc/."""
