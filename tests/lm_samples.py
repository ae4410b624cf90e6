"""Seeded texts, and slow plain ways to ask a language model for its probabilities."""

import math
import random

import pytest

from wfst_asr import NgramModel


def random_text(seed, sentences=60, words=8, first=0):
    """Skewed word frequencies, and each word likely to be followed by the next."""
    generator = random.Random(seed)
    weights = [1 / (rank + 1) ** 1.3 for rank in range(words)]
    lines = []
    for _ in range(sentences):
        numbers = generator.choices(range(words), weights, k=generator.randint(1, 7))
        for at in range(1, len(numbers)):
            if generator.random() < 0.3:
                numbers[at] = (numbers[at - 1] + 1) % words
        lines.append(" ".join(f"w{first + number}" for number in numbers))
    return lines


def distribution(model, state):
    words = [word for word in model.words if word not in ("<s>", "</s>")]
    chances = {word: math.exp(-model.advance(state, word)[0]) for word in words}
    if "</s>" in model.words:
        chances["</s>"] = math.exp(-model.final_cost(state))
    return chances


def assert_sums_to_one(model):
    """In every state that words can reach, and for an n-gram model at every node."""
    pending = list(range(len(model.nodes) - 1)) if isinstance(model, NgramModel) else [model.start]
    seen = set(pending)
    while pending:
        state = pending.pop()
        chances = distribution(model, state)
        assert sum(chances.values()) == pytest.approx(1, abs=2e-5)
        following = {model.advance(state, word)[1] for word in chances}
        pending += following - seen
        seen |= following


def listed(model):
    """Each n-gram's (probability, back-off weight)."""
    spellings, children = {0: ()}, model.nodes["first_child"]
    for parent in range(len(model.nodes) - 1):
        for child in range(children[parent], children[parent + 1]):
            spellings[child] = (*spellings[parent], model.words[model.nodes["word"][child]])
    return {
        ngram: tuple(math.exp(-float(model.nodes[name][node])) for name in ("cost", "backoff_cost"))
        for node, ngram in spellings.items()
        if node
    }


def probability(table, ngram):
    if ngram in table:
        return table[ngram][0]
    return table.get(ngram[:-1], (0, 1))[1] * probability(table, ngram[1:])


def unigram_model(path, chances):
    lines = "".join(f"{math.log10(chance)}\t{word}\n" for word, chance in chances.items())
    path.write_text(f"\\data\\\nngram 1={len(chances)}\n\\1-grams:\n{lines}\\end\\\n")
    return NgramModel.load(path)
