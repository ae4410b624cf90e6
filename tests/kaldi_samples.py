"""Small Kaldi systems of any shape, made by Kaldi's own programs."""

import math
import subprocess
from dataclasses import dataclass
from pathlib import Path

import kaldiio
import numpy as np

LEXICON = [
    ("<unk>", "SPN"),
    ("a", "A"),
    ("ab", "A B"),
    ("abc", "A B C"),
    ("ba", "B A"),
    ("bah", "B A"),
    ("c", "C"),
    ("cab", "C A B"),
    ("cab", "C B"),
]
WORDS = ["<eps>", *dict(LEXICON), "#0", "<s>", "</s>"]
TOPOLOGIES = {
    "three states": [[0, 1], [1, 2], [2, 3]],
    "one state": [[0, 1]],
    "skips, a way back and a state with no loop": [[0, 1, 2], [2], [0, 2, 3]],
}
ARPA = """\\data\\
ngram 1=10
ngram 2=3

\\1-grams:
-99 <s> -0.2
-1 </s>
-2 <unk>
-0.8 a -0.1
-1 ab
-1.1 abc
-0.9 ba -0.3
-1.2 bah
-1 c
-0.7 cab

\\2-grams:
-0.4 <s> a
-0.3 a c
-0.5 ba cab

\\end\\
"""


def sh(command, folder):
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-ec", command], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def table(text):
    return {name: fields for name, *fields in map(str.split, text.splitlines())}


def best_paths(folder, archive, words, scale):
    """Kaldi's (words, graph cost, acoustic cost) for each lattice."""
    sh(
        f"lattice-1best --acoustic-scale={scale} 'ark:{archive}' ark:- |"
        "nbest-to-linear ark:- ark:/dev/null ark,t:best.words ark,t:best.graph ark,t:best.acoustic",
        folder,
    )
    said, graph, acoustic = (
        table((folder / f"best.{part}").read_text()) for part in ("words", "graph", "acoustic")
    )
    return {
        name: (
            " ".join(words[int(n)] for n in said[name]),
            float(*graph[name]),
            float(*acoustic[name]),
        )
        for name in said
    }


def _marked(phones, marks):
    ends = ["_S"] if len(phones) == 1 else ["_B", *["_I"] * (len(phones) - 2), "_E"]
    return [phone + end * marks for phone, end in zip(phones, ends, strict=True)]


