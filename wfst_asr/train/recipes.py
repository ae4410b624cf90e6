"""Training, from a corpus to a model."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wfst_asr.acoustic.model import Model
from wfst_asr.acoustic.phones import PhoneSet, base_of
from wfst_asr.data.corpus import Corpus, Problem, read_corpus
from wfst_asr.data.lexicon import Lexicon
from wfst_asr.errors import OptionError, StrPath
from wfst_asr.graph.lexicon import Pronouncer
from wfst_asr.parallel import count_jobs
from wfst_asr.train import stages
from wfst_asr.train.trainer import Trainer
from wfst_asr.train.training_set import TrainingSet

log = logging.getLogger(__name__)

RECIPES = {
    "mono": (stages.flat_start, stages.monophones),
    "tri": (stages.flat_start, stages.triphones),
}


def _unseen_phones(trainer: Trainer) -> list[str]:
    phones = trainer.model.phones
    seen = np.zeros(len(phones.names), bool)
    seen[[phones.silence, phones.unknown]] = True
    for alignment in filter(None, trainer.alignments.values()):
        seen[base_of(trainer.model.transitions.table["phone"][alignment.transitions])] = True
    return [phones.names[base] for base in np.flatnonzero(~seen).tolist()]


def train_model(
    corpus: Corpus | StrPath | Sequence[StrPath],
    lexicon: Lexicon | StrPath,
    recipe: str = "tri",
    *,
    sample_rate: int | None = None,
    jobs: int | None = None,
) -> Model:
    """Train from a flat start. What could not be used is logged, and kept in ``Model.notes``."""
    if recipe not in RECIPES:
        raise OptionError(f'the recipe "{recipe}" is not one of {", ".join(RECIPES)}')
    jobs = count_jobs(jobs)
    lexicon = lexicon if isinstance(lexicon, Lexicon) else Lexicon.read(lexicon)
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus, transcripts=True)
    phones = PhoneSet.around(lexicon.phones)
    data = TrainingSet(corpus, Pronouncer(lexicon, phones), sample_rate, jobs)
    seconds = sum(len(example.features) for example in data.examples) * data.pipeline.frame_shift
    log.info(
        "training on %d utterances, %.1f minutes at %d Hz",
        *(len(data.examples), seconds / 60, data.pipeline.sample_rate),
    )

    trainer = Trainer(data, stages.flat_model(data, phones, lexicon), jobs)
    for stage in RECIPES[recipe]:
        stage(trainer)

    for example in data.examples:
        if not trainer.alignments.get(example.id):
            reason = f"{example.origin}: the audio cannot be aligned with this transcript"
            data.skip(Problem(example.id, reason))
    if unseen := _unseen_phones(trainer):
        log.warning("these phones were never spoken, and get a broad model: %s", " ".join(unseen))
    notes = {
        "recipe": recipe,
        "utterances": len(data.examples),
        "seconds": round(seconds, 2),
        "passes": trainer.history,
        "skipped": dict(data.problems),
        "unknown_words": data.unknown_words,
        "unseen_phones": unseen,
    }
    return replace(trainer.model, notes=notes)
