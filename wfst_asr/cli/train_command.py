from argparse import ArgumentParser, Namespace

from wfst_asr import storage
from wfst_asr.cli import common
from wfst_asr.data.corpus import read_corpus
from wfst_asr.train.recipes import RECIPES, train_model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("corpus", nargs="+", metavar="CORPUS", help=common.CORPUS_HELP)
    parser.add_argument("--lexicon", required=True, metavar="FILE", help="the pronunciations")
    parser.add_argument("--out", required=True, metavar="MODEL", help="the file to write")
    parser.add_argument("--recipe", choices=RECIPES, default="tri", help="default: %(default)s")
    parser.add_argument(
        "--sample-rate", type=int, metavar="HZ", help="default: the corpus's, up to 16000"
    )
    common.add_jobs(parser)
    common.add_allow_commands(parser)


def run(options: Namespace) -> None:
    storage.check_destination(options.out, "model")
    corpus = read_corpus(options.corpus, transcripts=True, allow_commands=options.allow_commands)
    model = train_model(
        corpus, options.lexicon, options.recipe, sample_rate=options.sample_rate, jobs=options.jobs
    )
    model.save(options.out)
    common.log.info(
        "wrote %s: %d pdfs, %d Gaussians",
        options.out,
        model.gmms.num_pdfs,
        model.gmms.num_gaussians,
    )
