from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace

from wfst_asr.cli import common
from wfst_asr.data.corpus import Problem
from wfst_asr.errors import WfstAsrError
from wfst_asr.lattice.archive import load_lattices
from wfst_asr.lattice.lattice import check_scale
from wfst_asr.lm.ngram import NgramModel
from wfst_asr.parallel import thread_map
from wfst_asr.recognizer import Result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="LATTICES", help="made by `wfst-asr decode --lattices`")
    parser.add_argument("--lm", required=True, metavar="ARPA", help="the new language model")
    common.add_outputs(parser)
    parser.add_argument(
        "--acoustic-scale", type=float, metavar="S", help="default: that of the lattices"
    )
    common.add_jobs(parser)


def run(options: Namespace) -> int:
    if options.acoustic_scale is not None:
        check_scale(options.acoustic_scale)
    common.protect([options.out, options.lattices], [options.lm])
    lattices = load_lattices(options.source)

    def rescore(name: str, lm: NgramModel) -> Result | Problem:
        try:
            lattice = lattices[name].rescore(lm)
        except WfstAsrError as error:
            return Problem(name, f"{name}: {error}")
        scale = options.acoustic_scale or lattice.acoustic_scale
        return Result(name, replace(lattice, acoustic_scale=scale))

    def results() -> Iterator[Result | Problem]:
        lm = NgramModel.load(options.lm)  # only once the outputs are known to be writable
        yield from thread_map(lambda name: rescore(name, lm), lattices, options.jobs)

    return common.write_results(options, results(), len(lattices), "rescoring")
