"""OpenAI's published Whisper weights as a CTranslate2 model. The library's own converter needs torch."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

_SECONDS_PER_TIMESTAMP = 0.02


def convert(source: Callable[[str], Path], target: Path) -> None:
    """`source` gives a file of the Transformers checkpoint by its name."""
    from ctranslate2.specs import WhisperSpec
    from safetensors.numpy import load_file

    config, generation, tokenizer = (
        json.loads(source(f"{name}.json").read_bytes())
        for name in ("config", "generation_config", "tokenizer")
    )
    sizes = (f"{half}_{size}" for half in ("encoder", "decoder") for size in ("layers", "attention_heads"))
    spec = WhisperSpec(*(config[size] for size in sizes))
    _Weights(load_file(source("model.safetensors"))).fill(spec)
    spec.register_vocabulary(_vocabulary(tokenizer, config["vocab_size"]))
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation.get("alignment_heads", [])
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir()
    spec.save(str(target))
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(source(name), target / name)


def _vocabulary(tokenizer: dict[str, Any], size: int) -> list[str]:
    ids = tokenizer["model"]["vocab"] | {added["content"]: added["id"] for added in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.__getitem__)[:size]
    return tokens + [f"<|{step * _SECONDS_PER_TIMESTAMP:.2f}|>" for step in range(size - len(tokens))]


class _Weights:
    """Whisper's published tensors, to be copied into a CTranslate2 model."""

    def __init__(self, tensors: dict[str, Any]) -> None:
        self._tensors = tensors

    def fill(self, spec: Any) -> None:
        for half, part in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            part.position_encodings.encodings = self._tensor(f"{half}.embed_positions.weight")
            self._norm(part.layer_norm, f"{half}.layer_norm")
            for number, layer in enumerate(part.layer):
                self._layer(layer, f"{half}.layers.{number}")
        self._linear(spec.encoder.conv1, "encoder.conv1")
        self._linear(spec.encoder.conv2, "encoder.conv2")
        spec.decoder.embeddings.weight = self._tensor("decoder.embed_tokens.weight")
        spec.decoder.projection.weight = self._tensor("decoder.embed_tokens.weight")  # they are tied

    def _layer(self, layer: Any, name: str) -> None:
        self._attention(layer.self_attention, f"{name}.self_attn", ("qkv", ["out"]))
        if name.startswith("decoder"):
            self._attention(layer.attention, f"{name}.encoder_attn", ("q", "kv", ["out"]))
        self._linear(layer.ffn.linear_0, f"{name}.fc1")
        self._linear(layer.ffn.linear_1, f"{name}.fc2")
        self._norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")

    def _attention(self, attention: Any, name: str, groups: tuple[str | list[str], ...]) -> None:
        """CTranslate2 fuses the projections of each group into one matrix."""
        for linear, group in zip(attention.linear, groups, strict=True):
            self._linear(linear, *(f"{name}.{projection}_proj" for projection in group))
        self._norm(attention.layer_norm, f"{name}_layer_norm")

    def _linear(self, linear: Any, *names: str) -> None:
        weights = [self._tensor(f"{name}.weight") for name in names]
        biases = [
            np.zeros(len(weight), np.float32) if name.endswith("k_proj") else self._tensor(f"{name}.bias")
            for name, weight in zip(names, weights, strict=True)
        ]
        linear.weight, linear.bias = np.concatenate(weights), np.concatenate(biases)

    def _norm(self, norm: Any, name: str) -> None:
        norm.gamma, norm.beta = self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")

    def _tensor(self, name: str) -> Any:
        return self._tensors[f"model.{name}"].astype(np.float32)
