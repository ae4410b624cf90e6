"""The course of a model's training."""

from itertools import groupby
from typing import NamedTuple

from wfst_asr import storage
from wfst_asr.acoustic.model import Model, as_model
from wfst_asr.errors import StrPath, WfstAsrError
from wfst_asr.lattice.drawing import printable
from wfst_asr.pictures.picture import Plot, new_figure

_NAMES = {"log_likelihood": "log-likelihood a frame", "objective": "objective a frame"}
_SIZES = "Gaussians"


class _Curve(NamedTuple):
    colour: str
    passes: list[int]
    values: list[float]


def _panels(passes: list[dict]) -> dict[str, list[_Curve]]:
    """Stages have panels of their own, because likelihoods of different features do not compare."""
    panels: dict[str, list[_Curve]] = {}
    stages = groupby(enumerate(passes, 1), lambda pair: pair[1]["stage"])
    for index, (stage, entries) in enumerate(stages):
        curves: dict[str, _Curve] = {}
        for number, entry in entries:
            for measure, value in entry.items():
                if isinstance(value, int | float):
                    curve = curves.setdefault(measure, _Curve(f"C{index}", [], []))
                    curve.passes.append(number)
                    curve.values.append(value)
        for measure, curve in curves.items():
            title = f"{stage}: {_NAMES.get(measure, measure.replace('_', ' '))}"
            panels.setdefault(_SIZES if measure == "gaussians" else title, []).append(curve)
    return dict(sorted(panels.items(), key=lambda panel: panel[0] == _SIZES))


def draw_training(model: Model | StrPath | None = None) -> Plot:
    """What each stage measured on each pass, and how the number of Gaussians grew."""
    model = as_model(model)
    with storage.checking(model.name):
        panels = _panels(model.notes.get("passes", []))
    if not panels:
        raise WfstAsrError(f"{model.name} has no record of its training; imported models have none")
    columns = min(len(panels), 2 if len(panels) == 4 else 3)
    rows = -(-len(panels) // columns)
    figure = new_figure(3.7 * columns, 2.6 * rows, arranged=True)
    for place, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place, xlabel="pass")
        axes.set_title(printable(title), loc="left", size=11, parse_math=False)
        axes.locator_params("x", integer=True)
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
        for colour, passes, values in curves:
            axes.plot(passes, values, ".-", color=colour)
        first, *rest = curves[0].values
        if len(curves) == 1 and rest and 0 < (rise := max(rest) - min(rest)) < min(rest) - first:
            # A stage that starts from flat Gaussians would squeeze its other passes into a line.
            axes.set_ylim(min(rest) - 0.2 * rise, max(rest) + 0.1 * rise)
            axes.text(0.98, 0.04, f"starts at {first:.3g}", transform=axes.transAxes, ha="right")
    return Plot(figure)
