from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator

import numpy as np

from wfst_asr.cli import common, lattice_input
from wfst_asr.data.corpus import Problem
from wfst_asr.errors import MismatchError, OptionError
from wfst_asr.lattice.lattice import Lattice
from wfst_asr.lattice.result import Result
from wfst_asr.lm.base import TrieModel
from wfst_asr.lm.loading import load_lm
from wfst_asr.lm.mixture import Mixture


def add_arguments(parser: ArgumentParser) -> None:
    lattice_input.add_arguments(parser)
    parser.add_argument(
        "--lm",
        action="append",
        default=[],
        metavar="ARPA",
        help="the new language model: ARPA, compiled or class-based; repeat it to interpolate",
    )
    parser.add_argument("--weights", type=float, nargs="+", metavar="W", help="one for each --lm")
    parser.add_argument(
        "--beam", type=float, metavar="B", help="prune while rescoring (default: keep every path)"
    )
    parser.add_argument("--model", help="a new acoustic model, with the tree of the old one")
    parser.add_argument("--audio", nargs="+", metavar="INPUT", help="what was decoded, for --model")
    common.add_outputs(parser)
    common.add_jobs(parser)
    common.add_allow_commands(parser)


def _language_model(options: Namespace) -> TrieModel | None:
    if options.weights or len(options.lm) > 1:
        return Mixture(options.lm, options.weights)
    return load_lm(options.lm[0]) if options.lm else None


def _acoustic_step(options: Namespace) -> Callable[[str, Lattice], Lattice]:
    # Rescoring with a language model alone should not wait for these imports.
    from wfst_asr.acoustic.model import Model
    from wfst_asr.features.batch import FeatureBatch
    from wfst_asr.interop.kaldi_features import read_inputs

    model = Model.load(options.model)
    corpus = read_inputs(options.audio, allow_commands=options.allow_commands)
    batch = FeatureBatch(model.pipeline, corpus.utterances, options.jobs)
    numbers = {utterance.id: number for number, utterance in enumerate(batch.utterances)}
    reasons = {problem.id: problem.reason for problem in [*corpus.problems, *batch.problems]}

    def features(name: str) -> np.ndarray:
        if name not in numbers:
            raise MismatchError(reasons.get(name, "--audio has no utterance of this ID"))
        return batch[numbers[name]]

    return lambda name, lattice: lattice.rescore_acoustics(model, features=features(name))


def run(options: Namespace) -> int:
    if bool(options.model) != bool(options.audio) or not (options.lm or options.model):
        raise OptionError("rescoring needs --lm, or --model together with --audio, or all three")
    common.protect([options.out, options.lattices], [*options.lm, *(options.audio or ())])
    lattices = lattice_input.LatticeInput(options)

    def results() -> Iterator[Result | Problem]:
        # Models are loaded only once the outputs are known to be writable.
        lm, hear = _language_model(options), options.model and _acoustic_step(options)

        def rescore(name: str, lattice: Lattice) -> Result:
            lattice = hear(name, lattice) if hear else lattice
            return Result(name, lattice.rescore(lm, options.beam) if lm else lattice)

        yield from lattices.map(rescore, options.jobs)

    return common.write_results(options, results(), len(lattices), "rescoring")
