"""A picture that can be saved, or shown in a notebook."""

import io
import logging
import warnings
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING

from wfst_asr import storage
from wfst_asr.errors import OptionError, StrPath, WfstAsrError
from wfst_asr.lattice.drawing import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)

FORMATS = ("png", "svg", "pdf")
_MAX_PIXELS = 30_000  # along a side; viewers refuse much more


def format_of(path: StrPath, formats: tuple[str, ...] = FORMATS) -> str:
    if (form := Path(path).suffix.lower()[1:]) not in formats:
        raise OptionError(f"{path}: this picture is written as .{' or .'.join(formats)}")
    return form


class Picture(ABC):
    formats: tuple[str, ...] = FORMATS

    @abstractmethod
    def render(self, form: str) -> bytes:
        """The contents of a file in one of ``formats``."""

    def save(self, path: StrPath) -> None:
        """The extension chooses the format."""
        form = format_of(path, self.formats)
        with storage.replacing(path) as file:
            file.write(self.render(form))

    def _repr_svg_(self) -> str:
        return self.render("svg").decode()


class Plot(Picture):
    """A picture whose matplotlib ``figure`` may be changed before it is saved."""

    def __init__(self, figure: "Figure") -> None:
        self.figure = figure

    def render(self, form: str) -> bytes:
        from matplotlib import rc_context

        data, dots = io.BytesIO(), min(130, _MAX_PIXELS / max(self.figure.get_size_inches()))
        with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            self.figure.savefig(data, format=form, dpi=dots)
        if form != "svg" and any("missing from" in str(each.message) for each in caught):
            log.warning("the font lacks some of the letters; an .svg file will show them")
        return data.getvalue()


def new_figure(width: float, height: float, arranged: bool = False) -> "Figure":
    """Sizes are in inches. It is none of pyplot's, so it needs no display and no closing."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise WfstAsrError('this picture needs matplotlib: install the "plot" extra') from error
    return Figure((width, height), layout="constrained" if arranged else None)


def literal(text: str) -> dict:
    """Arguments for ``Axes.text``, under which a dollar sign starts no formula."""
    return {"s": printable(text), "parse_math": False, "usetex": False}
