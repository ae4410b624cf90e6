"""Kaldi's trained models on real speech, against Kaldi. docs/kaldi.md gives the tolerances."""

import itertools
import lzma

import kaldiio
import numpy as np
import pytest
import soundfile
from kaldi_samples import best_paths, sh, table

from wfst_asr import (
    Aligner,
    Lexicon,
    Model,
    Recognizer,
    import_kaldi_graph,
    import_kaldi_model,
    train_lm,
)
from wfst_asr.cli import main

KALDI_SETTINGS = {"beam": 13, "lattice_beam": 6, "max_active": 7000, "acoustic_scale": 0.083333}


@pytest.fixture(scope="module")
def work(shared_data, kaldi, tmp_path_factory):
    """Two short utterances of each speaker of dev, and Kaldi's features for them."""
    work, lines = tmp_path_factory.mktemp("parity"), []
    dev = shared_data / "librispeech/dev"
    texts = table("".join(path.read_text() for path in dev.rglob("*.trans.txt")))
    for speaker in dev.iterdir():
        for path in sorted(speaker.rglob("*.opus"), key=lambda path: path.stat().st_size)[:2]:
            soundfile.write(work / f"{path.stem}.wav", soundfile.read(path)[0].clip(-1, 1), 16000)
            lines.append((path.stem, speaker.name))
    lines.sort()
    (work / "wav.scp").write_text("".join(f"{name} {work / name}.wav\n" for name, _ in lines))
    (work / "utt2spk").write_text("".join(f"{name} {speaker}\n" for name, speaker in lines))
    (work / "text").write_text("".join(f"{name} {' '.join(texts[name])}\n" for name, _ in lines))
    (work / "spk2utt").write_text(
        "".join(
            f"{speaker} {' '.join(name for name, _ in group)}\n"
            for speaker, group in itertools.groupby(lines, lambda line: line[1])
        )
    )
    (work / "peer").symlink_to(shared_data.parent / "tools/kaldi_peer.sh")
    (work / "models").symlink_to(shared_data / "kaldi")
    for name in ("tri1", "tri2"):
        sh(f"bash peer feats models/{name} . {name}", work)
        import_kaldi_model(shared_data / "kaldi" / name).save(work / f"{name}.model")
    return work


@pytest.mark.parametrize("name", ["tri1", "tri2"])
def test_features_agree_with_kaldis(work, name):
    model, out = str(work / f"{name}.model"), str(work / "ours.scp")
    assert main(["features", "--model", model, str(work), "--out", out]) == 0
    ours, theirs = kaldiio.load_scp(out), dict(kaldiio.load_ark(str(work / name / "feats.ark")))
    assert list(ours) == list(theirs)
    for utterance, features in theirs.items():
        np.testing.assert_allclose(ours[utterance], features, atol=0.01)


@pytest.mark.parametrize(
    ("name", "mdl", "part"),
    [("tri1", "mdl", "gmms"), ("tri3", "alimdl", "gmms"), ("tri3", "mdl", "adapted_gmms")],
)
def test_log_likelihoods_agree_with_kaldis(work, name, mdl, part):
    source = "tri1" if name == "tri1" else "tri2"
    sh(
        f"subset-feats --n=1 ark:{source}/feats.ark ark:one.ark;"
        f"gmm-compute-likes models/{name}/final.{mdl} ark:one.ark ark:likes.ark",
        work,
    )
    ((_, features),), ((_, theirs),) = (
        kaldiio.load_ark(str(work / file)) for file in ("one.ark", "likes.ark")
    )
    gmms = getattr(import_kaldi_model((work / "models").resolve() / name), part)
    np.testing.assert_allclose(gmms.scorer(features), theirs, atol=0.002, rtol=1e-5)


def test_the_lexicon_is_recovered_from_kaldis_transducer(work, shared_data):
    recovered = Aligner(work / "tri2.model").model.lexicon
    source = Lexicon.read(shared_data / "lm/lexicon.txt")
    assert {entry[:3] for entry in recovered.entries} == {
        ("<unk>", ("SPN",), 0),
        *(entry[:3] for entry in source.entries),
    }


