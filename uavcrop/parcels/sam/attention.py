"""Attention with SAM's bias for the tokens' relative positions, in the form that suits a device.

The bias of a query towards a key is its bias towards the key's row plus that towards the key's
column. The stock encoder adds both to the whole matrix of scores, which is 0.8 GB in a global
block. No form here holds that matrix.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

# 256 queries of ViT-B's global attention: 50 MB, and enough to share out among many threads.
BIASES_AT_ONCE = 256 * 12 * 4096
SCORES_AT_ONCE = 2**20  # few enough to stay in a processor's cache
CUDA_CHANNEL_MULTIPLE = 8  # CUDA's fused kernels take no other widths of head


class Heads(NamedTuple):
    """What is attended to in square windows. Each field is (windows, heads, tokens, ...)."""

    queries: Tensor
    """The last axis is a head's channels."""
    keys: Tensor
    """The last axis is a head's channels."""
    values: Tensor
    """The last axis is a head's channels."""
    row_bias: Tensor
    """Each query's bias towards each row of its window."""
    col_bias: Tensor
    """Each query's bias towards each column of its window."""


def attend(heads: Heads) -> Tensor:
    """The weighted values (windows, heads, tokens, channels).

    Args:
        heads: The queries, keys and values, and the bias.
    """
    if heads.queries.is_cuda:
        return _fused_with_wide_heads(heads)
    if heads.queries.is_cpu and heads.queries.dtype == torch.bfloat16:
        return _unfused_with_wide_heads(heads)
    return _fused_with_written_bias(heads)


def _fused_with_written_bias(heads: Heads) -> Tensor:
    """The least arithmetic. The bias is written out, for a share of the queries at a time."""
    queries, keys, values, row_bias, col_bias = (field.contiguous() for field in heads)
    windows, head_count, tokens, _ = queries.shape
    queries_at_once = max(BIASES_AT_ONCE // (windows * head_count * tokens), 1)
    attended = torch.empty_like(values)
    for first in range(0, tokens, queries_at_once):
        some = slice(first, first + queries_at_once)
        bias = row_bias[:, :, some, :, None] + col_bias[:, :, some, None, :]
        attended[:, :, some] = scaled_dot_product_attention(
            queries[:, :, some], keys, values, attn_mask=bias.flatten(3)
        )
    return attended


def _fused_with_wide_heads(heads: Heads) -> Tensor:
    """The least memory, and one kernel for all windows and heads."""
    queries, keys = _widened(heads, CUDA_CHANNEL_MULTIPLE)
    # The values are narrower than the keys. The memory-efficient kernel takes that on any card.
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        return scaled_dot_product_attention(queries, keys, heads.values, scale=1.0)


def _unfused_with_wide_heads(heads: Heads) -> Tensor:
    """For bfloat16 on a processor, where plain products were faster than the fused kernel."""
    queries, keys = _widened(heads, channel_multiple=1)
    queries = queries.flatten(0, 1)
    key_columns = keys.flatten(0, 1).mT.contiguous()
    values = heads.values.flatten(0, 1).contiguous()
    head_count, tokens, _ = queries.shape
    heads_at_once = max(SCORES_AT_ONCE // tokens**2, 1)
    queries_at_once = SCORES_AT_ONCE // tokens
    attended = torch.empty_like(values)
    for first_head in range(0, head_count, heads_at_once):
        some_heads = slice(first_head, first_head + heads_at_once)
        for first_query in range(0, tokens, queries_at_once):
            some_queries = slice(first_query, first_query + queries_at_once)
            scores = queries[some_heads, some_queries] @ key_columns[some_heads]
            weights = scores.softmax(dim=-1, dtype=scores.dtype)
            attended[some_heads, some_queries] = weights @ values[some_heads]
    return attended.view(heads.values.shape)


def _widened(heads: Heads, channel_multiple: int) -> tuple[Tensor, Tensor]:
    """Queries and keys whose products are the scaled scores with the bias included.

    Each query is followed by its bias towards every row and every column, and each key by its own
    row and column in one-hot.
    """
    keys = heads.keys
    windows, head_count, tokens, channels = keys.shape
    side = heads.row_bias.shape[-1]
    identity = torch.eye(side, dtype=keys.dtype, device=keys.device)
    in_row = identity[:, None].expand(side, side, side)
    in_col = identity[None].expand(side, side, side)
    places = torch.cat([in_row, in_col], dim=-1).view(tokens, 2 * side)
    spare_channels = -(channels + 2 * side) % channel_multiple
    padding = keys.new_zeros(windows, head_count, tokens, spare_channels)

    scaled_queries = heads.queries * channels**-0.5
    wide_queries = torch.cat([scaled_queries, heads.row_bias, heads.col_bias, padding], dim=-1)
    wide_keys = torch.cat([keys, places.expand(windows, head_count, -1, -1), padding], dim=-1)
    return wide_queries, wide_keys
