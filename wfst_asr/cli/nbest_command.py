from argparse import ArgumentParser, Namespace

from wfst_asr.cli import common, lattice_input


def add_arguments(parser: ArgumentParser) -> None:
    lattice_input.add_arguments(parser)
    parser.add_argument("-n", type=int, default=10, help="sentences for each (default: 10)")
    common.add_out(parser)


def run(options: Namespace) -> int:
    common.protect([options.out], [])
    lattices = lattice_input.LatticeInput(options)
    outcomes = common.Outcomes(len(lattices), "listing")
    rankings = lattices.map(lambda name, lattice: (name, lattice.nbest(options.n)))
    with common.open_out(options) as writer:
        for name, ranking in outcomes.successes(rankings):
            writer.add_ranking(name, ranking)
    return outcomes.status()
