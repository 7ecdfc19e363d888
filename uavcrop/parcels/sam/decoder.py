"""SAM's mask decoder, rearranged for many prompts on one image.

The stock decoder projects thousands of image tokens for every prompt, only to compare them with
seven prompt tokens. Folding those projections into the seven gives the same result for a fraction
of the work. In the first layer, all prompts still share the image, so there it is projected once.

In the einsums, b is a prompt, t one of its tokens, h a head, d a channel of that head, n a place in
the image, and c one of its channels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from segment_anything.modeling import MaskDecoder, PromptEncoder, Sam
from segment_anything.modeling.transformer import Attention, TwoWayAttentionBlock
from torch import Tensor, nn
from torch.nn import functional

from uavcrop.parcels.sam.sam2 import Sam2

# SAM's mask 0 is its answer to an unambiguous prompt, which one point never is.
MASKS = range(1, 4)


class Embedding(NamedTuple):
    """What is the same for every prompt on a tile."""

    image: Tensor
    """Its tokens (1, places, 256)."""
    keys: Tensor
    """These three are the first layer's projections of the image, as (heads, channels, places)."""
    values: Tensor
    queries: Tensor
    details: Sequence[Tensor]
    """For SAM 2.1, what is added after each doubling."""


def prepare(decoder: MaskDecoder, parts: Sequence[Tensor], positions: Tensor) -> list[Embedding]:
    """The embedding of each tile of a batch.

    Args:
        decoder: The stock decoder, whose weights are used.
        parts: The images, and then any details. All are `as_tokens`.
        positions: An image's positional encoding.
    """
    image, *details = parts
    placed = image + positions
    reading = decoder.transformer.layers[0].cross_attn_token_to_image
    writing = decoder.transformer.layers[0].cross_attn_image_to_token
    projected = reading.k_proj(placed), reading.v_proj(image), writing.q_proj(placed)
    by_head = (_by_head(reading, each).permute(0, 2, 3, 1).contiguous() for each in projected)
    by_tile = zip(image.split(1), *by_head, *(each.split(1) for each in details), strict=True)
    return [Embedding(own, keys, values, asks, rest) for own, keys, values, asks, *rest in by_tile]


def encode_points(encoder: PromptEncoder, points: Tensor) -> Tensor:
    """The tokens (points, 2, 256) of prompts that each say that one point is in the mask.

    The stock encoder picks out each kind of point with a mask, which makes a GPU wait.

    Args:
        encoder: The stock prompt encoder, whose weights are used.
        points: (points, 2): x and y, in pixels from the first pixel's centre.
    """
    places = encoder.pe_layer.forward_with_coords(points[:, None] + 0.5, encoder.input_image_size)
    _, foreground, *_ = encoder.point_embeddings
    no_box = encoder.not_a_point_embed.weight.expand_as(places)
    return torch.cat([places + foreground.weight, no_box], dim=1)


def as_tokens(maps: Tensor, doublings: int = 0) -> Tensor:
    """(tiles, places, channels), in the order of places that the decoder works in.

    Args:
        maps: (tiles, channels, rows, cols).
        doublings: How often their sides are doubled against the embedding's. Each doubling puts a
            place's 2×2 children next to one another.
    """
    tiles, channels, side, _ = maps.shape
    halves = (side >> doublings, *[2] * doublings)
    nested = maps.reshape(tiles, channels, *halves, *halves)
    axes = [2 + level + across for level in range(len(halves)) for across in (0, len(halves))]
    return nested.permute(0, *axes, 1).reshape(tiles, -1, channels).contiguous()


