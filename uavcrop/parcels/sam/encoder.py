"""SAM's image encoder, with attention that never holds its whole matrix of scores.

It gives the stock encoder's result. The stock one holds 0.8 GB of scores in each global block,
and adds the bias of the tokens' relative positions to them in further passes.
"""

import torch
from segment_anything.modeling.image_encoder import (
    Attention,
    Block,
    ImageEncoderViT,
    get_rel_pos,
    window_partition,
    window_unpartition,
)
from torch import Tensor

SCORES_AT_ONCE = {"cpu": 2**20, "cuda": 2**27, "mps": 2**25}


def encode(encoder: ImageEncoderViT, pixels: Tensor) -> Tensor:
    """The embedding (1, 256, 64, 64) of a tile.

    Args:
        encoder: The stock encoder, whose weights are used.
        pixels: Normalised (1, 3, 1024, 1024).
    """
    tokens = encoder.patch_embed(pixels) + encoder.pos_embed  # float32, even in mixed precision
    for block in encoder.blocks:
        tokens = tokens + _attend_in_windows(block, block.norm1(tokens))
        tokens = tokens + block.mlp(block.norm2(tokens))
    embedding: Tensor = encoder.neck(tokens.permute(0, 3, 1, 2))
    return embedding


def _attend_in_windows(block: Block, tokens: Tensor) -> Tensor:
    """Tokens are (1, rows, cols, width). In a global block the whole tile is one window."""
    if not block.window_size:
        return _attend(block.attn, tokens)
    size = tokens.shape[1:3]
    windows, padded_size = window_partition(tokens, block.window_size)
    attended = _attend(block.attn, windows)
    whole: Tensor = window_unpartition(attended, block.window_size, padded_size, size)
    return whole


def _attend(attention: Attention, tokens: Tensor) -> Tensor:
    windows, side, _, width = tokens.shape
    heads = attention.num_heads
    projected = attention.qkv(tokens).view(windows, side * side, 3, heads, -1)
    # Each is (windows × heads, tokens, channels).
    queries, keys, values = projected.permute(2, 0, 3, 1, 4).flatten(1, 2)
    attended = _weighted_values(
        _queries_with_bias(attention, queries, side), _keys_with_place(keys, side), values
    )
    by_head = attended.view(windows, heads, side, side, -1)
    merged = by_head.permute(0, 2, 3, 1, 4).reshape(windows, side, side, width)
    output: Tensor = attention.proj(merged)
    return output


def _queries_with_bias(attention: Attention, queries: Tensor, side: int) -> Tensor:
    """Each query, followed by its position bias towards every row and every column."""
    grid = queries.view(len(queries), side, side, -1)
    row_offsets = get_rel_pos(side, side, attention.rel_pos_h)
    col_offsets = get_rel_pos(side, side, attention.rel_pos_w)
    towards_rows = torch.einsum("bhwc,hkc->bhwk", grid, row_offsets)
    towards_cols = torch.einsum("bhwc,wkc->bhwk", grid, col_offsets)
    return torch.cat([grid * attention.scale, towards_rows, towards_cols], dim=-1).flatten(1, 2)


def _keys_with_place(keys: Tensor, side: int) -> Tensor:
    """Each key as a column, followed by its row and its column in one-hot.

    Its product with a query from `_queries_with_bias` then includes the position bias.
    """
    identity = torch.eye(side, dtype=keys.dtype, device=keys.device)
    in_row = identity.repeat_interleave(side, dim=1)
    in_col = identity.repeat(1, side)
    places = torch.cat([in_row, in_col]).expand(len(keys), -1, -1)
    return torch.cat([keys.mT, places], dim=1)


def _weighted_values(queries: Tensor, key_columns: Tensor, values: Tensor) -> Tensor:
    """softmax(queries @ key_columns) @ values, for a few heads or a few queries at a time."""
    heads, tokens, _ = queries.shape
    scores_at_once = SCORES_AT_ONCE[queries.device.type]
    heads_at_once = max(scores_at_once // tokens**2, 1)
    queries_at_once = scores_at_once // tokens
    dtype = key_columns.dtype
    values = values.contiguous()
    attended = torch.empty(values.shape, dtype=dtype, device=values.device)
    for first_head in range(0, heads, heads_at_once):
        some_heads = slice(first_head, first_head + heads_at_once)
        for first_query in range(0, tokens, queries_at_once):
            some_queries = slice(first_query, first_query + queries_at_once)
            scores = queries[some_heads, some_queries] @ key_columns[some_heads]
            weights = scores.softmax(dim=-1, dtype=dtype)
            attended[some_heads, some_queries] = weights @ values[some_heads]
    return attended
