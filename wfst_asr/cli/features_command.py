from argparse import ArgumentParser, Namespace
from dataclasses import replace
from itertools import chain
from pathlib import Path

from wfst_asr import atomic
from wfst_asr.acoustic.model import Model
from wfst_asr.cli import common
from wfst_asr.features.batch import FeatureBatch
from wfst_asr.interop.kaldi_features import read_inputs, write_kaldi_features


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=common.INPUT_HELP)
    common.add_model(parser)
    parser.add_argument(
        "--out", required=True, metavar="PATH", help="the archive; x.scp writes x.ark and its index"
    )
    parser.add_argument("--raw", action="store_true", help="the cepstra, before normalisation")
    common.add_jobs(parser)
    common.add_allow_commands(parser)


def run(options: Namespace) -> int:
    pipeline = Model.load(options.model).pipeline
    if options.raw:
        pipeline = replace(pipeline.spliced(0), normalize_means=False)
    corpus = read_inputs(options.inputs, allow_commands=options.allow_commands)
    inputs = [*options.inputs, *common.files_of(corpus)]
    out = archive = Path(options.out)
    if out.suffix.lower() == ".scp":
        archive = out.with_suffix(".ark")
        common.protect([out], inputs, "Kaldi index")
    common.protect([archive], inputs, "Kaldi archive")
    batch = FeatureBatch(pipeline, corpus.utterances, options.jobs)
    matrices = batch.map(lambda utterance, features: (utterance.id, features))
    outcomes = common.Outcomes(len(corpus.utterances) + len(corpus.problems), "writing features")
    with atomic.together(out, archive):
        write_kaldi_features(out, outcomes.successes(chain(corpus.problems, matrices)))
    return outcomes.status()
