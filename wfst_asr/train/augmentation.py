"""Random copies of speech, as other speakers, rooms, microphones and lines might have given it."""

from functools import cache

import numpy as np
import soxr

_MAX_SPEED_CHANGE = 0.14
_CHANCES = {"room": 0.25, "telephone": 0.2, "colour": 0.3, "noise": 0.35, "hum": 0.08}
_CHANCES |= {"clicks": 0.08, "pause": 0.15, "no speech": 0.015}
_NOISE_SECONDS = 20


def _uneven_gains(rng: np.random.Generator, size: int, decibels: float) -> np.ndarray:
    """A smooth random curve over the bins of a spectrum."""
    knots = 10 ** (rng.normal(0, decibels, 8) / 20)
    return np.interp(np.linspace(0, 1, size), np.linspace(0, 1, 8) ** 2, knots).astype(np.float32)


def _unit_power(samples: np.ndarray) -> np.ndarray:
    return (samples / (samples.std() + 1e-9)).astype(np.float32)


@cache
def _noises(rate: int) -> list[np.ndarray]:
    """From white to brown. Every other one swells and fades."""
    rng, size, noises = np.random.default_rng(0), _NOISE_SECONDS * rate, []
    frequencies = np.maximum(np.fft.rfftfreq(size, 1 / rate), 50)
    for number in range(24):
        gains = frequencies ** -(number % 3 / 2) * _uneven_gains(rng, len(frequencies), number / 4)
        noise = np.fft.irfft(gains * np.fft.rfft(rng.normal(size=size)))
        if number % 2:
            noise *= np.interp(np.linspace(0, 60, size), range(61), rng.lognormal(0, 0.6, 61))
        noises.append(_unit_power(noise))
    return noises


def _noise(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    noise = _noises(rate)[rng.integers(len(_noises(rate)))]
    return np.resize(np.roll(noise, rng.integers(len(noise))), size)


def _hum(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """Mains hum with its harmonics, or a steady tone."""
    pitch = rng.choice([50, 60, 100, 120, int(rng.integers(150, 3000))])
    spectrum, orders = np.zeros(rate // 2 + 1, complex), np.arange(1, rng.integers(2, 30))
    orders = orders[orders * pitch < len(spectrum)]
    strengths = orders ** -rng.uniform(0.5, 2) * rng.random(len(orders))
    spectrum[orders * pitch] = strengths * np.exp(2j * np.pi * rng.random(len(orders)))
    return np.resize(_unit_power(np.fft.irfft(spectrum)), size)


def _clicks(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    clicks, length = np.zeros(size, np.float32), rate // 10
    burst = _noise(rng, length, rate) * np.exp(
        -np.arange(length) / rate / 10 ** rng.uniform(-4, -2)
    )
    for start in rng.integers(size, size=1 + int(rng.uniform(0.2, 3) * size / rate)):
        clicks[start : start + length] += rng.uniform(1, 8) * burst[: size - start]
    return clicks


def _room(rng: np.random.Generator, rate: int) -> np.ndarray:
    """An impulse response: the direct sound, and a tail that dies away."""
    seconds = rng.uniform(0.15, 0.7)
    times = np.arange(int(seconds * rate)) / rate
    tail = rng.normal(size=len(times)) * 1000 ** (-times / seconds) * (times > 0.003)
    tail *= 10 ** (-rng.uniform(-2, 14) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return tail.astype(np.float32)


def _telephone_gains(rng: np.random.Generator, size: int, rate: int) -> np.ndarray:
    """Either a line's band, or all that a recording at 8 kHz holds."""
    low, high = (
        (rng.uniform(200, 350), 3400) if rng.random() < 0.5 else (1, rng.uniform(3600, 3800))
    )
    edges = low / 2, low, high, min(high + 400, 4000)
    return np.interp(np.linspace(0, rate / 2, size), edges, (0, 1, 1, 0)).astype(np.float32)


def _filtered(samples: np.ndarray, rate: int, rng: np.random.Generator, *kinds: str) -> np.ndarray:
    step = 1 << max((len(samples) + rate).bit_length() - 3, 0)  # 4 to 8 of these suit the FFT
    size = -(-(len(samples) + rate) // step) * step
    spectrum = np.fft.rfft(samples, size, norm="ortho")
    if "room" in kinds:
        spectrum *= np.fft.rfft(_room(rng, rate), size, norm="ortho") * size**0.5
    if "colour" in kinds:
        spectrum *= _uneven_gains(rng, len(spectrum), 5)
    if "telephone" in kinds:
        spectrum *= _telephone_gains(rng, len(spectrum), rate)
    return np.fft.irfft(spectrum, size, norm="ortho")[: len(samples)]


def augment(
    samples: np.ndarray, rate: int, rng: np.random.Generator
) -> tuple[np.ndarray, float, int]:
    """(new samples, speed, offset). New sample ``n`` is the old one at ``speed * (n - offset)``.

    Whatever lies outside the old samples is not speech.
    """
    chosen = {kind for kind, chance in _CHANCES.items() if rng.random() < chance}
    speed = 1 + round(rng.uniform(-1, 1) * _MAX_SPEED_CHANGE, 2)
    samples = soxr.resample(samples.astype(np.float32), rate * speed, rate, "MQ")
    level, offset = max(float(samples.std()), 1), 0
    if "no speech" in chosen:
        samples, offset = np.zeros_like(samples[: 5 * rate]), 10 * rate
        chosen |= {kind for kind in ("noise", "hum", "clicks") if rng.random() < 0.5}
    elif "pause" in chosen:
        offset, after = rng.integers(min(2 * rate, len(samples)), size=2).tolist()
        samples = np.pad(samples, (offset, after))
    if "room" in chosen:
        samples = _filtered(samples, rate, rng, "room")
    for kind, make in (("noise", _noise), ("hum", _hum), ("clicks", _clicks)):
        if kind in chosen:
            samples += level * 10 ** (-rng.uniform(5, 28) / 20) * make(rng, len(samples), rate)
    if line := chosen & {"colour", "telephone"}:
        samples = _filtered(samples, rate, rng, *line)
    return samples * np.float32(10 ** (rng.triangular(-30, 0, 12) / 20)), speed, offset
