from argparse import ArgumentParser, Namespace

from wfst_asr.cli import common
from wfst_asr.interop.kaldi_features import read_inputs
from wfst_asr.recognizer import Recognizer
from wfst_asr.search.options import SearchOptions

_SEARCH_FLAGS = {
    "beam": (float, "B", "wider is slower, and makes fewer search errors"),
    "lattice_beam": (float, "B", "how much worse than the best a path of the lattice may be"),
    "max_active": (int, "N", "the most tokens to keep in a frame"),
    "min_active": (int, "N", "the fewest tokens to keep in a frame"),
    "lookahead": (int, "N", "how many coming frames the beam takes into account"),
    "acoustic_scale": (float, "S", "the weight of acoustic costs against the graph's"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=common.INPUT_HELP)
    common.add_model(parser)
    parser.add_argument("--graph", required=True, help="made by `wfst-asr graph`")
    common.add_outputs(parser)
    common.add_jobs(parser)
    common.add_scheduler(parser)
    parser.add_argument(
        "--no-adapt", action="store_true", help="decode in one pass with a speaker-adaptive model"
    )
    for name, (kind, letter, meaning) in _SEARCH_FLAGS.items():
        default = getattr(SearchOptions, name)
        parser.add_argument(
            "--" + name.replace("_", "-"),
            type=kind,
            metavar=letter,
            default=default,
            help=f"{meaning} (default: {default or 'that of the model'})",
        )
    common.add_allow_commands(parser)


def run(options: Namespace) -> int:
    settings = {name: getattr(options, name) for name in _SEARCH_FLAGS}
    settings["adapt"] = not options.no_adapt
    recognizer = Recognizer(options.graph, options.model, **settings)
    corpus = read_inputs(options.inputs, allow_commands=options.allow_commands)
    common.protect([options.out, options.lattices], {u.path for u in corpus.utterances})
    if options.scheduler:
        from wfst_asr.cluster_decoding import decode_on_cluster

        results = decode_on_cluster(
            options.scheduler, corpus, options.graph, options.model, **settings
        )
    else:
        results = recognizer.decode_all(corpus, options.jobs)
    total = len(corpus.utterances) + len(corpus.problems)
    return common.write_results(options, results, total, "decoding")
