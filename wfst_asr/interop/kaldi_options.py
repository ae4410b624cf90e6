"""Kaldi's feature settings: mfcc.conf, cmvn_opts, splice_opts, delta_opts and final.mat."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.data.text import read_lines
from wfst_asr.errors import FileError, OptionError
from wfst_asr.features.mfcc import MfccOptions
from wfst_asr.features.pipeline import FeaturePipeline, delta_projection
from wfst_asr.interop.kaldi_stream import open_stream

_MFCC_DEFAULTS = {
    "sample-frequency": 16000.0,
    "frame-length": 25.0,
    "frame-shift": 10.0,
    "num-mel-bins": 23,
    "num-ceps": 13,
    "low-freq": 20.0,
    "high-freq": 0.0,
    "preemphasis-coefficient": 0.97,
    "cepstral-lifter": 22.0,
    "window-type": "povey",
    "remove-dc-offset": True,
    "use-energy": True,
    "energy-floor": 0.0,
    "snip-edges": True,
    "dither": 1.0,
    # These have no effect on the features of the audio that Kaldi accepts.
    "allow-downsample": False,
    "allow-upsample": False,
    "debug-mel": False,
    "max-feature-vectors": -1,
    "min-duration": 0.0,
    "verbose": 0,
    "vtln-low": 100.0,
    "vtln-high": -500.0,
}
# Only these values can be honoured.
_MFCC_FIXED = {
    "blackman-coeff": 0.42,
    "channel": -1,
    "htk-compat": False,
    "output-format": "kaldi",
    "raw-energy": True,
    "round-to-power-of-two": True,
    "subtract-mean": False,
    "vtln-warp": 1.0,
}
_BOOLEANS = {"": True, "true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_MAX_CONTEXT = 100
_MAX_WEIGHTS = 30_000_000  # in the matrix that takes deltas


def read_options(
    path: Path | None, defaults: Mapping[str, Any], fixed: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Read ``--name=value`` options. One that cannot be honoured is refused by name."""
    fixed = fixed or {}
    values = {**defaults, **fixed}
    for number, line in read_lines(path) if path else ():
        for option in line.partition("#")[0].split():
            name, _, text = option.removeprefix("--").partition("=")
            name, text = name.lower().replace("_", "-"), text.strip("'\"")
            if not option.startswith("--") or name not in values:
                raise FileError(path or "", f"the option {option} is not supported", number)
            kind = type(values[name])
            try:
                values[name] = _BOOLEANS[text.lower()] if kind is bool else kind(text)
            except (KeyError, ValueError):
                raise FileError(
                    path or "", f"{option} does not hold a valid value", number
                ) from None
            if name in fixed and values[name] != fixed[name]:
                problem = f"{option} is not supported, only {str(fixed[name]).lower()}"
                raise FileError(path or "", problem, number)
    return values


def read_mfcc_options(path: Path) -> MfccOptions:
    values = read_options(path, _MFCC_DEFAULTS, _MFCC_FIXED)
    values.update(
        {
            "sample-rate": int(np.nan_to_num(values["sample-frequency"])),
            "frame-length": values["frame-length"] / 1000,
            "frame-shift": values["frame-shift"] / 1000,
            "preemphasis": values["preemphasis-coefficient"],
            "window": values["window-type"],
        }
    )
    try:
        given = {name.replace("-", "_"): value for name, value in values.items()}
        return MfccOptions(**{name: given[name] for name in given.keys() & vars(MfccOptions)})
    except (OptionError, ValueError, OverflowError) as error:
        raise FileError(path, str(error)) from None


def _context(path: Path | None, **defaults: int) -> list[int]:
    values = read_options(path, {name.replace("_", "-"): size for name, size in defaults.items()})
    if not all(0 <= size <= _MAX_CONTEXT for size in values.values()):
        raise FileError(path or "", f"its options must be from 0 to {_MAX_CONTEXT}")
    return list(values.values())


def read_pipeline(
    mfcc_config: Path,
    cmvn_opts: Path | None,
    transform: Path | None,
    splice_opts: Path | None,
    delta_opts: Path | None,
) -> FeaturePipeline:
    """As in Kaldi's scripts: spliced and projected if there is a transform, else with deltas."""
    mfcc = read_mfcc_options(mfcc_config)
    cmvn = read_options(cmvn_opts, {"norm-means": True, "norm-vars": False}, {"reverse": False})
    if transform is None:
        order, window = _context(delta_opts, delta_order=2, delta_window=2)
        if not window or order * window > _MAX_CONTEXT:
            raise FileError(delta_opts or "", f"deltas must span 1 to {_MAX_CONTEXT} frames a side")
        if (order + 1) * (2 * order * window + 1) * mfcc.num_ceps**2 > _MAX_WEIGHTS:
            raise FileError(delta_opts or mfcc_config, "asks for too many cepstra and deltas")
        projection, left = delta_projection(mfcc.num_ceps, order, window), order * window
    else:
        left, right = _context(splice_opts, left_context=4, right_context=4)
        stream, spliced = open_stream(transform), (left + 1 + right) * mfcc.num_ceps
        with stream.reading("a Kaldi matrix"):
            projection = stream.matrix().astype(np.float32)
        if projection.shape[1] not in (spliced, spliced + 1) or not np.isfinite(projection).all():
            raise FileError(
                transform,
                f"takes {projection.shape[1]} values, but {left + 1 + right} frames of the "
                f"{mfcc.num_ceps} cepstra of {mfcc_config} make {spliced}. "
                "Features other than MFCC, such as added pitch, are not supported",
            )
        projection = np.pad(projection, ((0, 0), (0, spliced + 1 - projection.shape[1])))
    return FeaturePipeline(
        mfcc, projection, left, cmvn["norm-means"], cmvn["norm-vars"], skip_digital_silence=False
    )
