"""Frozen sentence encoders (Eq. 1)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gumption.backbone.hub import Source
from gumption.backbone.layout import batches_by_length
from gumption.backbone.t5 import T5

OWN_BACKBONE = "backbone"


class SentenceEncoder:
    """Mean token states, at unit length, from a pretrained encoder or the backbone's lowest layers.

    The latter costs no download and next to no time.
    """

    def __init__(self, source: Source | None, backbone: T5, layers: int) -> None:
        self._backbone, self._layers = backbone, layers
        self._model: Any = None
        self._known: dict[str, Tensor] = {}
        self.width = backbone.width
        if source:
            import transformers

            transformers.logging.disable_progress_bar()
            source.file("model.safetensors")
            is_t5 = source.config().get("model_type") == "t5"
            loader: Any = transformers.T5EncoderModel if is_t5 else transformers.AutoModel
            folder = source.file("config.json").parent
            self._model = loader.from_pretrained(folder, dtype=torch.float32).to(backbone.device)
            self._tokenizer = transformers.PreTrainedTokenizerFast(
                tokenizer_file=str(source.file("tokenizer.json"))
            )
            self._tokenizer.pad_token = self._tokenizer.convert_ids_to_tokens(0)
            self.width = self._model.config.hidden_size

    def remember(self, texts: Sequence[str]) -> Tensor:
        """The vectors of texts that will come again, as those of training do every epoch."""
        vectors = self(texts)
        self._known = dict(zip(texts, vectors, strict=True))
        return vectors

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        """[texts, width]."""
        if all(text in self._known for text in texts):
            return torch.stack([self._known[text] for text in texts])
        vectors = torch.empty(len(texts), self.width, device=self._backbone.device)
        for batch in batches_by_length([len(text) for text in texts], 64, 8192):
            vectors[batch] = self._means([texts[index] for index in batch])
        return torch.nn.functional.normalize(vectors)

    def _means(self, texts: list[str]) -> Tensor:
        if self._model is None:
            tokens = [self._backbone.tokenizer.encode(text) for text in texts]
            states = self._backbone.encode(tokens, self._layers)
            return torch.stack([each.mean(0) for each in states])
        inputs = self._tokenizer(texts, padding=True, return_tensors="pt").to(self._backbone.device)
        real = inputs["attention_mask"]
        padded = self._model(inputs["input_ids"], attention_mask=real).last_hidden_state
        means: Tensor = (padded * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        return means
