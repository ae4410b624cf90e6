import shutil
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from lattice_samples import make_lattice

from wfst_asr import Hypothesis, LimitError, Model, OptionError, Span, WfstAsrError
from wfst_asr.fst.files import LabelledFst
from wfst_asr.fst.flat import Arcs, Fst
from wfst_asr.pictures.lattice import draw_lattice
from wfst_asr.pictures.speech import draw_speech
from wfst_asr.pictures.training import draw_training
from wfst_asr.pictures.transducer import draw_fst

pytest.importorskip("matplotlib")
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")

AWKWARD = ["<b>", "R&D", "&lt;", '"so"', "-->", "$\\frac$", "\\N", "end\\", "日本"]


def texts(picture):
    nodes = ElementTree.fromstring(picture.render("svg")).findall(".//{*}text")
    return {node.text.strip() for node in nodes}


def fan(words):
    labels, symbols = 1 + np.arange(len(words)), dict(enumerate(words, 1))
    fst = Fst.from_arcs([Arcs(0, labels, labels, 0, 1)], [np.inf, 0])
    return draw_fst(LabelledFst(fst, symbols, symbols))


def test_a_tone_is_drawn_at_its_time_and_frequency():
    times = np.arange(3 * 8000) / 8000
    samples = np.sin(2 * np.pi * 1000 * times) * (times > 2)
    (image,) = draw_speech(samples, None, 8000, start=1).figure.axes[0].images
    levels = image.get_array()
    assert tuple(image.get_extent()) == (1, 3, 0, 4)
    assert levels[:, -100].argmax() / (len(levels) - 1) == 1 / 4
    assert (levels.max(axis=0) > 60).mean() == pytest.approx(0.5, abs=0.01)


def test_words_stay_text_under_a_spectrogram():
    words = tuple(Span(word, at / 3, (at + 1) / 3, 0.25) for at, word in enumerate(AWKWARD))
    heard = Hypothesis(words, phones=(Span("$a$", 0, 3),))
    assert {*AWKWARD, "$a$", "0.25"} <= texts(draw_speech(np.zeros(24000), heard, 8000))


@pytest.mark.parametrize(
    ("start", "end", "error"),
    [
        (2, 1, OptionError),
        (9, None, OptionError),
        (np.nan, None, OptionError),
        (0, 999, LimitError),
    ],
)
def test_an_impossible_span_is_refused(start, end, error):
    with pytest.raises(error):
        draw_speech(np.zeros(8000), None, 8000, start=start, end=end)


@needs_dot
def test_words_stay_text_in_a_diagram():
    assert set(AWKWARD) <= texts(fan(AWKWARD))


def test_a_diagram_gives_labels_and_costs_without_dot(monkeypatch):
    monkeypatch.setenv("PATH", "")
    fst = Fst.from_arcs([Arcs(0, [1, 7], [0, 1], [0.5, 0], 1)], [np.inf, 1.25])
    picture = draw_fst(LabelledFst(fst, {1: "a"}, {1: "x"}))
    source = picture.render("dot").decode()
    assert all(label in source for label in (" a : ε / 0.5 ", " 7 : x ", '"1 / 1.25"'))
    with pytest.raises(WfstAsrError, match="install graphviz"):
        picture.render("png")


def test_what_is_too_large_for_a_picture_may_fit_a_dot_file(tmp_path):
    picture = fan([f"w{number}" for number in range(1001)])
    with pytest.raises(LimitError, match="1,001 arcs"):
        picture.save(tmp_path / "a.svg")
    picture.save(tmp_path / "a.dot")
    assert [path.name for path in tmp_path.iterdir()] == ["a.dot"]


def test_a_lattice_needs_matplotlib_only_beyond_svg(monkeypatch, caplog):
    rows = [(0, 1, word, word, 0, 0) for word in range(len(AWKWARD) + 1)]
    picture = draw_lattice(make_lattice(rows, [0, 50], ["<eps>", *AWKWARD]))
    assert picture.render("png").startswith(b"\x89PNG") and "font lacks" in caplog.text
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert set(AWKWARD) <= texts(picture)
    with pytest.raises(WfstAsrError, match='"plot" extra'):
        picture.render("pdf")


def test_each_stage_and_measure_has_its_curve(tones):
    passes = [
        {"stage": "mono", "gaussians": 5, "log_likelihood": -9.0},
        {"stage": "mono", "gaussians": 8, "log_likelihood": -7.0},
        {"stage": "network", "cross_entropy": 2.0, "frame_accuracy": 0.5},
    ]
    model = Model.load(tones / "model")
    figure = draw_training(replace(model, notes={"passes": passes})).figure
    assert {
        axes.get_title("left"): axes.lines[0].get_xydata().tolist() for axes in figure.axes
    } == {
        "mono: log-likelihood a frame": [[1, -9], [2, -7]],
        "network: cross entropy": [[3, 2]],
        "network: frame accuracy": [[3, 0.5]],
        "Gaussians": [[1, 5], [2, 8]],
    }
    with pytest.raises(WfstAsrError, match="no record"):
        draw_training(replace(model, notes={}))
