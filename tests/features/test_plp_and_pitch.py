import kaldiio
import numpy as np
import pytest
import soundfile
from kaldi_samples import sh

from wfst_asr import MfccOptions, compute_mfcc
from wfst_asr.features.pitch import track_pitch


def voice(pitches, rate=16000):
    """Harmonics of a pitch that is given for each sample, on the 16-bit scale."""
    phase = 2 * np.pi * np.cumsum(pitches) / rate
    noise = np.random.default_rng(0).normal(0, 100, len(phase))
    return np.float32(sum(3000 / n * np.sin(n * phase) for n in range(1, 12)) + noise)


def test_plp_is_kaldis(kaldi, tmp_path):
    samples = voice(np.linspace(100, 250, 8000)).round()
    soundfile.write(tmp_path / "u.wav", samples.astype("i2"), 16000)
    sh("echo u u.wav | compute-plp-feats --dither=0 --use-energy=false scp:- ark:plp.ark", tmp_path)
    ((_, theirs),) = kaldiio.load_ark(str(tmp_path / "plp.ark"))
    np.testing.assert_allclose(
        compute_mfcc(samples, MfccOptions(plp=True)).values, theirs, atol=2e-3
    )


@pytest.mark.parametrize(("start", "end"), [(70, 110), (220, 120), (200, 380)])
@pytest.mark.parametrize("rate", [8000, 16000])
def test_a_gliding_pitch_is_followed(start, end, rate):
    pitches, centers = np.geomspace(start, end, rate), np.arange(5, 95) * rate // 100
    found, correlation = track_pitch(voice(pitches, rate), rate, centers)
    np.testing.assert_allclose(found, pitches[centers], rtol=0.03)
    assert correlation.min() > 0.8


def test_pitch_features_tell_voice_from_noise_and_a_rise_from_a_fall():
    noise = np.random.default_rng(1).normal(0, 1000, 8000)
    parts = voice(np.geomspace(100, 200, 8000)), noise, voice(np.geomspace(200, 100, 8000))
    values = compute_mfcc(np.concatenate(parts), MfccOptions(pitch=True)).values
    rise, hiss, fall = (values[first : first + 40, 13:].mean(axis=0) for first in (4, 54, 104))
    assert max(rise[0], fall[0]) < hiss[0] - 0.2
    assert (rise[2], fall[2]) == pytest.approx((np.log(2) / 50, -np.log(2) / 50), abs=0.003)


@pytest.mark.parametrize("size", [0, 399, 400, 2000])
def test_digital_silence_of_any_length_gives_finite_features(size):
    values = compute_mfcc(np.zeros(size), MfccOptions(plp=True, pitch=True)).values
    assert values.shape == (max(0, 1 + (size - 400) // 160), 16) and np.isfinite(values).all()


def test_a_warp_moves_formants_back_to_where_an_unwarped_speaker_has_them():
    def vowel(stretch):
        frequencies = np.fft.rfftfreq(32000, 1 / 16000)
        peaks = sum(1 / (1 + ((frequencies / stretch - f) / 80) ** 2) for f in (500, 1500, 2500))
        return np.fft.irfft(peaks * np.fft.rfft(np.random.default_rng(2).normal(0, 3000, 32000)))

    def mean(samples, warp):
        return compute_mfcc(samples, MfccOptions(warp=warp)).values.mean(axis=0)[1:]

    warps = [0.9, 0.95, 1, 1.05, 1.1, 1.15, 1.2]
    distances = [np.linalg.norm(mean(vowel(1.1), warp) - mean(vowel(1), 1)) for warp in warps]
    assert warps[np.argmin(distances)] == 1.1
