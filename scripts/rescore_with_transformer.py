"""Rescore N-best lists with a causal neural language model. Needs torch and transformers.

python scripts/rescore_with_transformer.py LATTICES > transcripts.txt
"""

import argparse
from itertools import islice

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import wfst_asr


class SentenceCosts:
    """The negated natural log of each sentence's probability."""

    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.tokenizer.pad_token, self.tokenizer.padding_side = self.tokenizer.eos_token, "right"
        self.model = AutoModelForCausalLM.from_pretrained(name).eval()

    @torch.inference_mode()
    def __call__(self, sentences: list[str]) -> list[float]:
        # The model was trained on written text, where a sentence has a capital and a full stop.
        opening = self.tokenizer.bos_token or self.tokenizer.eos_token
        texts = [f"{opening}{sentence.capitalize()}." for sentence in sentences]
        batch = self.tokenizer(texts, padding=True, add_special_tokens=False, return_tensors="pt")
        logits, following = self.model(**batch).logits[:, :-1], batch.input_ids[:, 1:]
        costs = logits.logsumexp(-1) - logits.gather(-1, following[..., None])[..., 0]
        return (costs * batch.attention_mask[:, 1:]).sum(1).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("lattices")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("-n", type=int, default=20, help="sentences for each utterance")
    parser.add_argument("--weight", type=float, default=0.5, help="the neural model's share")
    parser.add_argument("--first", type=int, metavar="N", help="stop after N utterances")
    options = parser.parse_args()
    lattices, scorer = wfst_asr.load_lattices(options.lattices), SentenceCosts(options.model)
    for name, lattice in islice(lattices.items(), options.first):
        print(name, lattice.rescore_nbest(scorer, options.n, options.weight)[0], flush=True)


if __name__ == "__main__":
    main()
