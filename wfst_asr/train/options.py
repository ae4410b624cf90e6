"""The settings of training, and which of them go together."""

from dataclasses import dataclass
from typing import Any

from wfst_asr.acoustic.streams import check_weights
from wfst_asr.data.corpus import Corpus
from wfst_asr.errors import OptionError
from wfst_asr.features.mfcc import MfccOptions
from wfst_asr.features.pipeline import FeaturePipeline
from wfst_asr.train import hybrid
from wfst_asr.train.training_set import corpus_sample_rate

RECIPES = ("mono", "tri", "lda", "sat", "mmi", "hybrid")
"""Each goes through those before it, but hybrid leaves out mmi."""
EMISSIONS, STREAMS = ("gmm", "tied", "discrete"), ("one", "types", "bands")
TYPES = ("cepstra", "deltas", "accelerations")
BANDS = 2
MAX_CONTEXT, MAX_BANDS, MAX_CODEBOOK = 7, 8, 4096
_TELEPHONE = {"sample_rate": 8000, "low_freq": 300.0, "high_freq": 3400.0, "num_mel_bins": 18}


@dataclass(frozen=True)
class TrainOptions:
    recipe: str = ""
    """By default sat, or tri for a model of the classic family."""
    sample_rate: int | None = None
    """By default the corpus's, up to 16 kHz."""
    telephone: bool = False
    """Use only 300 to 3400 Hz, at 8 kHz."""
    plp: bool = False
    pitch: bool = False
    context: int = 3
    """Phones in the last stage's context: 2 for diphones, 5 for quinphones."""
    vtln: bool = False
    """Adapt to a speaker by the length of the vocal tract alone, in place of fMLLR."""
    baum_welch: bool = False
    soft_tying: bool = False
    word_probabilities: bool | None = None
    """Learn pronunciation and silence probabilities. By default, from the lda recipe on."""
    epochs: int = hybrid.EPOCHS
    """How often the hybrid recipe's network hears the corpus."""
    emissions: str = "gmm"
    """A pdf's own Gaussians, a tied mixture of shared ones, or a discrete table of codewords."""
    codebook_size: int | None = None
    """For each stream of a tied or discrete model. By default it follows the amount of speech."""
    streams: str = ""
    """One, feature types or frequency bands. By default, what the other options call for."""
    bands: int | None = None
    stream_weights: tuple[float, ...] | None = None
    """By default all are 1."""

    def __post_init__(self) -> None:
        self._fill_in()
        for name, known in (("recipe", RECIPES), ("emissions", EMISSIONS), ("streams", STREAMS)):
            if (value := getattr(self, name)) not in known:
                raise OptionError(f'the {name} "{value}" is not one of {", ".join(known)}')
        self._check_classic()
        if not 1 <= self.context <= MAX_CONTEXT:
            raise OptionError(f"the context is 1 to {MAX_CONTEXT} phones, not {self.context}")
        if self.context != 3 and self.recipe == "mono":
            raise OptionError("the mono recipe has no context")
        if self.vtln and not self.reaches("sat"):
            raise OptionError("VTLN adapts to speakers, so it needs the sat or mmi recipe")
        if self.epochs < 1:
            raise OptionError(f"there must be at least 1 epoch, not {self.epochs}")
        if self.recipe == "hybrid":
            hybrid.require_torch()
        if self.telephone and self.sample_rate not in (None, 8000):
            raise OptionError(f"the telephone band is at 8000 Hz, not {self.sample_rate}")

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _fill_in(self) -> None:
        if not self.streams:
            has_codebooks = self.emissions != "gmm" and self.recipe != "lda"
            by_type = has_codebooks or self.stream_weights is not None
            self._set("streams", "bands" if self.bands is not None else STREAMS[by_type])
        if self.streams == "bands" and self.bands is None:
            self._set("bands", BANDS)
        if not self.recipe:
            self._set("recipe", "tri" if self.is_classic else "sat")

    def _check_classic(self) -> None:
        kind = "multi-stream" if self.emissions == "gmm" else self.emissions
        if self.is_classic and self.reaches("sat"):
            raise OptionError(
                f"the {self.recipe} recipe needs plain GMMs; train a {kind} model with mono or tri"
            )
        if self.is_classic and (self.vtln or self.soft_tying):
            method = "VTLN" if self.vtln else "soft tying"
            raise OptionError(f"{method} needs plain GMMs, not a {kind} model")
        if self.streams != "one" and self.recipe == "lda":
            raise OptionError("LDA mixes all the features, so streams need the mono or tri recipe")
        if self.codebook_size is not None:
            if self.emissions == "gmm":
                raise OptionError("only tied or discrete emissions have a codebook")
            if self.codebook_size not in range(2, MAX_CODEBOOK + 1):
                raise OptionError(
                    f"a codebook has 2 to {MAX_CODEBOOK} codewords, not {self.codebook_size}"
                )
        if self.bands is not None:
            if self.streams != "bands":
                raise OptionError(f'with bands, the streams cannot be "{self.streams}"')
            if self.bands not in range(2, MAX_BANDS + 1):
                raise OptionError(f"there are 2 to {MAX_BANDS} bands, not {self.bands}")
            if self.plp:
                raise OptionError("PLP fits the whole spectrum at once, so it has no bands")
        if self.stream_weights is not None:
            if self.streams == "one":
                raise OptionError("stream weights need more than one stream")
            bands = [f"band {n + 1}" for n in range(self.bands or 0)] + ["pitch"] * self.pitch
            names = bands if self.bands else TYPES
            self._set("stream_weights", check_weights(self.stream_weights, names))

    @property
    def is_classic(self) -> bool:
        return self.emissions != "gmm" or self.streams != "one"

    def reaches(self, recipe: str) -> bool:
        return RECIPES.index(self.recipe) >= RECIPES.index(recipe)

    def front_end(self, corpus: Corpus) -> FeaturePipeline:
        band: dict[str, Any] = _TELEPHONE if self.telephone else {"sample_rate": self.sample_rate}
        if band["sample_rate"] is None:
            band["sample_rate"] = corpus_sample_rate(corpus.utterances)
        mfcc = MfccOptions(**band, dither=1.0, plp=self.plp, pitch=self.pitch)
        return FeaturePipeline.with_deltas(mfcc)
