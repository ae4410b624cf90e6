"""Speaker-adaptive training: a transform for each training speaker, and a model without them."""

from dataclasses import replace

import numpy as np

from wfst_asr.acoustic.model import Model
from wfst_asr.acoustic.transforms import SpeakerEstimator, TransformStatistics
from wfst_asr.train.passes import gather, report_pass
from wfst_asr.train.shard import ShardView
from wfst_asr.train.trainer import Trainer
from wfst_asr.train.update import update_gmms

WARPS = np.linspace(0.84, 1.16, 17)
_WARP_UTTERANCES = 4  # of each shard
_UNADAPTED_PASSES = 4


def estimate_speakers(view: ShardView) -> None:
    estimator = SpeakerEstimator(view.model, view.model.gmms)
    speakers: dict[str, list] = {}
    for utterance, alignment in view.alignments():
        speakers.setdefault(utterance.speaker, []).append((utterance, alignment))
    for speaker, spoken in speakers.items():
        statistics = TransformStatistics.empty(view.model.gmms.dimension)
        for utterance, alignment in spoken:
            features = view.unadapted(utterance), view.features(utterance)
            estimator.add(statistics, *features, alignment.occupancy(view.model))
        if (transform := estimator.estimate(statistics)) is not None:
            view.learned.transforms[speaker] = transform


def update_speakers(trainer: Trainer, realign: bool = False) -> None:
    trainer.each(estimate_speakers, realign=realign)


def _unadapted_pass(trainer: Trainer, number: int) -> Model:
    model, statistics = trainer.model, trainer.total(gather, False)
    report_pass(trainer, "unadapted", f"{number}/{_UNADAPTED_PASSES}", statistics)
    gmms = update_gmms(model.gmms, statistics.gaussians)[0]
    return replace(model, emissions=gmms, adapted_gmms=model.adapted_gmms or model.gmms)


def add_unadapted_gaussians(trainer: Trainer) -> None:
    """Set the Gaussians aside as the adapted ones, and train a copy for the first pass."""
    for number in range(1, _UNADAPTED_PASSES + 1):
        trainer.step(_unadapted_pass, number)


def _gather_warps(view: ShardView) -> np.ndarray:
    """For each warp, the scatter of (plain features, warped features)."""
    pipeline = view.model.pipeline
    scatter = np.zeros((len(WARPS), 2 * pipeline.dimension, 2 * pipeline.dimension))
    for utterance in view.utterances[:: 1 + len(view.utterances) // _WARP_UTTERANCES]:
        samples = utterance.read(pipeline.sample_rate)
        plain = pipeline(samples)
        for total, warp in zip(scatter, WARPS.tolist(), strict=True):
            warped = replace(pipeline, mfcc=replace(pipeline.mfcc, warp=warp))(samples)
            both = np.hstack([plain, warped])
            both -= both.mean(axis=0)
            total += both.T @ both
    return scatter


def estimate_warps(trainer: Trainer) -> Model:
    """Linear VTLN: for each warp of the filter bank, the matrix on features that best mimics it."""
    size, scatter = trainer.model.pipeline.dimension, trainer.total(_gather_warps)
    plain = scatter[0, :size, :size] + 1e-3 * np.eye(size)
    warps = scatter[:, size:, :size] @ np.linalg.inv(plain)
    # Regression shrinks what it predicts, and shrunken features would look likelier than they are.
    warps *= np.sqrt(np.diag(plain) / np.einsum("wij,jk,wik->wi", warps, plain, warps))[..., None]
    return replace(trainer.model, warps=warps.astype(np.float32))
