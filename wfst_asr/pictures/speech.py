"""A spectrogram over its words, phones and confidences."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from wfst_asr.data.audio import load_samples, read_audio, read_header
from wfst_asr.errors import FileError, LimitError, OptionError, StrPath
from wfst_asr.lattice.hypothesis import Hypothesis, Span
from wfst_asr.pictures.picture import Plot, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

USUAL_SECONDS, MAX_SECONDS = 30, 120
_TOP_RATE = 16_000
_WINDOW, _SHIFT = 0.008, 0.002  # a wide band, which shows formants
_RANGE = 55  # decibels
_ROW_SECONDS, _WIDTH = 4.0, 12.0
_SPECTRUM, _WORDS, _PHONES = 1.6, 0.5, 0.3  # heights, in inches as the width is
_LETTER = 0.75  # its width, as a share of the font's size


def span_end(start: float, end: float | None) -> float:
    """Where a picture that is asked for from ``start`` to ``end`` may end."""
    end = start + USUAL_SECONDS if end is None else end
    if not 0 <= start < end:
        raise OptionError(f"a picture cannot run from {start:g} s to {end:g} s")
    if end - start > MAX_SECONDS:
        raise LimitError(f"a picture shows at most {MAX_SECONDS} s, not {end - start:g}")
    return end


def read_excerpt(path: StrPath, rate: int, start: float, end: float) -> np.ndarray:
    """The file may stop before ``end``."""
    with suppress(FileError):
        return read_audio(path, rate, start, end)
    return read_audio(path, rate, start)


def _decibels(samples: np.ndarray, rate: int) -> np.ndarray:
    """By frequency and time. Each frame is centred on its time."""
    size = round(_WINDOW * rate)
    emphasized = np.pad(samples[1:] - 0.97 * samples[:-1], (size // 2, size // 2 + 1))
    frames = sliding_window_view(emphasized, size)[:: round(_SHIFT * rate)]
    spectra = np.fft.rfft(frames * np.hanning(size).astype(np.float32), 2 * size)
    return 20 * np.log10(np.abs(spectra).T + 1e-3)


def _tier(axes: "Axes", name: str, spans: Iterable[Span], size: float, colours: Any) -> None:
    left, right = axes.get_xlim()
    axes.set(ylim=(0, 1), yticks=[])
    axes.set_ylabel(name, rotation=0, ha="right", va="center")
    for text, start, end, confidence in spans:
        start, end = max(start, left), min(end, right)
        if end <= start:
            continue
        colour = "#eef2f6" if confidence is None else colours.to_rgba(confidence)
        axes.axvspan(start, end, facecolor=colour, edgecolor="0.45", lw=0.6)
        room = 72 * (_WIDTH - 1) * (end - start) / (right - left)  # in points
        if room < 3:
            continue
        fitting = min(size, room / (_LETTER * max(len(text), 1)))
        turned = fitting < 5.5 and len(text) > 1
        style: dict[str, Any] = {"ha": "center", "va": "center", "clip_on": True}
        rated, middle = confidence is not None and not turned, (start + end) / 2
        font: dict[str, Any] = {"size": max(fitting, 5.5), "rotation": 90 * turned}
        axes.text(middle, 0.64 if rated else 0.48, **literal(text), **font, **style)
        if rated and room > 14:
            axes.text(middle, 0.2, f"{confidence:.2f}", size=6.5, color="0.25", **style)


def _load(
    audio: StrPath | ArrayLike, sample_rate: int | None, start: float, end: float
) -> tuple[np.ndarray, int]:
    if isinstance(audio, str | os.PathLike):
        rate = min(read_header(audio)[0], _TOP_RATE)
        return read_excerpt(audio, rate, start, end), rate
    rate = min(sample_rate or _TOP_RATE, _TOP_RATE)
    return load_samples(audio, sample_rate, rate)[round(start * rate) : round(end * rate)], rate


def draw_speech(
    audio: StrPath | ArrayLike,
    hypothesis: Hypothesis | None = None,
    sample_rate: int | None = None,
    *,
    start: float = 0.0,
    end: float | None = None,
) -> Plot:
    """An audio file, or numpy samples together with their rate, over what was heard in it.

    The picture runs from ``start`` to ``end``, or for 30 s, in rows of up to 4 s.
    """
    samples, rate = _load(audio, sample_rate, start, span_end(start, end))
    if not len(samples):
        raise OptionError(f"there are no samples from {start:g} s on")
    words, phones = (hypothesis.words, hypothesis.phones) if hypothesis else ((), ())
    tiers = [("words", words, _WORDS, 11)] * (hypothesis is not None)
    tiers += [("phones", phones, _PHONES, 8)] * bool(phones)
    is_rated = any(word.confidence is not None for word in words)
    heights, seconds = [_SPECTRUM, *(tier[2] for tier in tiers)], len(samples) / rate
    rows = math.ceil(seconds / _ROW_SECONDS)
    # Margins are fixed, because a layout engine would measure every label, and part the tiers.
    row_height, foot = sum(heights) + 0.45, 0.45 if is_rated else 0.25
    height = rows * row_height + foot
    figure = new_figure(_WIDTH, height)
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    shades = LinearSegmentedColormap.from_list("confidence", ["#f08a6c", "#fdf0b8", "#b7dcf0"])
    colours = ScalarMappable(Normalize(0, 1), shades)
    levels = _decibels(samples, rate)
    loudest = max(float(np.percentile(levels[:, ::4], 99.9)), 0)
    for row, block in enumerate(np.array_split(levels, rows, axis=1)):
        left, right = (start + seconds * at / rows for at in (row, row + 1))
        top = height - 0.15 - row * row_height
        edges: dict[str, Any] = {"top": top / height, "bottom": (top - sum(heights)) / height}
        grid = figure.add_gridspec(
            len(heights), height_ratios=heights, left=0.065, right=0.985, hspace=0, **edges
        )
        panels = [figure.add_subplot(place, xlim=(left, right)) for place in grid]  # type: ignore[attr-defined]
        extent, darkness = (left, right, 0, rate / 2000), Normalize(loudest - _RANGE, loudest)
        panels[0].imshow(block, "Greys", darkness, aspect="auto", origin="lower", extent=extent)
        panels[0].set_ylabel("kHz", rotation=0, ha="right", va="center")
        edges_of_words = [time for word in words for time in word[1:3] if left < time < right]
        panels[0].vlines(edges_of_words, 0, rate / 2000, color="#35607f", lw=0.5, ls=":")
        for axes, (name, spans, _, size) in zip(panels[1:], tiers, strict=True):
            _tier(axes, name, spans, size, colours)
        for axes in panels[:-1]:
            axes.set_xticks([])
        panels[-1].ticklabel_format(axis="x", useOffset=False)
    panels[-1].set_xlabel("seconds")
    if is_rated:
        key = figure.add_axes((0.85, 0.25 / height, 0.135, 0.1 / height))
        figure.colorbar(colours, key, orientation="horizontal", ticks=[0, 0.5, 1])
        key.tick_params(labelsize=8)
        key.set_ylabel("confidence", rotation=0, ha="right", va="center", size=9)
    return Plot(figure)
