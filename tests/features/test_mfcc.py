import kaldi_native_fbank as knf
import numpy as np
import pytest

from wfst_asr import MfccOptions, OptionError, compute_mfcc

OPTIONS = [
    {},
    {"sample_rate": 8000},
    {"sample_rate": 22050},
    {"sample_rate": 44100, "high_freq": 8000},
    {"num_mel_bins": 40, "num_ceps": 40, "low_freq": 40, "high_freq": -200},
    {"use_energy": True},
    {"use_energy": True, "energy_floor": 1e9},
    {"snip_edges": False},
    {"snip_edges": False, "sample_rate": 11025},
    {"frame_length": 0.032, "frame_shift": 0.016, "cepstral_lifter": 0},
    {"preemphasis": 0, "remove_dc_offset": False},
    *({"window": name} for name in ("hamming", "hanning", "blackman", "sine", "rectangular")),
]


def kaldi_mfcc(samples, ours):
    options = knf.MfccOptions()
    frames, mel = options.frame_opts, options.mel_opts
    frames.samp_freq, frames.dither, frames.window_type = ours.sample_rate, 0, ours.window
    frames.frame_length_ms = 1000 * ours.frame_length
    frames.frame_shift_ms = 1000 * ours.frame_shift
    frames.preemph_coeff, frames.remove_dc_offset = ours.preemphasis, ours.remove_dc_offset
    frames.snip_edges = ours.snip_edges
    mel.num_bins, mel.low_freq, mel.high_freq = ours.num_mel_bins, ours.low_freq, ours.high_freq
    for name in ("num_ceps", "use_energy", "energy_floor", "cepstral_lifter"):
        setattr(options, name, getattr(ours, name))
    computer = knf.OnlineMfcc(options)
    computer.accept_waveform(ours.sample_rate, samples.tolist())
    computer.input_finished()
    rows = [computer.get_frame(frame) for frame in range(computer.num_frames_ready)]
    return np.array(rows).reshape(-1, ours.num_ceps)


def sound(length):
    noise = np.random.default_rng(length).normal(100, 300, length)
    return (noise + 3000 * np.sin(np.arange(length) ** 1.3 / 50)).astype(np.float32)


@pytest.mark.parametrize("settings", OPTIONS, ids=str)
def test_cepstra_equal_kaldis(settings):
    options, samples = MfccOptions(**settings), sound(25_001)
    expected = kaldi_mfcc(samples, options)
    np.testing.assert_allclose(compute_mfcc(samples, options).values, expected, atol=5e-3)


@pytest.mark.parametrize("snip_edges", [True, False])
@pytest.mark.parametrize("length", [0, 1, 79, 80, 239, 240, 399, 400, 559, 560])
def test_short_audio_gives_kaldis_frames(length, snip_edges):
    options, samples = MfccOptions(snip_edges=snip_edges), sound(length)
    expected = kaldi_mfcc(samples, options)
    np.testing.assert_allclose(compute_mfcc(samples, options).values, expected, atol=5e-3)


def test_digital_silence_gets_kaldis_floor():
    options, samples = MfccOptions(), np.zeros(800)
    expected = kaldi_mfcc(samples, options)
    np.testing.assert_allclose(compute_mfcc(samples, options).values, expected, atol=5e-3)


@pytest.mark.parametrize("dither", [0, 1])
def test_digital_silence_is_marked_and_dither_is_the_same_in_every_run(dither):
    options, samples = MfccOptions(dither=dither), np.append(np.zeros(4000), sound(4000))
    first, second = compute_mfcc(samples, options), compute_mfcc(samples, options)
    assert first.audible.tolist() == [160 * frame + 400 > 4000 for frame in range(48)]
    assert first.values.tolist() == second.values.tolist()


@pytest.mark.parametrize(
    "settings",
    [
        {"window": "round"},
        {"num_ceps": 24},
        {"high_freq": 9000},
        {"frame_shift": 0},
        {"frame_length": np.nan},
        {"frame_shift": np.inf},
        {"sample_rate": -1},
        {"preemphasis": np.nan},
    ],
    ids=str,
)
def test_a_setting_out_of_range_is_refused(settings):
    with pytest.raises(OptionError):
        MfccOptions(**settings)
