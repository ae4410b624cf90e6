"""A small alphabet, and posteriors written as a string of frames."""

import numpy as np

TOKENS = ["<pad>", "|", "a", "b", "c", "d", "'", "<unk>"]
ARPA = """\\data\\
ngram 1=7
\\1-grams:
-3 <unk>
-99 <s>
-1 </s>
-1 bad
-1 cab
-1 add
-2 ad
\\end\\
"""


def posteriors(frames, margin=12.0):
    """Each character of ``frames`` is one frame's likeliest token, with _ for the blank."""
    logits = np.zeros((len(frames), len(TOKENS)), np.float32)
    logits[range(len(frames)), [0 if c == "_" else TOKENS.index(c) for c in frames]] = margin
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