@pytest.fixture(scope="module")
def recognizer(work, shared_data):
    """Kaldi's HCLG for a bigram model, and its lattices in tri2/lat.ark."""
    with lzma.open(shared_data / "lm/text.txt.xz", "rt") as text:
        (work / "text.txt").write_text("".join(itertools.islice(text, 3000)))
    train_lm(work / "text.txt", order=2).write_arpa(work / "lm.arpa")
    sh("bash peer graph models/tri2 lm.arpa tri2; bash peer decode models/tri2 tri2 tri2", work)
    graph = import_kaldi_graph(work / "tri2", work / "tri2.model", work / "models/lang/words.txt")
    return Recognizer(graph, work / "tri2.model", lookahead=0, **KALDI_SETTINGS)


@pytest.mark.parametrize("source", [".", "tri2/feats.ark", "mfcc.scp"])
def test_on_kaldis_graph_the_words_and_costs_are_kaldis(work, recognizer, source):
    (work / "mfcc.scp").write_text((work / "tri2/mfcc.scp").read_text())
    theirs = best_paths(work, "tri2/lat.ark", recognizer.graph.words, 0.083333)
    ours = {result.id: result.best for result in recognizer.decode_all(work / source)}
    same = [
        name
        for name, (text, graph, acoustic) in theirs.items()
        if ours[name].text == text
        and abs(ours[name].graph_cost - graph + (ours[name].acoustic_cost - acoustic) / 12) < 0.02
    ]
    assert len(same) >= 0.95 * len(theirs) == 38  # both searches prune, and not quite alike


def test_looking_ahead_finds_paths_as_good_as_kaldis_on_the_whole(work, recognizer):
    theirs = best_paths(work, "tri2/lat.ark", recognizer.graph.words, 0.083333).values()
    results = Recognizer(recognizer.graph, recognizer.model, **KALDI_SETTINGS).decode_all(work)
    ours = sum(r.best.graph_cost + r.best.acoustic_cost * 0.083333 for r in results)
    assert ours < sum(graph + acoustic * 0.083333 for _, graph, acoustic in theirs) + 1


def test_word_times_of_an_alignment_are_kaldis(work):
    words = table((work / "models/lang/words.txt").read_text())
    texts = table((work / "text").read_text())
    (work / "text.int").write_text(
        "".join(
            f"{name} {' '.join(words.get(word.lower(), words['<unk>'])[0] for word in text)}\n"
            for name, text in texts.items()
        )
    )
    ctm = sh(
        """m=models/tri2; xzcat models/lang/L_disambig.fst.xz >L.fst
        compile-train-graphs --read-disambig-syms=models/lang/phones/disambig.int $m/tree \
            $m/final.mdl L.fst ark:text.int ark:- |
            gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=100 \
            $m/final.mdl ark:- ark:tri2/feats.ark ark:ali.ark
        linear-to-nbest ark:ali.ark ark:text.int '' '' ark:- |
            lattice-align-words models/lang/phones/word_boundary.int $m/final.mdl ark:- ark:- |
            nbest-to-ctm ark:- -""",
        work,
    )
    theirs = [(float(f[2]), float(f[2]) + float(f[3])) for f in map(str.split, ctm.splitlines())]
    lexicon = Model.load(work / "tri2.model").lexicon
    # As in Kaldi's graphs, a word that the lexicon lacks is noise, and is not guessed.
    unknown = {word for text in texts.values() for word in text if not lexicon.find(word)}
    lexicon = Lexicon([*lexicon.entries, *Lexicon.from_dict(dict.fromkeys(unknown, "SPN")).entries])
    results = Aligner(work / "tri2.model", lexicon).align_all(work)
    ours = [(word.start, word.end) for result in results for word in result.words]
    assert np.mean(np.abs(np.array(ours) - theirs) < 0.005) > 0.99