def decode(
    sam: Sam | Sam2, embedding: Embedding, positions: Tensor, prompts: Tensor
) -> tuple[Tensor, Tensor]:
    """The mask logits (prompts, 3, 4n, 4n) and their predicted IoU (prompts, 3).

    Args:
        sam: The network, whose decoder's weights are used.
        embedding: The tile's.
        positions: Its positional encoding.
        prompts: The tokens (prompts, 2, 256) of each point.
    """
    decoder = sam.mask_decoder
    output_tokens = torch.cat([decoder.iou_token.weight, decoder.mask_tokens.weight])
    if isinstance(sam, Sam2):  # the others attend to it, although its own answer is for videos
        extra = sam.obj_score_token.weight.to(prompts.dtype).expand(len(prompts), -1, -1)
        prompts = torch.cat([prompts, extra], dim=1)
    # The tokens as they start also serve as their own positional encoding in every layer.
    initial = torch.cat([output_tokens.expand(len(prompts), -1, -1), prompts], dim=1)
    transformer = decoder.transformer
    first_layer, *layers = transformer.layers
    tokens, image = _first_layer(first_layer, initial, embedding)
    for layer in layers:
        tokens, image = _later_layer(layer, tokens, initial, image, positions)
    tokens = tokens[:, : len(output_tokens)]  # nothing reads the prompt's own tokens from here on
    read = _read_image(
        transformer.final_attn_token_to_image, tokens + output_tokens, image + positions, image
    )
    tokens = transformer.norm_final_attn(tokens + read)

    iou_token = tokens[:, 0]
    mask_tokens = tokens[:, 1:]
    filters = [decoder.output_hypernetworks_mlps[mask](mask_tokens[:, mask]) for mask in MASKS]
    logits = _draw_masks(decoder, image, embedding.details, torch.stack(filters, dim=1))
    return logits, decoder.iou_prediction_head(iou_token)[:, MASKS.start :]


def _first_layer(
    layer: TwoWayAttentionBlock, initial: Tensor, embedding: Embedding
) -> tuple[Tensor, Tensor]:
    """The tokens attend to one another and to the image, and then the image attends to them."""
    tokens = layer.norm1(layer.self_attn(initial, initial, initial))
    reading = layer.cross_attn_token_to_image
    queries = _scaled_by_head(reading, reading.q_proj(tokens + initial))
    weights = torch.einsum("bthd,hdn->hbtn", queries, embedding.keys).softmax(dim=-1)
    read = torch.einsum("hbtn,hdn->bthd", weights, embedding.values)
    tokens = layer.norm2(tokens + reading.out_proj(read.flatten(2)))
    tokens = layer.norm3(tokens + layer.mlp(tokens))

    writing = layer.cross_attn_image_to_token
    keys = _scaled_by_head(writing, writing.k_proj(tokens + initial))
    scores = torch.einsum("bthd,hdn->bthn", keys, embedding.queries)
    return tokens, layer.norm4(_written(writing, scores, tokens).add_(embedding.image))


def _later_layer(
    layer: TwoWayAttentionBlock, tokens: Tensor, initial: Tensor, image: Tensor, positions: Tensor
) -> tuple[Tensor, Tensor]:
    """The same, where each prompt has an image of its own."""
    placed_tokens = tokens + initial
    tokens = layer.norm1(tokens + layer.self_attn(placed_tokens, placed_tokens, tokens))
    placed_image = image + positions
    read = _read_image(layer.cross_attn_token_to_image, tokens + initial, placed_image, image)
    tokens = layer.norm2(tokens + read)
    tokens = layer.norm3(tokens + layer.mlp(tokens))

    written = _write_image(layer.cross_attn_image_to_token, placed_image, tokens + initial, tokens)
    return tokens, layer.norm4(written.add_(image))


