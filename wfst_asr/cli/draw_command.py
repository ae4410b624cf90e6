import sys
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from wfst_asr.cli import lattice_input
from wfst_asr.errors import OptionError


def add_arguments(parser: ArgumentParser) -> None:
    lattice_input.add_arguments(parser)
    parser.add_argument("id", nargs="?", metavar="ID", help="which one, if there are several")
    parser.add_argument("--out", metavar="FILE", help="an .svg file (default: standard output)")
    parser.add_argument(
        "--max-arcs", type=int, default=80, metavar="N", help="draw the N likeliest (default: 80)"
    )


def run(options: Namespace) -> None:
    if options.out and Path(options.out).suffix.lower() not in (".svg", ""):
        raise OptionError(f"{options.out}: pictures are written as .svg")
    lattices = lattice_input.LatticeInput(options)
    names = list(lattices.archive)
    name = names[0] if options.id is None and len(names) == 1 else options.id
    if name not in names:
        some = " ".join(islice(names, 5))
        raise OptionError(
            f"name one of the {len(names)} lattices of {options.source}, such as {some}"
        )
    picture = lattices[name].draw(options.out, options.max_arcs)
    if not options.out:
        sys.stdout.buffer.write(picture.encode())
