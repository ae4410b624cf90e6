import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import written
from ctc_samples import ARPA, TOKENS, posteriors

from wfst_asr import Model
from wfst_asr.features import batch, pretrained
from wfst_asr.interop.kaldi_features import write_kaldi_features

HEARD = {"one": posteriors("_bad|_dab_"), "two": posteriors("cab")}
TEXT = "one bad dab\ntwo cab\n"


@pytest.fixture
def ctc(run):
    written(Path("tokens.txt"), "\n".join(TOKENS))
    written(Path("ctc.arpa"), ARPA)
    Path("heard").mkdir()
    for name, scores in HEARD.items():
        np.save(f"heard/{name}.npy", scores)
    assert run("import ctc tokens.txt --frame-shift 0.04 --out ctc.model")[0] == 0
    assert run("graph --model ctc.model --lm ctc.arpa --out ctc.graph")[0] == 0
    return lambda inputs: run(f"decode --model ctc.model --graph ctc.graph {inputs}")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder with a random network, which has one output more than its vocabulary."""
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    config = transformers.Wav2Vec2Config(
        vocab_size=len(TOKENS) + 1,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        conv_dim=(8, 8),
        conv_kernel=(20, 12),
        conv_stride=(10, 8),
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=2,
        initializer_range=0.5,
    )
    network = transformers.Wav2Vec2ForCTC(config).eval()
    network.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(sampling_rate=8000).save_pretrained(folder)
    written(folder / "vocab.json", json.dumps({token: n for n, token in enumerate(TOKENS)}))
    return folder, network


def test_posteriors_come_from_numpy_files_and_kaldi_archives(ctc, run):
    write_kaldi_features("heard.scp", HEARD.items())
    for inputs in ("heard", "heard/one.npy heard/two.npy", "heard.scp", "heard.ark"):
        assert ctc(inputs)[:2] == (0, TEXT)
    assert ctc("heard --lattices lat --out out.ctm")[0] == 0
    assert [float(x) for x in Path("out.ctm").read_text().splitlines()[1].split()[2:4]] == [
        0.24,
        0.12,
    ]
    assert run("rescore lat --lm ctc.arpa")[:2] == (0, TEXT)


def test_spelled_words_are_exported_with_the_rest(ctc, run):
    np.save("heard/two.npy", posteriors("cad|dab"))
    assert ctc("heard --lattices lat")[0] == run("export lattices lat --out kaldi.lat")[0] == 0
    assert Path("kaldi.lat.words.txt").read_text().split()[-4:] == ["dab", "6", "cad", "7"]
    assert "log-posteriors from any source" in run("info ctc.model")[1]


def test_a_bad_matrix_is_named_and_the_others_are_decoded(ctc):
    np.save("heard/one.npy", np.asfortranarray(np.exp(HEARD["one"][None], dtype="f8")))
    np.save("heard/two.npy", np.where(HEARD["two"] < -5, -np.inf, HEARD["two"]))
    np.save("heard/turned.npy", HEARD["one"].T)
    np.save("heard/nan.npy", HEARD["one"] * np.nan)
    np.save("heard/ids.npy", np.arange(5))
    np.save("heard/pickled.npy", np.array([{}]))
    Path("heard/short.npy").write_bytes(Path("heard/two.npy").read_bytes()[:-9])
    Path("heard/empty.npy").touch()
    status, out, errors = ctc("heard")
    assert (status, out) == (1, TEXT)
    assert "turned has 10 values a frame; the model has 8 tokens" in errors
    assert all(f"{name}.npy" in errors for name in ("nan", "ids", "pickled", "short", "empty"))


def test_tokens_alone_cannot_take_audio(ctc):
    status, _, errors = ctc("speech")
    assert status and errors.count("has tokens but no network") == 1


@pytest.mark.parametrize("name", ["modle", "speech/modle", "exp/tri.model", "./a/b", "a/b/c"])
def test_a_mistyped_path_is_not_taken_to_the_hub(run, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    status, _, errors = run(f"graph --model {name} --lm lm.arpa --out g")
    assert (status, errors) == (1, f"error: {name}: there is no such model file\n")


def test_a_name_is_looked_up_on_the_hub(tiny, run, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")

    def cached(name, file):
        return name == "us/tiny" and (str(tiny[0] / file) if (tiny[0] / file).exists() else ...)

    def download(name, file):
        raise OSError("401")

    monkeypatch.setattr(hub, "try_to_load_from_cache", cached)
    monkeypatch.setattr(hub, "hf_hub_download", download)
    pipeline = Model.load("us/tiny").pipeline
    assert (pipeline.source, pipeline.sample_rate, pipeline.frame_shift) == ("us/tiny", 8000, 0.01)
    assert "exp/tri: there is no such model file" in run("graph --model exp/tri --lm l --out g")[2]


def test_a_network_hears_audio_as_transformers_does(tiny, ctc, run, monkeypatch):
    torch, (folder, network) = pytest.importorskip("torch"), tiny
    samples, _ = soundfile.read("speech/speaker0/u00.wav", dtype="float32")
    with torch.inference_mode():
        logits = network(torch.tensor((samples - samples.mean()) / samples.std())[None]).logits
    pipeline = Model.load(folder).pipeline
    found = pipeline(samples * 32768)
    assert np.abs(found - logits[0].log_softmax(-1).numpy()).mean() < 0.1
    assert pipeline(samples[:50]).shape == (0, 9)

    np.save("u00.npy", found)
    assert run(f"graph --model {folder} --lm ctc.arpa --out tiny.graph")[0] == 0
    decode = f"decode --model {folder} --graph tiny.graph"
    status, out, _ = run(f"{decode} speech/speaker0/u00.wav")
    assert status == 0 and len(out.split()) > 1 and out == run(f"{decode} u00.npy")[1]

    monkeypatch.setattr(batch, "_KEPT_BYTES", 0)
    assert run(f"{decode} speech")[1].startswith(out)

    for name, seconds in (("_LONGEST", 0.5), ("_WINDOW", 0.3), ("_CONTEXT", 0.1)):
        monkeypatch.setattr(pretrained, name, seconds)
    pipeline._loaded[0] = lambda heard: np.tile(heard[:-129:80, None], 9)
    assert pipeline(np.arange(9000) * 32768.0)[:, 0].tolist() == list(range(0, 9000 - 129, 80))


def test_building_a_graph_does_not_import_torch(tiny, ctc):
    arguments = ["graph", "--model", str(tiny[0]), "--lm", "ctc.arpa", "--out", "g"]
    code = f"import sys; sys.path[:] = {sys.path}; from wfst_asr.cli import main; "
    code += f"sys.exit(main({arguments}) or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
