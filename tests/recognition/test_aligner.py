import json

import numpy as np
import pytest
from builders import TONE_WORDS, tone_speech

from wfst_asr import Aligner, WfstAsrError
from wfst_asr.cli import main


def test_words_keep_their_order_and_their_phones_fill_them(tones):
    words = list(TONE_WORDS)[:3]
    samples, times = tone_speech(np.random.default_rng(5), words)
    aligner = Aligner(tones / "model")
    transcript = ", ".join(words).title() + "!"
    aligned = aligner.align(samples, transcript, aligner.model.pipeline.sample_rate)
    assert aligned.text.lower() == " ".join(words)
    np.testing.assert_allclose([word[1:3] for word in aligned.words], times, atol=0.1)
    for word, span in zip(words, aligned.words, strict=True):
        inside = [p for p in aligned.phones if span.start <= p.start and p.end <= span.end]
        assert " ".join(phone.text for phone in inside) == TONE_WORDS[word]
        assert (inside[0].start, inside[-1].end) == (span.start, span.end)


def test_audio_too_short_for_its_transcript_is_an_error(tones):
    with pytest.raises(WfstAsrError, match="cannot be aligned"):
        Aligner(tones / "model").align(np.zeros(1600), " ".join(TONE_WORDS) * 3, 16000)


def test_the_command_writes_every_transcript_with_phones(tones, tmp_path):
    out = tmp_path / "times.json"
    assert (
        main(["align", "--model", str(tones / "model"), str(tones / "train"), "--out", str(out)])
        == 0
    )
    entries = {entry["id"]: entry for entry in json.loads(out.read_text())}
    transcripts = [p for p in (tones / "train").rglob("*") if p.suffix in (".txt", ".lab")]
    assert len(transcripts) == len(entries) == 24
    for path in transcripts:
        assert entries[path.stem]["text"] == path.read_text().strip()
        assert entries[path.stem]["phones"]
