"""Runs the tutorial's own code blocks, in order."""

import io
import re
import shutil
from contextlib import redirect_stdout
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.special import logsumexp
from scipy.stats import norm

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"
TEXT = PAGE.read_text(encoding="utf-8")
BLOCKS = re.findall(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", TEXT, re.DOTALL)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The tutorial's variables, what each block printed, and the folder that it ran in."""
    pytest.importorskip("matplotlib").use("agg")
    if not shutil.which("dot"):
        pytest.skip("needs Graphviz's dot")
    names = {"printed": [], "folder": tmp_path_factory.mktemp("tutorial")}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(names["folder"])
        for number, (code, _) in enumerate(BLOCKS, 1):
            with redirect_stdout(io.StringIO()) as output:
                exec(compile(code, f"block {number} of {PAGE.name}", "exec"), names)
            names["printed"].append(output.getvalue())
    names["plt"].close("all")
    return SimpleNamespace(**names)


def test_each_block_prints_what_the_page_shows(page):
    assert page.printed == [shown for _, shown in BLOCKS]


def test_the_blocks_draw_the_page_s_pictures(page):
    shown = {Path(link).name for link in re.findall(r"!\[.*\]\((.*)\)", TEXT)}
    assert shown == {path.name for path in page.folder.glob("*.[ps][nv]g")}
    assert shown == {path.name for path in PAGE.with_suffix("").iterdir()}


def test_linear_prediction_finds_the_vowel_s_formants_and_its_period_is_the_pitch(page):
    lags = np.fft.irfft(abs(np.fft.rfft(page.vowel)) ** 2)
    poles = np.roots([1, *-solve_toeplitz(lags[:8], lags[1:9])])
    sharpest = sorted(poles[poles.imag > 0], key=abs)[-3:]
    hertz = np.sort(np.angle(sharpest)) * 8000 / (2 * np.pi)
    np.testing.assert_allclose(hertz, [720, 1100, 2450], atol=50)  # half the harmonics' spacing
    assert 20 + lags[20:150].argmax() == 8000 / 100


def test_frames_are_scored_by_the_normal_density(page):
    expected = norm.logpdf(page.ice[:, None], page.means, np.sqrt(page.variances)).sum(axis=2)
    np.testing.assert_allclose(page.log_likelihoods(page.ice), expected, rtol=1e-4)


def test_forward_and_viterbi_are_the_sum_and_the_best_of_all_paths(page, monkeypatch):
    # On the page one path has nearly all the weight, which could not tell a sum from a maximum.
    scores = np.random.default_rng(0).normal(size=(9, 4))
    monkeypatch.setitem(page.trellis.__globals__, "log_likelihoods", lambda frames: frames)
    columns = np.array([page.PHONES.index(name) for name in "ais"])
    paths = [np.searchsorted(cuts, range(9), "right") for cuts in combinations(range(1, 9), 2)]
    totals = [scores[range(9), columns[path]].sum() + np.log(0.9**6 * 0.1**3) for path in paths]
    assert page.forward("ice", scores) == pytest.approx(logsumexp(totals))
    assert page.viterbi("ice", scores) == pytest.approx(max(totals))
    assert page.align("ice", scores).tolist() == paths[np.argmax(totals)].tolist()


def test_the_alignment_changes_state_where_the_synthesiser_changed_phone(page):
    starts = 1 + np.flatnonzero(np.diff(page.path))
    np.testing.assert_allclose(0.01 * starts + 0.0075, [0.2, 0.3], atol=0.015)


def test_hclg_has_three_arcs_for_each_phone_and_shares_the_s(page):
    drawing = (page.folder / "HCLG.svg").read_text(encoding="utf-8")
    assert drawing.count('class="edge"') == 3 * len("ui" + "iu" + "s" + "i" + "a")
    assert drawing.count("s_B/") == 3


def test_the_recogniser_hears_every_sentence_of_its_grammar_between_the_silences(page):
    for sentence in map(" ".join, product(*page.slots)):
        sound = page.speak(sentence)
        result = page.recognizer.decode(sound, 8000)
        assert result.text == sentence
        edges = result.words[0].start, result.words[-1].end
        np.testing.assert_allclose(edges, [0.2, len(sound) / 8000 - 0.2], atol=0.04)
