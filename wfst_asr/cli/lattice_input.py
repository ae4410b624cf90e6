"""What the commands that read a file of lattices share."""

from argparse import ArgumentParser, Namespace, _ArgumentGroup
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from wfst_asr.data.corpus import Problem
from wfst_asr.errors import OptionError, WfstAsrError
from wfst_asr.lattice.archive import load_lattices
from wfst_asr.lattice.base import check_penalty, check_scale
from wfst_asr.lattice.lattice import Lattice
from wfst_asr.parallel import thread_map

Value = TypeVar("Value")


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="LATTICES", help="made by `wfst-asr decode --lattices`")


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    add_weights(parser)


def add_weights(parser: ArgumentParser | _ArgumentGroup) -> None:
    default = "(default: that of the lattices)"
    parser.add_argument(
        "--acoustic-scale", type=float, metavar="S", help=f"the weight of acoustic costs {default}"
    )
    parser.add_argument(
        "--word-penalty", type=float, metavar="P", help=f"a cost for each word {default}"
    )


class LatticeInput:
    """The lattices that the arguments name, with the scale and the penalty that they give."""

    def __init__(self, options: Namespace) -> None:
        self._weights = scale, penalty = options.acoustic_scale, options.word_penalty
        check_scale(1 if scale is None else scale)
        check_penalty(penalty or 0)
        self.archive = load_lattices(options.source)

    def __len__(self) -> int:
        return len(self.archive)

    def __getitem__(self, name: str) -> Lattice:
        return self.archive[name].weighted(*self._weights)

    def map(
        self,
        function: Callable[[str, Lattice], Value],
        jobs: int | None = 1,
        names: Iterable[str] | None = None,
    ) -> Iterator[Value | Problem]:
        """One lattice's failure does not stop the rest, but wrong usage does."""

        def call(name: str) -> Value | Problem:
            try:
                return function(name, self[name])
            except OptionError:
                raise
            except WfstAsrError as error:
                return Problem(name, f"{name}: {error}")

        return thread_map(call, self.archive if names is None else names, jobs)
