import contextlib
import os
import random
import struct

import numpy as np
import pytest
import soundfile

from wfst_asr.data import audio
from wfst_asr.data.audio import prepare_samples, read_audio, read_blocks, read_header
from wfst_asr.errors import FileError, OptionError

PCM = np.random.default_rng(0).integers(-32768, 32768, 16000).astype(np.int16)


def tone(rate):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)


def wav(data, size=None, riff_size=None, rate=16000, extra=b""):
    body = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, 1, 1, rate, 2 * rate, 2, 16) + extra
    body += b"data" + struct.pack("<I", len(data) if size is None else size) + data
    return b"RIFF" + struct.pack("<I", len(body) if riff_size is None else riff_size) + body


@pytest.fixture
def path(tmp_path):
    return tmp_path / "é clip.wav"


@pytest.mark.parametrize(
    "header",
    [
        {},
        {"extra": b"LIST\4\0\0\0INFOjunk\3\0\0\0abc\0"},
        {"size": 0xFFFFFFFF, "riff_size": 0xFFFFFFFF},
        {"size": 0x7FFFF000, "riff_size": 0x7FFFF024},
        {"size": 0, "riff_size": 36},
        {"size": 0, "riff_size": 0},
    ],
)
def test_a_16_bit_wav_gives_exactly_its_integers(path, header, caplog):
    path.write_bytes(wav(PCM.tobytes(), **header))
    samples = read_audio(path, 16000)
    assert samples.dtype == np.float32
    assert np.array_equal(samples, PCM)
    assert not caplog.text


@pytest.mark.parametrize(
    ("container", "subtype", "tolerance"),
    [
        ("WAV", "PCM_U8", 257),
        ("WAVEX", "PCM_24", 0.01),
        ("WAV", "PCM_32", 0.01),
        ("WAV", "FLOAT", 0.01),
        ("WAV", "ULAW", 600),
        ("FLAC", "PCM_16", 1),
        ("NIST", "PCM_16", 1),
    ],
)
def test_every_sample_format_comes_to_the_same_scale(path, container, subtype, tolerance):
    soundfile.write(path, tone(16000), 16000, subtype, format=container)
    assert np.abs(read_audio(path, 16000) - 32768 * tone(16000)).max() <= tolerance


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 96000])
def test_a_resampled_tone_is_the_tone_at_the_new_rate(path, rate):
    soundfile.write(path, tone(rate), rate)
    assert np.abs(read_audio(path, 16000) - 32768 * tone(16000))[200:-200].max() < 5


@pytest.mark.parametrize(
    ("gains", "expected"), [((1, 1), 1), ((0, 1), 1), ((1, -1), 1), ((1, 0.5), 0.75), ((0, 0), 0)]
)
def test_channels_are_averaged_unless_silent_or_cancelling(path, gains, expected):
    soundfile.write(path, np.outer(tone(16000), gains), 16000, "FLOAT")
    assert np.allclose(read_audio(path, 16000), expected * 32768 * tone(16000), atol=0.01)


def test_a_segment_may_overshoot_only_a_little(path):
    path.write_bytes(wav(PCM.tobytes()))
    assert np.array_equal(read_audio(path, 16000, 0.25, 0.5), PCM[4000:8000])
    assert np.array_equal(read_audio(path, 16000, 0.5, 1.2), PCM[8000:])
    for start, end in ((0.5, 2), (1, None)):
        with pytest.raises(FileError, match=r"1\.00 s long"):
            read_audio(path, 16000, start, end)


def test_a_long_file_is_joined_from_its_blocks(path, monkeypatch):
    monkeypatch.setattr(audio, "_BLOCK_SAMPLES", 3000)
    path.write_bytes(wav(PCM.tobytes()))
    assert np.array_equal(read_audio(path, 16000), PCM)


def test_a_truncated_wav_is_read_with_a_warning(path, caplog):
    path.write_bytes(wav(PCM.tobytes())[:-2000])
    assert np.array_equal(read_audio(path, 16000), PCM[:-1000])
    assert "shorter than its header says" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "ffmpeg"),
        (b"\0\0\0\x20ftypM4A " + bytes(99), "ffmpeg"),
        (wav(b""), "no samples"),
        (wav(bytes(99), rate=1), "claims 1 Hz"),
        (wav(bytes(99), rate=2_000_000_000), "claims 2000000000 Hz"),
    ],
)
def test_unusable_audio_is_refused_with_the_cause(path, content, message):
    path.write_bytes(content)
    with pytest.raises(FileError, match=message):
        read_audio(path, 16000)


