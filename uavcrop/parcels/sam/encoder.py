"""SAM's image encoder, with fused attention."""

import torch
from segment_anything.modeling.image_encoder import (
    Attention,
    ImageEncoderViT,
    get_rel_pos,
    window_partition,
    window_unpartition,
)
from torch import Tensor
from torch.nn import functional

BIAS_ELEMENTS = 2**21  # position bias held at once: small enough to stay in the CPU's cache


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
    query, key, value = projected.permute(2, 0, 3, 1, 4).flatten(1, 2)[:, :, None]
    grid = query.view(windows * heads, side, side, -1)
    by_row = torch.einsum("bhwc,hkc->bhwk", grid, get_rel_pos(side, side, attention.rel_pos_h))
    by_column = torch.einsum("bhwc,wkc->bhwk", grid, get_rel_pos(side, side, attention.rel_pos_w))
    step = max(1, BIAS_ELEMENTS // count**2)
    parts = []
    for start in range(0, len(query), step):
        part = slice(start, start + step)
        bias = (by_row[part, ..., None] + by_column[part, ..., None, :]).reshape(
            -1, 1, count, count
        )
        parts.append(
            functional.scaled_dot_product_attention(query[part], key[part], value[part], bias)
        )
    merged = torch.cat(parts).view(windows, heads, side, side, -1).permute(0, 2, 3, 1, 4)
    output: Tensor = attention.proj(merged.reshape(windows, side, side, width))
    return output
