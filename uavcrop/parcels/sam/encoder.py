"""SAM's image encoder for a batch of tiles. It gives the stock encoder's result with less work.

In the einsums, b is a window, n a head, h and w a query's row and column, k a key's row or column,
and c a channel.
"""

import torch
from segment_anything.modeling.image_encoder import (
    Attention,
    Block,
    ImageEncoderViT,
    window_partition,
    window_unpartition,
)
from torch import Tensor

from uavcrop.parcels.sam.attention import Heads, attend


def encode(encoder: ImageEncoderViT, pixels: Tensor) -> Tensor:
    """The embeddings (tiles, 256, 64, 64) of tiles.

    Args:
        encoder: The stock encoder, whose weights are used.
        pixels: Normalised (tiles, 3, 1024, 1024).
    """
    tokens = encoder.patch_embed(pixels) + encoder.pos_embed  # float32, even in mixed precision
    for block in encoder.blocks:
        projected = block.attn.qkv(block.norm1(tokens))
        tokens += block.attn.proj(_attend_in_windows(block, projected))
        tokens += block.mlp(block.norm2(tokens))
    embedding: Tensor = encoder.neck(tokens.permute(0, 3, 1, 2))
    return embedding


def _attend_in_windows(block: Block, projected: Tensor) -> Tensor:
    """Takes (tiles, side, side, 3 × width). In a global block the whole tile is one window."""
    if not block.window_size:
        return _attend(block.attn, projected)
    tiles, side, _, _ = projected.shape
    padded_side = side + -side % block.window_size
    # SAM pads the tokens with zeros and then projects them, which only gives the bias.
    padded = block.attn.qkv.bias.repeat(tiles, padded_side, padded_side, 1)
    padded[:, :side, :side] = projected
    windows, padded_size = window_partition(padded, block.window_size)
    attended = _attend(block.attn, windows)
    whole: Tensor = window_unpartition(attended, block.window_size, padded_size, (side, side))
    return whole


def _attend(attention: Attention, projected: Tensor) -> Tensor:
    """Takes (windows, side, side, 3 × width), and gives (windows, side, side, width)."""
    windows, side, _, _ = projected.shape
    by_head = projected.view(windows, side * side, 3, attention.num_heads, -1)
    queries, keys, values = by_head.permute(2, 0, 3, 1, 4)  # (windows, heads, tokens, channels)
    grid = queries.unflatten(2, (side, side))
    row_bias = torch.einsum("bnhwc,hkc->bnhwk", grid, _offsets(attention.rel_pos_h, side))
    col_bias = torch.einsum("bnhwc,wkc->bnhwk", grid, _offsets(attention.rel_pos_w, side))
    attended = attend(Heads(queries, keys, values, row_bias.flatten(2, 3), col_bias.flatten(2, 3)))
    return attended.transpose(1, 2).reshape(windows, side, side, -1)


def _offsets(table: Tensor, side: int) -> Tensor:
    """(side, side, channels): the table's entry for each query's line and each key's.

    The stock `get_rel_pos` makes its indexes on the CPU, which a GPU would have to wait for.
    """
    lines = torch.arange(side, device=table.device)
    return table[lines[:, None] - lines + side - 1]
