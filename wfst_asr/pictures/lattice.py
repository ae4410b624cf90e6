"""A lattice as a picture. Its SVG needs no matplotlib."""

from wfst_asr.lattice.base import BaseLattice
from wfst_asr.lattice.drawing import DOT_RADIUS, Layout, as_svg, lay_out
from wfst_asr.pictures.picture import Picture, Plot, literal, new_figure

_PIXELS_AN_INCH, _POINTS_A_PIXEL = 96, 0.75


def _plot(layout: Layout) -> Plot:
    left, top, width, height = layout.box
    figure = new_figure(width / _PIXELS_AN_INCH, height / _PIXELS_AN_INCH)
    from matplotlib.patches import Circle, PathPatch
    from matplotlib.path import Path

    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, left + width), ylim=(top + height, top))
    axes.set_axis_off()
    for points, colour, thickness, dashed, _ in layout.curves:
        path = Path(points, [Path.MOVETO] + [Path.CURVE4] * (len(points) - 1))
        line, style = thickness * _POINTS_A_PIXEL, "--" if dashed else "-"
        axes.add_artist(PathPatch(path, fill=False, color=colour, lw=line, ls=style))
    for dot in layout.dots:
        axes.add_artist(Circle(dot, DOT_RADIUS, color="black", lw=0))
    backing = {"color": "white", "pad": 0, "alpha": 0.8, "lw": 0}
    for x, y, text, colour, size in layout.labels:
        size_in_points = size * _POINTS_A_PIXEL
        axes.text(x, y, **literal(text), c=colour, size=size_in_points, ha="center", bbox=backing)
    return Plot(figure)


class _LatticePicture(Picture):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def render(self, form: str) -> bytes:
        return as_svg(self._layout).encode() if form == "svg" else _plot(self._layout).render(form)


def draw_lattice(lattice: BaseLattice, max_arcs: int = 80) -> Picture:
    """The likeliest arcs. The best path is red, and an arc is as thick as it is likely."""
    return _LatticePicture(lay_out(lattice, max_arcs))
