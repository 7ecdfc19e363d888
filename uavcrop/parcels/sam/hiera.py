"""Hiera, the image encoder of SAM 2.1, under the names of Hugging Face's weights.

transformers has one, but importing it takes longer than a tile does. Tokens are laid out as
(tiles, rows, cols, channels) throughout.
"""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import torch
from segment_anything.modeling.image_encoder import window_partition, window_unpartition
from torch import Tensor, nn
from torch.nn import functional

NORM_EPSILON = 1e-6
MLP_RATIO = 4
STRIP_TOKENS = 2048  # few enough for a block's arrays to stay in a processor's cache


class Hiera(nn.Module):
    """Four stages of blocks. Each stage after the first halves the sides and doubles the channels.

    Args:
        config: The `backbone_config` of a model's `config.json`.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        widths = config["embed_dim_per_stage"]
        windows = config["window_size_per_stage"]
        background = config["window_positional_embedding_background_size"]
        self.patch_embed = nn.Conv2d(3, widths[0], 7, stride=4, padding=3)
        self.pos_embed = nn.Parameter(torch.zeros(1, widths[0], *background))
        self.pos_embed_window = nn.Parameter(torch.zeros(1, widths[0], windows[0], windows[0]))
        self._kept_positions: dict[int, Tensor] = {}
        self._stage_ends = list(accumulate(config["blocks_per_stage"]))
        self.blocks = nn.ModuleList()
        before = 0  # the stage of the block before, whose window a stage's first block keeps
        for stage, count in enumerate(config["blocks_per_stage"]):
            heads = config["num_attention_heads_per_stage"][stage]
            for _ in range(count):
                is_global = len(self.blocks) in config["global_attention_blocks"]
                window = 0 if is_global else windows[before]
                self.blocks.append(_Block(widths[before], widths[stage], heads, window))
                before = stage

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """The tokens after each stage, of the normalised `pixels` (tiles, 3, rows, cols)."""
        patches = self.patch_embed(pixels)
        tokens = patches.add_(self._positions(patches.shape[-1])).permute(0, 2, 3, 1)
        stages = []
        for done, block in enumerate(self.blocks, start=1):
            tokens = block(tokens)
            if done in self._stage_ends:
                stages.append(tokens)
        return stages

    def _positions(self, side: int) -> Tensor:
        if side not in self._kept_positions:
            whole = functional.interpolate(self.pos_embed, (side, side), mode="bicubic")
            windows = side // self.pos_embed_window.shape[-1]
            positions = whole + self.pos_embed_window.tile(windows, windows)
            self._kept_positions[side] = positions.contiguous(memory_format=torch.channels_last)
        return self._kept_positions[side]


class _Block(nn.Module):
    """Attention within square windows, or with a `window` of 0 over the whole tile, and an MLP."""

    def __init__(self, inputs: int, outputs: int, heads: int, window: int) -> None:
        super().__init__()
        self._heads = heads
        self._window = window
        self._stride = outputs // inputs
        self.norm1 = nn.LayerNorm(inputs, NORM_EPSILON)
        self.qkv = nn.Linear(inputs, 3 * outputs)
        self.out_proj = nn.Linear(outputs, outputs)
        self.proj = nn.Linear(inputs, outputs) if self._stride > 1 else None
        self.norm2 = nn.LayerNorm(outputs, NORM_EPSILON)
        self.lin1 = nn.Linear(outputs, MLP_RATIO * outputs)
        self.lin2 = nn.Linear(MLP_RATIO * outputs, outputs)

    def forward(self, tokens: Tensor) -> Tensor:
        _, rows, cols, _ = tokens.shape
        if self._window and tokens.is_cpu:
            rows = self._window * max(STRIP_TOKENS // (self._window * cols), 1)
        return torch.cat([self._of_strip(strip) for strip in tokens.split(rows, dim=1)], dim=1)

    def _of_strip(self, tokens: Tensor) -> Tensor:
        normed = self.norm1(tokens)
        if self.proj:
            tokens = self._pooled(self.proj(normed))
        mixed: Tensor = tokens + self.out_proj(self._attended(normed))
        return mixed.add_(self.lin2(functional.gelu(self.lin1(self.norm2(mixed)))))

    def _attended(self, normed: Tensor) -> Tensor:
        _, rows, cols, _ = normed.shape
        side = self._window or rows
        # Hiera pads the tokens with zeros and then projects them, which only gives the bias.
        windows, padded = window_partition(functional.linear(normed, self.qkv.weight), side)
        queries, keys, values = windows.add_(self.qkv.bias).chunk(3, dim=-1)
        queries = self._pooled(queries)
        attended = functional.scaled_dot_product_attention(
            self._by_head(queries), self._by_head(keys), self._by_head(values)
        )
        attended = attended.transpose(1, 2).reshape(queries.shape)
        side, *sides = (length // self._stride for length in (side, *padded, rows, cols))
        whole: Tensor = window_unpartition(attended, side, sides[:2], sides[2:])
        return whole

    def _by_head(self, windows: Tensor) -> Tensor:
        return torch.unflatten(windows.flatten(1, 2), -1, (self._heads, -1)).transpose(1, 2)

    def _pooled(self, tokens: Tensor) -> Tensor:
        if self._stride == 1:
            return tokens
        return functional.max_pool2d(tokens.permute(0, 3, 1, 2), self._stride).permute(0, 2, 3, 1)
