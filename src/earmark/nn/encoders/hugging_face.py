"""Audio encoders of the transformers library, built from a stored configuration and the library's own code."""

from typing import Any

import torch
from torch import Tensor, nn

from earmark.config.architecture import ENCODER_WINDOW, EncoderSettings
from earmark.core.errors import EarmarkError, require_extra
from earmark.nn.encoders.encoder import Encoder
from earmark.nn.encoders.spectra import HOP, MelEnergies, centred_frames, within_range

WHISPER_POSITIONS = ENCODER_WINDOW // (2 * HOP)
_WHISPER_FFT_SIZE = 400
_WAVEFORM_TYPES = ("data2vec-audio", "hubert", "unispeech", "wav2vec2", "wav2vec2-conformer", "wavlm")
_OVERRIDES = {"max_source_positions": WHISPER_POSITIONS, "mask_time_prob": 0.0, "mask_feature_prob": 0.0}


def hugging_face_encoder(settings: EncoderSettings) -> Encoder:
    require_extra("encoders", "transformers", f"the encoder {settings.name}")
    import transformers

    values = checked_config(settings.name, settings.config or {})
    try:
        config = transformers.AutoConfig.for_model(**values)
        return Whisper(config) if config.model_type == "whisper" else Waveform(config, normalize=settings.normalize)
    except Exception as error:  # transformers raises whatever a wrong value leads to
        raise EarmarkError(f"the config of the encoder {settings.name} is wrong: {error}") from error


def checked_config(name: str, config: dict[str, Any]) -> dict[str, Any]:
    """The entries that describe the network. Others can name code for transformers to fetch, so none gets through."""
    import transformers

    kind = config.get("model_type")
    if kind not in (kinds := ("whisper", *_WAVEFORM_TYPES)):
        raise EarmarkError(f"{name} is a {kind} model, and an encoder must be one of {', '.join(kinds)}")
    known = transformers.AutoConfig.for_model(kind).to_dict().keys() - transformers.PretrainedConfig().to_dict().keys()
    return {"model_type": kind} | {key: value for key, value in (config | _OVERRIDES).items() if key in known}


class Whisper(Encoder):
    """Whisper's encoder on its first 10 s of positions, which spares it 20 s of padding."""

    def __init__(self, config: Any) -> None:
        from transformers.models.whisper import WhisperFeatureExtractor
        from transformers.models.whisper.modeling_whisper import WhisperEncoder

        super().__init__(config.d_model)
        filters = WhisperFeatureExtractor(config.num_mel_bins).mel_filters
        self.energies = MelEnergies(torch.hann_window(_WHISPER_FFT_SIZE), torch.from_numpy(filters).float())
        self.model: Any = WhisperEncoder._from_config(config)

    def features(self, audio: Tensor) -> Tensor:
        levels = self.energies(centred_frames(audio, _WHISPER_FFT_SIZE)[:, :-1]).clamp(min=1e-10).log10()
        return (within_range(levels, 8) + 4) / 4

    def encode(self, features: Tensor) -> Tensor:
        vectors: Tensor = self.model(features.mT).last_hidden_state
        return vectors

    def layers(self) -> list[nn.Module]:
        model = self.model
        return [nn.ModuleList([model.conv1, model.conv2, model.embed_positions]), *model.layers, model.layer_norm]


class Waveform(Encoder):
    """wav2vec 2.0 and its relatives, which read the samples themselves."""

    def __init__(self, config: Any, *, normalize: bool) -> None:
        from transformers import AutoModel

        super().__init__(config.hidden_size)
        self.normalize = normalize
        config.add_adapter = False  # it would thin out the frames, for a text decoder
        self.model: Any = AutoModel.from_config(config)

    def features(self, audio: Tensor) -> Tensor:
        return nn.functional.layer_norm(audio, audio.shape[1:], eps=1e-7) if self.normalize else audio

    def encode(self, features: Tensor) -> Tensor:
        vectors: Tensor = self.model(features).last_hidden_state
        return vectors

    def layers(self) -> list[nn.Module]:
        model, encoder = self.model, self.model.encoder
        norm_is_last = getattr(model.config, "do_stable_layer_norm", "conformer" in model.config.model_type)
        top = [*encoder.layers, encoder.layer_norm] if norm_is_last else list(encoder.layers)
        stem = [part for part in encoder.children() if part is not encoder.layers and part not in top]
        return [model.feature_extractor, nn.ModuleList([model.feature_projection, *stem]), *top]
