"""A multimodal language model with LoRA, whose state at a [SEG] token stands for the text."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from torch.nn import functional

from uavcrop.farmland.vlm.dense import normalised
from uavcrop.farmland.vlm.options import IMAGE_PLACE, ModelConfig
from uavcrop.runtime.weights import load_pretrained, load_tokenizer

ANSWER = " It is"
"""The reply that the language model learns, as in LISA: these words, then [SEG]."""


class LanguageBranch(nn.Module):
    """Reads a prompt, and perhaps a tile. Its hidden state at [SEG] is the text embedding.

    Args:
        config: The language model, its conversation template and its LoRA settings.
        dtype: The number type of its frozen weights.
    """

    def __init__(self, config: ModelConfig, dtype: torch.dtype) -> None:
        super().__init__()
        self.config = config
        name = config.language_model
        self.tokenizer = load_tokenizer(name)
        self.backbone = load_pretrained(transformers.AutoModelForImageTextToText, name, dtype=dtype)
        self.backbone.requires_grad_(False)
        decoder = self.backbone.get_decoder()
        decoder.layers = decoder.layers[: config.language_layers]
        self._add_lora()
        # [SEG] is two rows of our own, so the embedding matrices stay frozen and unsaved.
        self.seg_input = _mean_row(self.backbone.get_input_embeddings())
        self.seg_output = _mean_row(self.backbone.get_output_embeddings())
        self.channels = len(self.seg_input)

    def image_tokens(self, pixels: Tensor) -> Tensor:
        """The frozen vision tower's tokens (batch, tokens, channels).

        Args:
            pixels: uint8 tiles (batch, 3, rows, cols).
        """
        side = self.backbone.config.vision_config.image_size
        is_llava = self.backbone.config.model_type == "llava"
        if self.config.language_px and not is_llava:  # LLaVA's vision tower takes one size only
            side = self.config.language_px
        pixels = functional.interpolate(
            pixels.float(), (side, side), mode="bilinear", antialias=True
        )
        pixels = normalised(pixels, self.config.language_mean, self.config.language_std)
        if not is_llava:
            pixels = pixels[:, None]  # SmolVLM takes several images per sample
        tokens = self.backbone.get_image_features(pixels.to(self.backbone.dtype)).pooler_output
        return torch.stack(list(tokens))

    def forward(
        self, prompts: Sequence[str], image_tokens: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The text embedding (batch, channels), and the cross-entropy of the reply.

        Args:
            prompts: Any number.
            image_tokens: The result of `image_tokens` for each, if the template has an image.
        """
        answer = self._tokens(ANSWER)
        images = [None] * len(prompts) if image_tokens is None else list(image_tokens)
        conversations = [
            self._conversation(image, prompt, answer)
            for image, prompt in zip(images, prompts, strict=True)
        ]
        # The reply's states: the one before the answer, those of its words, and [SEG]'s.
        reply_length = len(answer) + 2
        reply = torch.stack([states[-reply_length:] for states in self._states(conversations)])

        loss = self._reply_loss(reply[:, :-1], answer)
        embedding = functional.layer_norm(reply[:, -1].float(), [self.channels])
        return embedding, loss

    def _states(self, conversations: list[Tensor]) -> Sequence[Tensor]:
        """Each one's last hidden states. They go end to end, as padding would double the work."""
        lengths = [len(conversation) for conversation in conversations]
        device = self.seg_input.device
        positions = torch.cat([torch.arange(length, device=device) for length in lengths])
        places = torch.arange(len(positions), device=device)
        # A token sees those from the start of its own conversation up to itself.
        is_seen = (places >= (places - positions)[:, None]) & (places <= places[:, None])
        mask = torch.where(is_seen, 0, torch.finfo(self.backbone.dtype).min)
        output = self.backbone.get_decoder()(
            inputs_embeds=torch.cat(conversations)[None].to(self.backbone.dtype),
            attention_mask=mask[None, None].to(self.backbone.dtype),
            position_ids=positions[None],
            use_cache=False,
        )
        return list(output.last_hidden_state[0].split(lengths))

    def _add_lora(self) -> None:
        adapter = LoraConfig(
            r=self.config.lora_rank,
            lora_alpha=self.config.lora_alpha,
            lora_dropout=self.config.lora_dropout,
            target_modules=list(self.config.lora_targets),
        )
        inject_adapter_in_model(adapter, self.backbone.get_decoder())
        for parameter in self.backbone.parameters():
            if parameter.requires_grad:
                parameter.data = parameter.data.float()  # small updates vanish in bfloat16

    def _conversation(self, image: Tensor | None, prompt: str, answer: Tensor) -> Tensor:
        """The embeddings (tokens, channels) of the filled template, the answer and [SEG]."""
        before_image, _, rest = self.config.template.rpartition(IMAGE_PLACE)
        before_prompt, after_prompt = rest.split("{prompt}")
        # The user's words stay words, even when they spell a control token.
        words = self._tokens(prompt, split_special_tokens=True)
        words = words[-self.config.max_prompt_tokens :]
        text = torch.cat([self._tokens(before_prompt), words, self._tokens(after_prompt), answer])
        embed = self.backbone.get_input_embeddings()
        parts = [] if image is None else [embed(self._tokens(before_image)), image]
        parts += [embed(text), self.seg_input[None]]
        return torch.cat([part.float() for part in parts])

    def _reply_loss(self, states: Tensor, answer: Tensor) -> Tensor:
        """Each state predicts the next token. [SEG] counts as one more word of the vocabulary."""
        word_logits = self.backbone.get_output_embeddings()(states).float()
        seg_logit = (states.float() * self.seg_output).sum(dim=-1, keepdim=True)
        logits = torch.cat([word_logits, seg_logit], dim=-1)
        seg_id = word_logits.shape[-1]
        targets = functional.pad(answer, (0, 1), value=seg_id).expand(len(states), -1)
        return functional.cross_entropy(logits.mT, targets)

    def _tokens(self, text: str, **options: Any) -> Tensor:
        ids = self.tokenizer(text, add_special_tokens=False, **options).input_ids
        return torch.tensor(ids, dtype=torch.long, device=self.seg_input.device)


def _mean_row(embeddings: nn.Embedding | nn.Linear) -> nn.Parameter:
    return nn.Parameter(embeddings.weight.mean(dim=0).float())
