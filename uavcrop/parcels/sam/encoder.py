"""SAM's image encoder, with attention that never holds its whole score matrix."""

import torch
from segment_anything.modeling.image_encoder import (
    Attention,
    ImageEncoderViT,
    get_rel_pos,
    window_partition,
    window_unpartition,
)
from torch import Tensor

SCORES_AT_ONCE = {"cpu": 2**20, "cuda": 2**27}  # on a CPU, few enough to stay in its cache


def encode(encoder: ImageEncoderViT, pixels: Tensor) -> Tensor:
    """Normalised pixels (1, 3, 1024, 1024) to an embedding (1, 256, 64, 64)."""
    tokens = encoder.patch_embed(pixels) + encoder.pos_embed  # the residual stream stays float32
    for block in encoder.blocks:
        normed = block.norm1(tokens)
        if block.window_size:
            windows, padded = window_partition(normed, block.window_size)
            attended = _attend(block.attn, windows)
            attended = window_unpartition(attended, block.window_size, padded, tokens.shape[1:3])
        else:
            attended = _attend(block.attn, normed)
        tokens = tokens + attended
        tokens = tokens + block.mlp(block.norm2(tokens))
    embedding: Tensor = encoder.neck(tokens.permute(0, 3, 1, 2))
    return embedding


def _attend(attention: Attention, tokens: Tensor) -> Tensor:
    windows, side, _, width = tokens.shape
    count, heads = side * side, attention.num_heads
    projected = attention.qkv(tokens).view(windows, count, 3, heads, -1)
    query, key, value = projected.permute(2, 0, 3, 1, 4).flatten(1, 2)
    grid = query.view(windows * heads, side, side, -1)
    by_row = torch.einsum("bhwc,hkc->bhwk", grid, get_rel_pos(side, side, attention.rel_pos_h))
    by_column = torch.einsum("bhwc,wkc->bhwk", grid, get_rel_pos(side, side, attention.rel_pos_w))
    # The position bias joins the product: each key says in one-hot which row and column it is in.
    query = torch.cat([grid * attention.scale, by_row, by_column], dim=-1).flatten(1, 2)
    lines = torch.eye(side, dtype=key.dtype, device=key.device)
    places = torch.cat([lines.repeat_interleave(side, dim=1), lines.repeat(1, side)])
    key = torch.cat([key.mT, places.expand(len(key), -1, -1)], dim=1)
    budget = SCORES_AT_ONCE[tokens.device.type]
    step, rows = max(budget // count**2, 1), budget // count
    value, attended = (
        value.contiguous(),
        torch.empty(value.shape, dtype=key.dtype, device=key.device),
    )
    for start in range(0, len(query), step):
        for first in range(0, count, rows):
            some, part = slice(start, start + step), slice(first, first + rows)
            weights = (query[some, part] @ key[some]).softmax(dim=-1, dtype=key.dtype)
            attended[some, part] = weights @ value[some]
    merged = attended.view(windows, heads, side, side, -1).permute(0, 2, 3, 1, 4)
    output: Tensor = attention.proj(merged.reshape(windows, side, side, width))
    return output
