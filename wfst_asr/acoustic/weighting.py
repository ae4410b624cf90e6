"""New weights for a trained model's streams."""

from collections.abc import Iterable
from dataclasses import replace

from wfst_asr.acoustic.model import Model, as_model
from wfst_asr.acoustic.streams import Streams, check_weights
from wfst_asr.errors import OptionError, StrPath


def weight_streams(model: Model | StrPath, weights: Iterable[float]) -> Model:
    """The model with these stream weights. It keeps its tree, so its graphs still fit."""
    model = as_model(model)
    streams = model.emissions
    if not isinstance(streams, Streams) or len(streams.names) == 1:
        raise OptionError(f"this needs a multi-stream model; {model.name} has {streams.summary}")
    return replace(model, emissions=replace(streams, weights=check_weights(weights, streams.names)))
