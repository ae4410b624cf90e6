"""Soft tying: each pdf may also use the Gaussians of the two pdfs most like it."""

from dataclasses import replace

import numpy as np

from wfst_asr.acoustic.gmm import Gmms
from wfst_asr.acoustic.model import Model
from wfst_asr.arrays import offsets_of, ranges, row_numbers
from wfst_asr.train.passes import gather, report_pass
from wfst_asr.train.trainer import Trainer

_NEIGHBOURS, _BORROWED_WEIGHT, _LEAST_WEIGHT = 2, 0.15, 0.005
_PASSES = 2


def borrow_gaussians(gmms: Gmms) -> Gmms:
    """Pdfs are alike by the symmetric divergence of the single Gaussians that they amount to."""
    weights, starts = gmms.weights[:, None], gmms.offsets[:-1]
    means = np.add.reduceat(weights * gmms.means, starts)
    squares = np.add.reduceat(weights * (gmms.variances + gmms.means**2), starts)
    precisions = 1 / (squares - means**2)
    one_way = squares @ precisions.T - 2 * means @ (means * precisions).T
    one_way += (means**2 * precisions).sum(axis=1)
    divergences = one_way + one_way.T
    np.fill_diagonal(divergences, -np.inf)
    lenders = np.argsort(divergences, kind="stable")[:, : 1 + _NEIGHBOURS]
    sizes = np.diff(gmms.offsets)[lenders]
    rows = ranges(gmms.offsets[lenders].ravel(), sizes.ravel())
    shares = np.tile(
        [1 - _NEIGHBOURS * _BORROWED_WEIGHT, *[_BORROWED_WEIGHT] * _NEIGHBOURS], len(sizes)
    )
    weights = (gmms.weights[rows] * np.repeat(shares, sizes.ravel())).astype(np.float32)
    return Gmms(offsets_of(sizes.sum(axis=1)), weights, gmms.means[rows], gmms.variances[rows])


def _update_weights(trainer: Trainer, number: int) -> Model:
    """Only the weights are trained: a shared Gaussian stays the same in every pdf that has it."""
    gmms, statistics = trainer.model.gmms, trainer.total(gather)
    report_pass(trainer, "soft tying", f"{number}/{_PASSES}", statistics)
    pdfs = row_numbers(gmms.offsets)
    counts = statistics.gaussians[:, -1] + 20 * gmms.weights
    kept = counts >= _LEAST_WEIGHT * np.maximum.reduceat(counts, gmms.offsets[:-1])[pdfs]
    pdfs, counts = pdfs[kept], counts[kept]
    weights = (counts / np.bincount(pdfs, counts)[pdfs]).astype(np.float32)
    tied = Gmms(offsets_of(np.bincount(pdfs)), weights, gmms.means[kept], gmms.variances[kept])
    return replace(trainer.model, emissions=tied)


def soft_tying(trainer: Trainer) -> None:
    trainer.step(lambda _: replace(trainer.model, emissions=borrow_gaussians(trainer.model.gmms)))
    for number in range(1, _PASSES + 1):
        trainer.step(_update_weights, number)
