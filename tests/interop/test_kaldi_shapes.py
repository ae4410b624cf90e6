"""Models of every topology and context, against what Kaldi does with them."""

import shutil

import pytest
from kaldi_samples import TOPOLOGIES, WORDS, best_paths, kaldi_system, sh

from wfst_asr import (
    FileError,
    MismatchError,
    Model,
    Recognizer,
    build_graph,
    export_graph,
    import_kaldi_graph,
    import_kaldi_model,
    read_kaldi_lattices,
    write_kaldi_lattices,
)

THREE, ONE, ODD = TOPOLOGIES
SHAPES = {
    "triphones": {},
    "text files": {"binary": False},
    "no position marks": {"marks": False},
    "one-state monophones, no marks": {"topology": ONE, "width": 1, "center": 0, "marks": False},
    "left diphones, odd topology": {"topology": ODD, "width": 2, "center": 1},
    "quinphones, no marks": {"width": 5, "center": 2, "marks": False},
}
WIDE = {"beam": 100, "lattice_beam": 3, "acoustic_scale": 0.5, "max_active": 10**6}


@pytest.fixture(scope="module", params=SHAPES)
def system(request, kaldi, tmp_path_factory):
    system = kaldi_system(tmp_path_factory.mktemp("kaldi"), 1, **SHAPES[request.param])
    import_kaldi_model(system.exp).save(system.root / "model")
    system.model = Model.load(system.root / "model")
    system.words = system.root / "data/lang/words.txt"
    system.expected = best_paths(system.root, "lat.ark", WORDS, 0.5)
    assert any(text for text, *_ in system.expected.values())
    return system


def decoded(system, graph):
    recognizer = Recognizer(graph, system.model, **WIDE)
    return {name: recognizer.decode_features(f).lattice for name, f in system.features.items()}


def assert_same_paths(found, expected):
    assert found.keys() == expected.keys()
    for name, (text, graph_cost, acoustic_cost) in expected.items():
        assert found[name] == (
            text,
            pytest.approx(graph_cost, abs=0.03),
            pytest.approx(acoustic_cost, abs=0.03),
        )


def summarised(lattices):
    best = {name: lattice.best_path() for name, lattice in lattices.items()}
    return {name: (b.text, b.graph_cost, b.acoustic_cost) for name, b in best.items()}


def test_our_graph_for_an_imported_model_gives_kaldis_paths_and_costs(system):
    graph = build_graph(system.root / "lm.arpa", system.model)
    assert_same_paths(summarised(decoded(system, graph)), system.expected)


@pytest.mark.parametrize("kind", ["vector", "const"])
def test_kaldis_graph_gives_kaldis_paths_and_costs(system, kind):
    sh(f"fstconvert --fst_type={kind} HCLG.fst {kind}.fst", system.root)
    graph = import_kaldi_graph(system.root / f"{kind}.fst", system.model, system.words)
    assert_same_paths(summarised(decoded(system, graph)), system.expected)


def test_an_imported_graph_separates_lm_costs_as_our_own_does(system):
    own = decoded(system, build_graph(system.root / "lm.arpa", system.model))
    graph = import_kaldi_graph(system.root / "HCLG.fst", system.model, system.words)
    for name, lattice in decoded(system, graph).items():
        theirs, ours = lattice.best_path(), own[name].best_path()
        assert theirs.lm_cost == pytest.approx(ours.lm_cost, abs=0.03)
        assert theirs.words == ours.words


def test_kaldi_decodes_with_our_exported_graph(system):
    graph = build_graph(system.root / "lm.arpa", system.model)
    export_graph(graph, system.root / "ours.fst", system.words)
    sh(
        "gmm-latgen-faster --beam=100 --lattice-beam=1 --acoustic-scale=0.5 exp/tri/final.mdl "
        "ours.fst ark:feats.ark ark:again.ark",
        system.root,
    )
    assert_same_paths(best_paths(system.root, "again.ark", WORDS, 0.5), system.expected)


def test_kaldi_rescores_our_exported_alignments_to_the_same_costs(system):
    lattices = decoded(system, build_graph(system.root / "lm.arpa", system.model))
    write_kaldi_lattices(system.root / "ours.gz", lattices, system.words)
    sh(
        "gunzip -c ours.gz | lattice-scale --acoustic-scale=0 ark:- ark:- |"
        "gmm-rescore-lattice exp/tri/final.mdl ark:- ark:feats.ark ark:rescored.ark",
        system.root,
    )
    assert_same_paths(best_paths(system.root, "rescored.ark", WORDS, 0.5), system.expected)