def _tree(rng, phones, states, width, center):
    pdfs = iter(range(10_000))

    def node(depth):
        if depth == 0 or width == 1:
            return f"CE {next(pdfs)}"
        place = rng.choice([place for place in range(width) if place != center])
        values = sorted(rng.choice(len(phones) + 1, len(phones) // 2, replace=False))
        return f"SE {place} [ {' '.join(map(str, values))} ] {{ {node(depth - 1)} {node(0)} }}"

    rows = (f"TE -1 {states} ( {' '.join(node(2) for _ in range(states))} )" for _ in phones)
    body = f"TE {center} {len(phones) + 1} ( NULL {' '.join(rows)} )"
    return f"ContextDependency {width} {center} ToPdf {body} EndContextDependency\n"


def _topology(rng, phones, shape):
    lines = []
    for state, targets in enumerate(shape):
        chances = rng.dirichlet([5] * len(targets))
        arcs = " ".join(f"<Transition> {t} {p:.6f}" for t, p in zip(targets, chances, strict=True))
        lines.append(f"<State> {state} <PdfClass> {state} {arcs} </State>")
    numbers = " ".join(str(number + 1) for number in range(len(phones)))
    return (
        f"<Topology> <TopologyEntry> <ForPhones> {numbers} </ForPhones> {' '.join(lines)} "
        f"<State> {len(shape)} </State> </TopologyEntry> </Topology>\n"
    )


def _lexicon_fst(marks):
    """L as Kaldi's prepare_lang.sh lays it out, with every word disambiguated."""
    half = math.log(2)
    lines = [f"0 1 <eps> <eps> {half}", f"0 2 <eps> <eps> {half}", "2 3 SIL <eps>"]
    lines += ["3 1 #1 <eps>", "1 1 #0 #0"]
    size = 4
    for number, (word, phones) in enumerate(LEXICON):
        *first, last = [*_marked(phones.split(), marks), f"#{number + 2}"]
        state, output = 1, word
        for label in first:
            lines.append(f"{state} {size} {label} {output}")
            state, output, size = size, "<eps>", size + 1
        lines += [f"{state} {target} {last} <eps> {half}" for target in (1, 2)]
    return "\n".join([*lines, "1\n"])


@dataclass
class System:
    root: Path
    features: dict

    @property
    def exp(self):
        return self.root / "exp" / "tri"


def kaldi_system(root, seed, topology="three states", width=3, center=1, marks=True, binary=True):
    """exp/tri, data/lang and conf as a recipe leaves them, with a graph and lattices of noise."""
    rng, shape = np.random.default_rng(seed), TOPOLOGIES[topology]
    ends = ["_B", "_E", "_I", "_S"] if marks else [""]
    phones = ["SIL", *(base + end for base in ("SPN", "A", "B", "C") for end in ends)]
    symbols = ["<eps>", *phones, *(f"#{n}" for n in range(len(LEXICON) + 2))]
    files = {
        "data/lang/phones.txt": "".join(f"{name} {n}\n" for n, name in enumerate(symbols)),
        "data/lang/words.txt": "".join(f"{name} {n}\n" for n, name in enumerate(WORDS)),
        "data/lang/oov.txt": "<unk>\n",
        "data/lang/phones/optional_silence.txt": "SIL\n",
        "disambig.int": "".join(f"{n}\n" for n in range(len(phones) + 1, len(symbols))),
        "conf/mfcc.conf": "--num-ceps=2 # a comment\n--dither=0\r\n--snip_edges='TRUE'",
        "exp/tri/tree": _tree(rng, phones, len(shape), width, center),
        "topo": _topology(rng, phones, shape),
        "L.txt": _lexicon_fst(marks),
        "lm.arpa": ARPA,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    features = {
        f"utt{n}": np.repeat(rng.normal(size=(20, 6)), 3, axis=0).astype("f4") for n in range(5)
    }
    kaldiio.save_ark(str(root / "feats.ark"), features)
    form = f"--binary={str(binary).lower()}"
    sh(
        f"""
        gmm-init-model-flat exp/tri/tree topo flat.mdl ark:feats.ark
        pdfs=$(tree-info exp/tri/tree | awk '/num-pdfs/ {{ print $2 }}')
        echo "[" $(seq 999 $((998 + pdfs))) "]" >occs
        gmm-mixup {form} --mix-up=$((3 * pdfs)) --perturb-factor=1.5 flat.mdl occs exp/tri/final.mdl
        copy-tree {form} exp/tri/tree copied && mv copied exp/tri/tree
        fstcompile --isymbols=data/lang/phones.txt --osymbols=data/lang/words.txt L.txt |
            fstarcsort --sort_type=olabel >data/lang/L_disambig.fst
        arpa2fst --disambig-symbol=#0 --read-symbol-table=data/lang/words.txt lm.arpa G.fst
        fsttablecompose data/lang/L_disambig.fst G.fst | fstdeterminizestar --use-log=true |
            fstminimizeencoded | fstcomposecontext --context-size={width} \
            --central-position={center} --read-disambig-syms=disambig.int windows |
            fstarcsort >CLG.fst
        make-h-transducer --disambig-syms-out=tids windows exp/tri/tree exp/tri/final.mdl H.fst
        fsttablecompose H.fst CLG.fst | fstdeterminizestar --use-log=true | fstrmsymbols tids |
            fstrmepslocal | fstminimizeencoded |
            add-self-loops --self-loop-scale=0.1 --reorder=true exp/tri/final.mdl >HCLG.fst
        gmm-latgen-faster --beam=100 --lattice-beam=3 --acoustic-scale=0.5 exp/tri/final.mdl \
            HCLG.fst ark:feats.ark ark:lat.ark
        """,
        root,
    )
    return System(root, features)
