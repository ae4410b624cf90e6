from argparse import ArgumentParser

from wfst_asr.cli import common, lattice_input
from wfst_asr.cli.best_command import run as run


def add_arguments(parser: ArgumentParser) -> None:
    lattice_input.add_arguments(parser)
    common.add_outputs(parser, consensus=True)