@pytest.mark.parametrize("compact", ["true", "false"])
@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_kaldis_lattices_are_read_in_every_form(system, compact, form):
    sh(f"lattice-copy --write-compact={compact} ark:lat.ark {form}:copy.ark", system.root)
    lattices = dict(read_kaldi_lattices(system.root / "copy.ark", system.model, system.words, 0.5))
    assert_same_paths(summarised(lattices), system.expected)
    assert all(lattice.complete for lattice in lattices.values())
    write_kaldi_lattices(system.root / "back.ark", lattices, system.words)
    listing = (
        "lattice-to-nbest --n=20 --acoustic-scale=0.5 ark:{} ark:- |"
        "nbest-to-linear ark:- ark:/dev/null ark,t:- | cut -d' ' -f2- | sort"
    )
    assert sh(listing.format("back.ark"), system.root) == sh(listing.format("lat.ark"), system.root)


@pytest.fixture(scope="module")
def plain(kaldi, tmp_path_factory):
    return kaldi_system(tmp_path_factory.mktemp("plain"), 2, binary=False).root


@pytest.fixture
def root(plain, tmp_path):
    return shutil.copytree(plain, tmp_path / "root")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "conf/mfcc.conf",
            "--num-ceps=2\n--htk-compat=true\n",
            r"conf:2: --htk-compat=true is not",
        ),
        ("conf/mfcc.conf", "--lpc-order=12\n", r"conf:1: the option --lpc-order=12 is not"),
        ("conf/mfcc.conf", "--num-ceps=two\n", r"conf:1: --num-ceps=two does not hold"),
        ("conf/mfcc.conf", "--num-ceps=3\n", "6 dimensions and its features 9"),
        ("exp/tri/cmvn_opts", "--skip-dims=0\n", "the option --skip-dims=0 is not supported"),
        ("exp/tri/final.mat", "[ 1 2 3\n 4 5 6 ]\n", "takes 3 values, but 9 frames"),
        ("exp/tri/final.fmpe", "", "needs fMPE"),
        ("exp/tri/phones.txt", "<eps> 0\nSIL 1\n", "lacks phone 2"),
        ("exp/tri/tree", "ContextDependency 1 0 ToPdf CE 0 EndContextDependency", "its tree 1"),
        ("exp/tri/final.mdl", "<Nnet3>\n", "expected <TransitionModel>, not '<Nnet3>'"),
        ("data/lang/phones/word_boundary.txt", "SIL begin\n", '"SIL" is "begin"'),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(root, name, text, message):
    (root / name).write_text(text)
    with pytest.raises((FileError, MismatchError), match=message):
        import_kaldi_model(root / "exp/tri")


def test_files_kept_elsewhere_are_asked_for_by_their_flag(root):
    (root / "conf").rename(root / "settings")
    with pytest.raises(FileError, match="--mfcc-config"):
        import_kaldi_model(root / "exp/tri")
    model = import_kaldi_model(root / "exp/tri", mfcc_config=root / "settings/mfcc.conf")
    assert model.pipeline.mfcc.num_ceps == 2
    assert {(e.word, " ".join(e.phones)) for e in model.lexicon.entries} >= {("cab", "C B")}


@pytest.mark.parametrize("binary", ["true", "false"])
def test_a_model_or_lattice_cut_anywhere_is_an_error(root, binary):
    model, words = import_kaldi_model(root / "exp/tri"), root / "data/lang/words.txt"
    sh(f"gmm-copy --binary={binary} exp/tri/final.mdl whole.mdl", root)
    for name, read in {
        "whole.mdl": lambda path: import_kaldi_model(root / "exp/tri", mdl=path),
        "lat.ark": lambda path: list(read_kaldi_lattices(path, model, words)),
    }.items():
        data = (root / name).read_bytes()
        for size in range(7, len(data) - 20, len(data) // 23):
            (root / "cut").write_bytes(data[:size])
            with pytest.raises(FileError, match="cut"):
                read(root / "cut")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--self-loop-scale=1.0 --reorder=true", "--self-loop-scale 1;"),
        ("--self-loop-scale=0.1 --reorder=false", "--reorder=false"),
    ],
)
def test_a_graph_with_other_self_loops_is_refused_by_name(root, options, message):
    sh(
        "fsttablecompose H.fst CLG.fst | fstrmsymbols tids |"
        f"add-self-loops {options} exp/tri/final.mdl >other.fst",
        root,
    )
    model = import_kaldi_model(root / "exp/tri")
    with pytest.raises((FileError, MismatchError), match=message):
        import_kaldi_graph(root / "other.fst", model, root / "data/lang/words.txt")


def test_a_graph_of_another_model_is_refused(root, tmp_path):
    other = import_kaldi_model(kaldi_system(tmp_path / "other", 3, width=1, center=0).exp)
    with pytest.raises(MismatchError, match="another model"):
        import_kaldi_graph(root / "HCLG.fst", other, root / "data/lang/words.txt")