def _read_image(attention: Attention, tokens: Tensor, keys: Tensor, image: Tensor) -> Tensor:
    """Attention of the tokens to the image, without projecting its keys or its values."""
    queries = _scaled_by_head(attention, attention.q_proj(tokens))
    # The keys' bias is left out: it adds the same to all the scores of a query.
    key_weights = _by_head(attention, attention.k_proj.weight.T)
    folded = torch.einsum("bthd,chd->bthc", queries, key_weights)
    weights = _products(folded.flatten(1, 2), keys).softmax(dim=-1)

    gathered = (weights @ image).view(folded.shape)
    value_weights = _by_head(attention, attention.v_proj.weight.T)
    values = torch.einsum("bthc,chd->bthd", gathered, value_weights)
    output: Tensor = attention.out_proj(values.flatten(2) + attention.v_proj.bias)
    return output


def _write_image(attention: Attention, image: Tensor, placed: Tensor, tokens: Tensor) -> Tensor:
    """Attention of the image to the tokens, without projecting its queries."""
    keys = _scaled_by_head(attention, attention.k_proj(placed))
    query_weights = _by_head(attention, attention.q_proj.weight.T)
    folded = torch.einsum("bthd,chd->bthc", keys, query_weights)
    bias = (keys * _by_head(attention, attention.q_proj.bias)).sum(dim=-1, keepdim=True)
    scores = _products(folded.flatten(1, 2), image).view(*keys.shape[:3], -1).add_(bias)
    return _written(attention, scores, tokens)


def _written(attention: Attention, scores: Tensor, tokens: Tensor) -> Tensor:
    """What each place takes from the tokens. They are projected, and not the places' sums."""
    weights = scores.softmax(dim=1)
    values = _by_head(attention, attention.v_proj(tokens))
    output_weights = _by_head(attention, attention.out_proj.weight)
    outputs = torch.einsum("bthd,chd->bthc", values, output_weights)
    outputs = outputs + attention.out_proj.bias / attention.num_heads  # a head's weights sum to 1
    return torch.matmul(weights.flatten(1, 2).mT, outputs.flatten(1, 2))


def _draw_masks(
    decoder: MaskDecoder, image: Tensor, details: Sequence[Tensor], filters: Tensor
) -> Tensor:
    side = math.isqrt(image.shape[1])
    first_doubling, norm, _, second_doubling, _ = decoder.output_upscaling
    image = _doubled(first_doubling, image, *details[:1])
    image = functional.layer_norm(image, norm.weight.shape, norm.weight, norm.bias, norm.eps)
    image = functional.gelu(image)
    image = functional.gelu(_doubled(second_doubling, image, *details[1:]))

    # Each doubling left a place's 2×2 children next to one another. Put them in rows and columns.
    nested = _products(filters, image).view(-1, len(MASKS), side, side, 2, 2, 2, 2)
    in_rows = nested.permute(0, 1, 2, 4, 6, 3, 5, 7)
    return in_rows.reshape(-1, len(MASKS), 4 * side, 4 * side)


def _doubled(layer: nn.ConvTranspose2d, image: Tensor, detail: Tensor | None = None) -> Tensor:
    """A 2×2 transposed convolution of stride 2 is a linear layer with four outputs per token."""
    assert layer.bias is not None
    weight = layer.weight.permute(2, 3, 1, 0).flatten(0, 2)
    children = functional.linear(image, weight, layer.bias.repeat(4))
    children = children.view(len(image), -1, layer.out_channels)
    return children if detail is None else children.add_(detail)


def _by_head(attention: Attention, values: Tensor) -> Tensor:
    return torch.unflatten(values, -1, (attention.num_heads, -1))


def _scaled_by_head(attention: Attention, values: Tensor) -> Tensor:
    scaled: Tensor = _by_head(attention, values) * (values.shape[-1] / attention.num_heads) ** -0.5
    return scaled


def _products(few: Tensor, many: Tensor) -> Tensor:
    """few @ many.mT, for each prompt."""
    if not many.is_cpu:
        return few @ many.mT
    # On a processor, a batched product would first copy `many` to transpose it.
    pairs = zip(few, many.expand(len(few), -1, -1), strict=True)
    return torch.stack([functional.linear(left, right) for left, right in pairs])
