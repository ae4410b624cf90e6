"""The multi-band front end: cepstra and deltas of each frequency band alone."""

from dataclasses import replace

import numpy as np

from wfst_asr.acoustic.streams import slices_of
from wfst_asr.features.mfcc import MfccOptions, cosine_transform
from wfst_asr.features.pipeline import FeaturePipeline, delta_projection


def split_bands(old: MfccOptions, count: int) -> tuple[FeaturePipeline, dict[str, int]]:
    """The front end, and each band's name and number of values. Pitch is a stream of its own.

    All the cepstra give the log mel energies back. Their variances are not normalised, since that
    would spread one band's noise over the others.
    """
    bins = old.num_mel_bins
    mfcc, energies = replace(old, num_ceps=bins, cepstral_lifter=0), cosine_transform(bins, bins)
    ends = np.log1p(np.array([mfcc.low_freq, mfcc.top_freq]) / 700)
    hertz = 700 * np.expm1(np.interp(np.arange(bins + 1) + 0.5, (0, bins + 1), ends))
    hertz[[0, -1]] = mfcc.low_freq, mfcc.top_freq
    statics = {}
    for band in slices_of(map(len, np.array_split(energies, count))):
        size = band.stop - band.start
        rows = cosine_transform(size, size).T @ energies[band]
        name = f"{hertz[band.start]:.0f}-{hertz[band.stop]:.0f} Hz"
        statics[name] = rows @ np.eye(bins, mfcc.width)
    if mfcc.pitch:
        statics["pitch"] = np.eye(mfcc.width)[bins:]
    rows = np.vstack([np.kron(np.eye(3), each) for each in statics.values()])
    projection = (rows @ delta_projection(mfcc.width)).astype(np.float32)
    pipeline = replace(
        FeaturePipeline.with_deltas(mfcc), projection=projection, normalize_variances=False
    )
    return pipeline, {name: 3 * len(each) for name, each in statics.items()}
