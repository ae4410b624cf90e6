import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import kaldiio
import numpy as np
import pytest
import soundfile

from wfst_asr.data import commands
from wfst_asr.data.corpus import read_corpus, read_transcripts
from wfst_asr.errors import FileError

RAMP = np.arange(8000, dtype=np.int16)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def make(tmp_path):
    """Write audio under the given names, and a dict of other files."""

    def make(audio="", files=None):
        names = audio.split() if isinstance(audio, str) else audio
        for name, content in (dict.fromkeys(names) | (files or {})).items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                soundfile.write(path, RAMP, 8000, format="WAV")
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    return make


def listing(corpus):
    return [(u.id, u.speaker, u.text) for u in corpus.utterances]


def test_librispeech_layout_gives_speakers_transcripts_and_origins(make):
    make("c/7/1/7-1-1.flac c/7/1/7-1-0.flac", {"c/7/1/7-1.trans.txt": "7-1-1 B\n7-1-0 A A\n"})
    make(files={"c/SPEAKERS.TXT": "notes"})
    corpus = read_corpus("c", transcripts=True)
    assert listing(corpus) == [("7-1-0", "7", "A A"), ("7-1-1", "7", "B")]
    assert corpus.utterances[0].origin == "c/7/1/7-1.trans.txt:2"
    assert corpus.problems == []


def test_audio_is_paired_with_same_named_transcripts(make):
    make(
        ["c/a.WAV", "c/ann lee/my café.wav", "c/z.wav"], {"c/a.TXT": "One,\r\ntwo.", "c/z.txt": ""}
    )
    make(files={"c/ann lee/my cafe\u0301.lab": "three", "c/._a.wav": "", "c/README.txt": "notes"})
    corpus = read_corpus("c", transcripts=True)
    assert listing(corpus) == [
        ("a", "a", "One, two."),
        ("z", "z", ""),
        ("my_café", "ann_lee", "three"),
    ]
    assert corpus.problems == []
    assert listing(read_corpus("c/a.WAV", transcripts=True)) == [("a", "a", "One, two.")]


def test_bad_entries_are_listed_and_cost_no_others(make):
    make("c/good.wav c/bare.wav c/latin.wav c/s/x.wav", {"c/s/s.trans.txt": b"x \xe9"})
    make(files={"c/good.txt": "yes", "c/latin.txt": b"caf\xe9", "c/lost.txt": "no"})
    corpus = read_corpus(["c", "absent.wav"], transcripts=True)
    assert listing(corpus) == [("good", "good", "yes")]
    reasons = dict(corpus.problems)
    assert list(reasons) == ["bare", "latin", "lost", "x", "absent.wav"]
    assert "no transcript" in reasons["bare"]
    assert reasons["latin"].startswith("c/latin.txt:1: is not UTF-8")
    assert "no audio" in reasons["lost"]
    assert reasons["x"].startswith("c/s/s.trans.txt:1: is not UTF-8")
    assert read_corpus("c").problems == []


def test_finding_no_audio_is_an_error(make):
    make(files={"c/a.txt": "words"})
    for inputs in ("c", "absent", ["c", "absent"]):
        with pytest.raises(FileError):
            read_corpus(inputs)


def test_an_unreadable_format_is_listed_until_it_is_converted(make):
    make("c/a.wav", {"c/a.m4a": "?", "c/b.m4a": "?"})
    converted, unconverted = read_corpus("c").utterances
    assert converted.path.name == "a.wav"
    with pytest.raises(FileError, match="ffmpeg"):
        unconverted.sample_rate()


def test_repeated_names_are_told_apart_alike_for_decoding_and_scoring(make):
    make("c/ann/wav/1.wav c/bob/wav/1.wav c/bob/wav/2.wav")
    make(files={"c/bob/wav/1.txt": "b", "c/cy/2.txt": "c"})
    assert [u.id for u in read_corpus("c").utterances] == ["ann-1", "bob-1", "2"]
    assert read_transcripts("c") == {"bob-1": ("bob", "b"), "2-2": ("cy", "c")}


def test_speakers_of_different_inputs_stay_apart(make):
    make("one/ann/a.wav one/ann/b.wav two/ann/c.wav ann.wav")
    speakers = [u.speaker for u in read_corpus(["two", "one", "ann.wav"]).utterances]
    assert speakers == ["two-ann", "one-ann", "one-ann", "ann"]


def test_overlapping_inputs_and_looping_links_give_each_file_once(make, tmp_path):
    make("c/s/a.wav")
    (tmp_path / "c/s/loop").symlink_to(tmp_path / "c")
    assert listing(read_corpus(["c", "c/s/a.wav", tmp_path / "c"])) == [("a", "s", None)]


def test_a_linked_speaker_folder_is_searched(make, tmp_path):
    make("c/ann/a.wav elsewhere/b.wav")
    (tmp_path / "c/bob").symlink_to(tmp_path / "elsewhere")
    assert listing(read_corpus("c")) == [("a", "ann", None), ("b", "bob", None)]


def test_random_trees_lose_no_file_and_repeat_no_id(make):
    rng, names = random.Random(0), ["a", "b", "a-b", "a b", "a_b", "a-2"]
    for trial in range(20):
        stems = ("/".join(rng.choices(names, k=rng.randint(1, 3))) for _ in range(15))
        files = {f"{trial}/{stem}{rng.choice(['.wav', '.flac'])}": "" for stem in stems}
        make(files=files)
        utterances = read_corpus(str(trial)).utterances
        assert sorted(str(u.path) for u in utterances) == sorted(files)
        assert len({u.id for u in utterances}) == len(files)
        assert not any(" " in u.id + u.speaker for u in utterances)


