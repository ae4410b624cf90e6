"""What a Hugging Face model's small files say about it. Its weights are not touched here."""

import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from wfst_asr.acoustic.ctc_tokens import MAX_TOKENS, Tokens, read_json, read_token_names
from wfst_asr.errors import FileError, OptionError, StrPath
from wfst_asr.features.pretrained import NEURAL_EXTRA, PosteriorPipeline

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_FILE_SUFFIXES = (".model", ".mdl", ".json", ".txt", ".graph")
_NO_FILE = "there is no such model file"


def is_pretrained(name: StrPath) -> bool:
    """Whether this is a Hugging Face folder, or else reads as a hub's name and not as a path."""
    path = Path(name)
    if path.exists():
        return (path / "config.json").is_file()
    return (
        isinstance(name, str)
        and bool(_HUB_NAME.fullmatch(name))
        and not path.parent.exists()
        and path.suffix.lower() not in _FILE_SUFFIXES
    )


def _fetch(name: str, file: str) -> Path | None:
    """The model's file of this name, or None if it has none. The cache is asked first."""
    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).exists() else None
    try:
        import huggingface_hub as hub
    except ImportError:
        problem = f"{_NO_FILE}. If it is a Hugging Face model, that needs: {NEURAL_EXTRA}"
        raise FileError(name, problem) from None
    try:
        if cached := hub.try_to_load_from_cache(name, file):
            return Path(cached) if isinstance(cached, str) else None
        return Path(hub.hf_hub_download(name, file))
    except Exception as error:  # the hub's errors have no common root
        if file == "config.json":
            problem = f"{_NO_FILE}, and no Hugging Face model of that name can be fetched"
            raise FileError(name, problem) from error
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            return None
        raise FileError(name, f"its {file} cannot be fetched: {error}") from error


def _settings(name: str, *files: str) -> dict[str, Any]:
    """Those in the first of the files that the model has."""
    path = next(filter(None, (_fetch(name, file) for file in files)), None)
    if path and not isinstance(settings := read_json(path), dict):
        raise FileError(path, "should be a JSON object")
    return settings if path else {}


def _token(setting: Any) -> Any:
    return setting.get("content") if isinstance(setting, dict) else setting


def describe_pretrained(name: str) -> tuple[Tokens, PosteriorPipeline]:
    config = _settings(name, "config.json")
    vocabulary = "conv_stride" in config and _fetch(name, "vocab.json")
    if not vocabulary:
        raise FileError(
            name,
            "is not a CTC model that reads samples and has a vocab.json, as wav2vec2, HuBERT and "
            "WavLM do. For any other CTC network, give its tokens and posteriors (import ctc)",
        )
    tokenizer = _settings(name, "tokenizer_config.json")
    extractor = _settings(name, "preprocessor_config.json", "processor_config.json")
    names = read_token_names(vocabulary)
    try:
        # Tokens that were added after training have columns but no lines, or the reverse.
        size = min(config.get("vocab_size", len(names)), MAX_TOKENS + 1)
        names = [*names, *(f"<unused{n}>" for n in range(len(names), size))][:size]
        blank = _token(tokenizer.get("pad_token"))
        if blank not in names:
            with suppress(LookupError, TypeError):
                blank = names[config["pad_token_id"]]
        delimiter = _token(tokenizer.get("word_delimiter_token"))
        tokens = Tokens.of(names, blank, delimiter if delimiter in names else None)
        rate = extractor.get("feature_extractor", extractor).get("sampling_rate", 16000)
        stride = math.prod(config["conv_stride"])
        if config.get("add_adapter"):
            stride *= config["adapter_stride"] ** config["num_adapter_layers"]
        source = str(Path(name).resolve()) if Path(name).is_dir() else name
        return tokens, PosteriorPipeline.of(size, stride / rate, rate, source)
    except OptionError as error:
        raise FileError(name, str(error)) from None
    except (TypeError, KeyError, AttributeError, ArithmeticError) as error:
        raise FileError(name, f"its settings make no sense: {error!r}") from error
