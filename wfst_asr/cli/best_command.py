from argparse import ArgumentParser, Namespace

from wfst_asr.cli import common, lattice_input
from wfst_asr.lattice.result import Result


def add_arguments(parser: ArgumentParser) -> None:
    lattice_input.add_arguments(parser)
    common.add_outputs(parser, consensus=False)


def run(options: Namespace) -> int:
    common.protect([options.out, options.lattices], [])
    lattices = lattice_input.LatticeInput(options)
    return common.write_results(options, lattices.map(Result), len(lattices), "transcribing")