def test_a_kaldi_directory_keeps_its_order_speakers_and_segments(make):
    tables = {
        "wav.scp": "r audio/long one.wav\n",
        "segments": "z r 0.5 -1\na\tr 0 0.25\n",
        "utt2spk": "a ann\nz zoe\n",
        "text": "a one\nz\n",
    }
    make(["recipe/audio/long one.wav"], {f"recipe/data/dev/{k}": v for k, v in tables.items()})
    for given in ("recipe/data/dev", "recipe/data/dev/wav.scp", "recipe"):
        corpus = read_corpus(given, transcripts=True)
        assert listing(corpus) == [("z", "zoe", ""), ("a", "ann", "one")]
        assert corpus.problems == []
    last, first = corpus.utterances
    assert first.sample_rate() == 8000
    assert np.array_equal(first.read(8000), RAMP[:2000])
    assert np.array_equal(last.read(8000), RAMP[4000:])


def test_bad_kaldi_lines_are_listed_with_their_place(make):
    tables = {
        "d/wav.scp": "r a.wav\nr a.wav\ngone gone.wav\ntwice a.wav\ntwice b.wav\n",
        "d/segments": "ok r 0 1\nb gone 0 1\nc twice 0 1\nd what 0 1\ne r 1 0\nf r 0\ng r 0 nan\n",
        "d/text": "ok yes\nh no\n",
    }
    make("a.wav b.wav", tables)
    corpus = read_corpus("d", transcripts=True)
    assert listing(corpus) == [("ok", "ok", "yes")]
    places = [reason.split(": ")[0] for _, reason in corpus.problems]
    segments = [f"d/segments:{line}" for line in (4, 5, 6, 7)]
    assert places == ["d/wav.scp:3", "d/wav.scp:5", *segments, "d/text:2"]


def test_lists_left_empty_by_a_failed_export_are_noticed(make, caplog):
    make("a.wav", {"d/wav.scp": "a a.wav", "d/utt2spk": ""})
    assert listing(read_corpus("d")) == [("a", "a", None)]
    assert "utt2spk: lacks 1 utterance" in caplog.text
    make(files={"d/segments": ""})
    with pytest.raises(FileError, match="segments: is empty"):
        read_corpus("d")


def test_a_command_runs_only_when_allowed(make, tmp_path):
    scp = "a touch ran; cat a.wav |\nb echo oops >&2; exit 3 |\n"
    make("a.wav", {"d/wav.scp": scp, "d/text": "a one"})
    with pytest.raises(FileError, match=r"wav\.scp:1: .*--allow-commands"):
        read_corpus("d")
    assert read_transcripts("d") == {"a": ("a", "one")}
    assert not (tmp_path / "ran").exists()
    good, bad = read_corpus("d", allow_commands=True).utterances
    assert np.array_equal(good.read(8000), RAMP)
    with pytest.raises(FileError, match="status 3: oops"):
        bad.read(8000)


def test_transcripts_are_read_from_every_layout_without_audio(make):
    make(files={"kaldi/text": "u Hi there", "kaldi/utt2spk": "u s", "pairs/s/u.lab": "Hi there"})
    make(files={"libri/s/1/s-1.trans.txt": "u Hi there"})
    for path in ("kaldi", "kaldi/text", "pairs", "libri"):
        assert read_transcripts(path) == {"u": ("s", "Hi there")}


def test_two_transcripts_for_one_id_are_an_error(make):
    make(files={"hyp.txt": "a one\nb\na two\n"})
    with pytest.raises(FileError, match=r'hyp\.txt:3: the ID "a" is already on line 1'):
        read_transcripts("hyp.txt")


def test_the_segments_of_a_command_share_one_run(make, tmp_path):
    segments = "".join(f"u{n} {'ab'[n % 2]} {n / 10} -1\n" for n in range(8))
    scp = "a echo a >>runs; cat a.wav |\nb echo b >>runs; cat a.wav |\n"
    make("a.wav", {"d/wav.scp": scp, "d/segments": segments})
    utterances = read_corpus("d", allow_commands=True).utterances
    with ThreadPoolExecutor(4) as pool:
        for n, samples in enumerate(pool.map(lambda each: each.read(8000), utterances)):
            assert np.array_equal(samples, RAMP[800 * n :])
    assert utterances[5].seconds() == 0.5
    assert sorted((tmp_path / "runs").read_text().split()) == ["a", "b"]
    assert len(pickle.dumps(utterances)) < RAMP.nbytes


def test_only_the_latest_outputs_are_kept(monkeypatch, tmp_path):
    monkeypatch.setattr(commands, "_KEPT_BYTES", 0)
    runner = commands.CommandRunner()
    for n in "12341512":
        assert runner.output(f"printf {n} | tee -a runs", "wav.scp") == n.encode()
    assert (tmp_path / "runs").read_text() == "123452"


def test_audio_is_read_at_its_offset_in_an_archive(make):
    make(files={"d/text": ""})
    kaldiio.save_ark("wav.ark", {"a": (8000, RAMP), "b": (8000, -RAMP[:4000])}, scp="d/wav.scp")
    a, b = read_corpus("d").utterances
    assert (a.seconds(), b.seconds()) == (1, 0.5)
    assert np.array_equal(a.read(8000), RAMP)
    assert np.array_equal(b.read(8000), -RAMP[:4000])
    make(files={"d/segments": "u b 0.25 -1\nv a 0.5 1.6\n"})
    u, v = read_corpus("d").utterances
    assert np.array_equal(u.read(8000), -RAMP[2000:4000])
    with pytest.raises(FileError, match=r"segments:2: wav\.ark:2: is 1\.00 s long"):
        v.read(8000)
