"""An encoder's configuration and weights, from the Hugging Face hub or a folder. No code from either is run."""

from collections.abc import Iterator
from contextlib import contextmanager
from logging import ERROR
from typing import Any

import torch

from earmark.config.architecture import ENCODER_RATE, EncoderSettings
from earmark.core.environment import environment_variables
from earmark.core.errors import EarmarkError, require_extra, some_of
from earmark.models.importers.encoders import Pretrained
from earmark.nn.encoders.hugging_face import WHISPER_POSITIONS, checked_config
from earmark.nn.network import build_encoder


def read_hugging_face(name: str) -> Pretrained:
    require_extra("encoders", "transformers", f"the encoder {name}")
    try:
        # Of a model without safetensors, transformers would have a web service make them, and download those too.
        with _quietly(), environment_variables(DISABLE_SAFETENSORS_CONVERSION="1"):
            return _read(name)
    except EarmarkError:
        raise
    except Exception as error:  # transformers raises whatever a damaged file or a wrong value leads to
        cause = " ".join(str(error).splitlines()[:2])  # the second line has the remedy
        raise EarmarkError(f"could not load the encoder {name}: {cause}") from error


def _read(name: str) -> Pretrained:
    import transformers

    library: Any = transformers
    published = library.PretrainedConfig.get_config_dict(name)[0]
    if not published:
        raise EarmarkError(f"{name} has no config.json, so it is not a Hugging Face model")
    config = checked_config(name, published)
    extractor = library.FeatureExtractionMixin.get_feature_extractor_dict(name)[0]
    if (rate := extractor.get("sampling_rate", ENCODER_RATE)) != ENCODER_RATE:
        raise EarmarkError(f"{name} reads audio at {rate} Hz, and an encoder must read {ENCODER_RATE} Hz")
    is_whisper = config["model_type"] == "whisper"
    settings = EncoderSettings(name=name, config=config, normalize=extractor.get("do_normalize", not is_whisper))

    whole = library.AutoConfig.for_model(**{key: published.get(key, value) for key, value in config.items()})
    model, report = library.AutoModel.from_pretrained(
        name, config=whole, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
    )
    prefix = "encoder." if is_whisper else ""
    loaded = {key: tensor for key, tensor in model.state_dict().items() if key not in report["missing_keys"]}
    with torch.device("meta"):
        places = {key: prefix + key.removeprefix("model.") for key in build_encoder(settings).state_dict()}
    if missing := [theirs for theirs in places.values() if theirs not in loaded]:
        raise EarmarkError(f"{name} has no weights for {some_of(missing, 2)}")
    state = {ours: loaded[theirs] for ours, theirs in places.items()}
    if is_whisper:
        state["model.embed_positions.weight"] = state["model.embed_positions.weight"][:WHISPER_POSITIONS]
    return Pretrained(settings, state)


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers warns about every tensor of a head that we have no use for."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity(ERROR)
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