def test_missing_headerless_and_nan_files_are_file_errors(path):
    with pytest.raises(FileError, match="No such file"):
        read_audio(path, 16000)
    path.with_suffix(".raw").write_bytes(bytes(99))
    with pytest.raises(FileError, match="not audio"):
        read_audio(path.with_suffix(".raw"), 16000)
    soundfile.write(path, [0.0, np.nan], 16000, "FLOAT")
    with pytest.raises(FileError, match="NaN"):
        read_audio(path, 16000)


@pytest.mark.parametrize("container", ["WAV", "FLAC", "AIFF"])
def test_a_mutated_header_gives_samples_or_a_file_error(path, container):
    soundfile.write(path, PCM[:400], 16000, format=container)
    rng, clean = random.Random(0), path.read_bytes()
    for _ in range(150):
        mutated = bytearray(clean)
        mutated[rng.randrange(60)] = rng.choice([0, 255, rng.randrange(256)])
        path.write_bytes(mutated)
        with contextlib.suppress(FileError):
            assert np.isfinite(read_audio(path, 16000)).all()


@pytest.mark.parametrize(
    "samples",
    [
        PCM,
        PCM.tolist(),
        PCM / 32768,
        PCM.astype(np.int32) << 16,
        PCM[:, None],
        np.stack([PCM, PCM]),
        np.stack([PCM, PCM], axis=1),
    ],
)
def test_arrays_of_every_type_and_layout_give_the_same_samples(samples):
    prepared = prepare_samples(samples, 16000, 16000)
    assert prepared.dtype == np.float32
    assert np.array_equal(prepared, PCM)


def test_unsigned_bytes_are_centred():
    assert prepare_samples(np.uint8([0, 128, 255]), 8000, 8000).tolist() == [-32768, 0, 32512]


def test_the_callers_array_is_left_alone():
    samples = np.float32([0.5, -0.5])
    prepare_samples(samples, 8000, 8000)
    assert samples.tolist() == [0.5, -0.5]


@pytest.mark.parametrize(
    "samples",
    [[np.nan], [np.inf], 0.5, np.zeros((2, 2, 2)), np.zeros((99, 99)), [[1], []], ["a"], [9e3]],
)
def test_nonsense_samples_are_refused(samples):
    with pytest.raises(OptionError):
        prepare_samples(samples, 16000, 16000)


@pytest.mark.parametrize("rate", [0, -8000, 16, float("nan")])
def test_nonsense_rates_are_refused(rate):
    with pytest.raises(OptionError, match="sample rate"):
        prepare_samples(PCM, rate, 16000)


@pytest.mark.parametrize("other", [PCM / 32768 / 10, tone(16000) / 2])
def test_the_hiss_or_hum_of_an_unused_input_is_left_out(path, other):
    speech = tone(16000) * (np.arange(16000) > 8000)
    soundfile.write(path, np.column_stack([other, speech]), 16000, "FLOAT")
    assert np.allclose(read_audio(path, 16000), 32768 * speech, atol=0.01)


@pytest.mark.parametrize(
    ("peak", "subtype", "expected"),
    [(300, "PCM_16", 300), (32, "PCM_16", 256), (0.25, "PCM_24", 256), (2, "PCM_16", 2)],
)
def test_a_faint_recording_is_raised_by_one_gain(path, monkeypatch, peak, subtype, expected):
    monkeypatch.setattr(audio, "_STREAMED_SAMPLES", 100)
    shape = np.repeat([0, 0.5, 1, 0], 200) * np.tile([1, -1], 400)
    soundfile.write(path, np.int32(shape * peak * 65536), 16000, subtype)
    for samples in (read_audio(path, 16000), np.hstack(list(read_blocks(path, 16000)))):
        assert np.allclose(samples, expected * shape)


def test_a_look_at_its_header_does_not_spend_a_pipe():
    source, sink = os.pipe()
    os.write(sink, wav(PCM[:8000].tobytes(), 0xFFFFFFFF, 0xFFFFFFFF))
    os.close(sink)
    path = f"/dev/fd/{source}"
    assert read_header(path) == (16000, 0.5)
    assert np.array_equal(np.hstack(list(read_blocks(path, 16000))), PCM[:8000])
    with pytest.raises(FileError):
        read_audio(path, 16000)
    os.close(source)
