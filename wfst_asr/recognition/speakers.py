"""What is found out about a batch before its last pass: what is silent, and how speakers sound."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import islice

import numpy as np

from wfst_asr.acoustic.transforms import MIN_FRAMES
from wfst_asr.features.batch import FeatureBatch
from wfst_asr.features.pauses import is_steady
from wfst_asr.parallel import thread_map
from wfst_asr.progress import progress
from wfst_asr.search.adaptation import ADAPTATION_FRAMES, Heard, Speaker


def silent_utterances(batch: FeatureBatch) -> set[str]:
    shift, numbered = batch.pipeline.frame_shift, enumerate(batch.utterances)
    return {each.id for index, each in numbered if is_steady(batch.cepstra(index), shift)}


def learn_speakers(
    batch: FeatureBatch,
    silent: Collection[str],
    listen: Callable[[str, np.ndarray], Heard],
    adapt: Callable[[Sequence[Heard]], Speaker | None],
    jobs: int | None,
) -> dict[str, Speaker | None]:
    """``listen`` to the first minutes of each speaker, and ``adapt`` to what was heard."""
    chosen: dict[str, list[int]] = {utterance.speaker: [] for utterance in batch.utterances}
    frames = Counter[str]()
    for index, (utterance, length) in enumerate(zip(batch.utterances, batch.lengths, strict=True)):
        if frames[utterance.speaker] < ADAPTATION_FRAMES and utterance.id not in silent:
            chosen[utterance.speaker].append(index)
            frames[utterance.speaker] += length
    speakers = [speaker for speaker in chosen if frames[speaker] >= MIN_FRAMES]
    indices = [index for speaker in speakers for index in chosen[speaker]]
    heard = thread_map(
        lambda index: listen(batch.utterances[index].id, batch[index]), indices, jobs
    )
    groups = (list(islice(heard, len(chosen[speaker]))) for speaker in speakers)
    learned = progress(thread_map(adapt, groups, jobs), "adapting", len(speakers))
    return dict(zip(speakers, learned, strict=True))
