from argparse import ArgumentParser, Namespace

from wfst_asr.cli import common
from wfst_asr.interop.kaldi_features import read_inputs
from wfst_asr.recognition.aligner import Aligner


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", nargs="+", metavar="CORPUS", help=common.INPUT_HELP)
    common.add_model(parser)
    parser.add_argument("--lexicon", metavar="FILE", help="default: the model's own")
    common.add_out(parser, "where to write; a folder gets TextGrids (default: CTM on the screen)")
    common.add_jobs(parser)
    common.add_allow_commands(parser)
    parser.set_defaults(lattices=None, consensus=False, phones=False)


def run(options: Namespace) -> int:
    aligner = Aligner(options.model, options.lexicon)
    corpus = read_inputs(options.corpus, transcripts=True, allow_commands=options.allow_commands)
    inputs = [options.lexicon, *options.corpus, *common.files_of(corpus)]
    common.protect([options.out], inputs, reads_transcripts=True)
    results = aligner.align_all(corpus, options.jobs)
    total = len(corpus.utterances) + len(corpus.problems)
    return common.write_results(options, results, total, "aligning", ".ctm")
