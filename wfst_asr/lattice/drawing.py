"""A lattice as an SVG picture. States run left to right in order of time."""

import re
from html import escape

import numpy as np

from wfst_asr.data.text import writing_bytes
from wfst_asr.errors import LimitError, OptionError, StrPath
from wfst_asr.lattice.base import BaseLattice
from wfst_asr.lattice.pruning import prune

MAX_ARCS = 2000
_LETTER, _BEND, _ROW, _MARGIN = 7.5, 22, 30, 30  # pixels
_BEST, _OTHER = "#b3261e", "#35607f"
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def _likeliest(lattice: BaseLattice, max_arcs: int) -> BaseLattice:
    """The best path is always kept, however long it is."""
    excess = np.sort(lattice.excess(lattice.costs()))
    if len(excess) <= max_arcs:
        return lattice
    return prune(lattice, max(excess[max_arcs] - 1e-4, 0))


def _columns(lattice: BaseLattice, labels: list[str]) -> list[float]:
    """Each state's x: time is stretched wherever a word needs more room."""
    x, targets, first_arcs = [0.0] * len(lattice.frames), lattice.arcs["target"], lattice.first_arcs
    edge, now = 0.0, 0
    for state in np.argsort(lattice.frames, stable=True).tolist():
        edge = x[state] = max(x[state], edge + 3 * (lattice.frames[state] > now))
        now = lattice.frames[state]
        for arc in range(first_arcs[state], first_arcs[state + 1]):
            room = 2 * _BEND + 10 + _LETTER * len(labels[arc])
            x[targets[arc]] = max(x[targets[arc]], edge + room)
    return x


def _rows(spans: list[tuple[float, float]], order: list[int]) -> list[int]:
    """For each arc in turn, the free row nearest to the middle."""
    taken: dict[int, list[tuple[float, float]]] = {}
    rows = [0] * len(spans)
    for arc in order:
        (left, right), row = spans[arc], 0
        while any(left < end and start < right for start, end in taken.get(row, ())):
            row = -row if row < 0 else -row - 1
        taken.setdefault(row, []).append(spans[arc])
        rows[arc] = row
    return rows


def draw(whole: BaseLattice, path: StrPath | None, max_arcs: int) -> str:
    if not 1 <= max_arcs <= MAX_ARCS:
        raise OptionError(f"a picture has 1 to {MAX_ARCS:,} arcs, not {max_arcs}")
    lattice = _likeliest(whole, max_arcs)
    if len(lattice.arcs) > MAX_ARCS:
        raise LimitError(f"the best paths alone have more than the {MAX_ARCS:,} arcs of a picture")
    costs, arcs, words = lattice.costs(), lattice.arcs.tolist(), lattice.symbols.words
    posteriors = np.exp(-lattice.excess(costs, summed=True)).tolist()
    best = lattice.best_arcs(costs).tolist()
    labels = [_NOT_IN_XML.sub("\ufffd", words[arc[2]]) if arc[2] else "" for arc in arcs]
    x = _columns(lattice, labels)
    order = list(dict.fromkeys(best + np.argsort(lattice.excess(costs), stable=True).tolist()))
    rows = _rows([(x[arc[0]], x[arc[1]]) for arc in arcs], order)
    y: dict[int, int] = {}
    for number in order:  # a state lies on the row of its likeliest arc
        for state in arcs[number][:2]:
            y.setdefault(state, _ROW * rows[number])

    lines, texts = [], []
    for number in reversed(order):
        source, target, word, acoustic, lm, *_ = arcs[number]
        left, right, level = x[source], x[target], _ROW * rows[number]
        colour, half = _BEST if number in best else _OTHER, _BEND / 2
        start, end = (lattice.seconds(lattice.frames[state]) for state in (source, target))
        title = (
            f"<title>{escape(labels[number]) or 'silence'}, {start:.2f} to {end:.2f} s, posterior "
            f"{posteriors[number]:.3f}, acoustic cost {acoustic:.1f}, LM cost {lm:.2f}</title>"
        )
        dashes = "" if word else ' stroke-dasharray="4 3"'
        lines.append(
            f'<path d="M{left:g} {y[source]}C{left + half:g} {y[source]} {left + half:g} {level} '
            f"{left + _BEND:g} {level}H{right - _BEND:g}C{right - half:g} {level} {right - half:g} "
            f'{y[target]} {right:g} {y[target]}" fill="none" stroke="{colour}" '
            f'stroke-width="{0.6 + 2.6 * posteriors[number]:.2f}"{dashes}>{title}</path>'
        )
        if word:
            texts.append(
                f'<text x="{(left + right) / 2:g}" y="{level - 6}" fill="{colour}" stroke="white" '
                f'stroke-width="3" paint-order="stroke">{escape(labels[number])}</text>'
            )
    dots = [f'<circle cx="{x[state]:g}" cy="{level}" r="3"/>' for state, level in y.items()]

    top, axis = _ROW * min(rows) - _MARGIN, _ROW * max(rows) + _MARGIN
    marks = [0, *(arcs[number][1] for number in best)] if lattice.frames[-1] else []
    ticks = [
        f'<text x="{x[state]:g}" y="{axis}" font-size="10" fill="#666">'
        f"{lattice.seconds(lattice.frames[state]):.2f}</text>"
        for state in marks
    ]
    note = f'<text x="0" y="{axis + 16}" font-size="10" fill="#666" text-anchor="start">'
    note += f"{len(arcs):,} of {len(whole.arcs):,} arcs</text>"
    width, height = max(x) + 2 * _MARGIN + 40, axis + 24 - top
    box = f'x="{-_MARGIN}" y="{top}" width="{width:g}" height="{height}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" '
        f'viewBox="{-_MARGIN} {top} {width:g} {height}" font-family="sans-serif" font-size="13" '
        f'text-anchor="middle"><rect {box} fill="white"/>'
    )
    picture = "\n".join([opening, *lines, *dots, *texts, *ticks, note, "</svg>\n"])
    if path is not None:
        with writing_bytes(path) as file:
            file.write(picture.encode())
    return picture
