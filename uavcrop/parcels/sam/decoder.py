"""SAM's mask decoder, rearranged for many prompts on one image.

The stock decoder projects thousands of image tokens for every prompt, only to compare them with
seven prompt tokens. Folding those projections into the seven gives the same result for a fraction
of the work.
"""

import torch
from segment_anything.modeling import MaskDecoder
from segment_anything.modeling.transformer import Attention
from torch import Tensor
from torch.nn import functional


def decode(
    decoder: MaskDecoder, image: Tensor, positions: Tensor, prompts: Tensor
) -> tuple[Tensor, Tensor]:
    """Image tokens and their positions (1, n², 256) and prompt tokens (prompts, 2, 256) to
    mask logits (prompts, 3, 4n, 4n) and predicted IoU (prompts, 3)."""
    outputs = torch.cat([decoder.iou_token.weight, decoder.mask_tokens.weight])
    anchors = torch.cat([outputs.expand(len(prompts), -1, -1), prompts], dim=1)
    tokens, transformer = anchors, decoder.transformer
    for layer in transformer.layers:
        if layer.skip_first_layer_pe:
            tokens = layer.self_attn(tokens, tokens, tokens)
        else:
            tokens = tokens + layer.self_attn(tokens + anchors, tokens + anchors, tokens)
        tokens = layer.norm1(tokens)
        placed = image + positions
        read = _read_image(layer.cross_attn_token_to_image, tokens + anchors, placed, image)
        tokens = layer.norm2(tokens + read)
        tokens = layer.norm3(tokens + layer.mlp(tokens))
        written = _write_image(layer.cross_attn_image_to_token, placed, tokens + anchors, tokens)
        image = layer.norm4(written.add_(image))
    read = _read_image(
        transformer.final_attn_token_to_image, tokens + anchors, image + positions, image
    )
    tokens = transformer.norm_final_attn(tokens + read)
    # Output 0 is SAM's answer to an unambiguous prompt, which one point never is.
    filters = [decoder.output_hypernetworks_mlps[k](tokens[:, k + 1]) for k in (1, 2, 3)]
    masks = _draw_masks(decoder, image, torch.stack(filters, dim=1))
    return masks, decoder.iou_prediction_head(tokens[:, 0])[:, 1:]


def _by_head(attention: Attention, values: Tensor) -> Tensor:
    return torch.unflatten(values, -1, (attention.num_heads, -1))


def _products(few: Tensor, many: Tensor) -> Tensor:
    """few @ many.mT. A batched product would first copy `many` to transpose it."""
    pairs = zip(few, many.expand(len(few), -1, -1), strict=True)
    return torch.stack([functional.linear(left, right) for left, right in pairs])


def _read_image(attention: Attention, queries: Tensor, keys: Tensor, image: Tensor) -> Tensor:
    query = _by_head(attention, attention.q_proj(queries))
    key_weight = _by_head(attention, attention.k_proj.weight.T)
    folded = torch.einsum("bthd,chd->bthc", query * query.shape[-1] ** -0.5, key_weight)
    weights = _products(folded.flatten(1, 2), keys).softmax(dim=-1)
    gathered = (weights @ image).view(folded.shape)
    values = torch.einsum(
        "bthc,chd->bthd", gathered, _by_head(attention, attention.v_proj.weight.T)
    )
    output: Tensor = attention.out_proj(values.flatten(2) + attention.v_proj.bias)
    return output


def _write_image(attention: Attention, queries: Tensor, keys: Tensor, tokens: Tensor) -> Tensor:
    key = _by_head(attention, attention.k_proj(keys))
    key = key * key.shape[-1] ** -0.5
    folded = torch.einsum("bthd,chd->bthc", key, _by_head(attention, attention.q_proj.weight.T))
    bias = (key * _by_head(attention, attention.q_proj.bias)).sum(dim=-1, keepdim=True)
    scores = _products(folded.flatten(1, 2), queries).view(*key.shape[:3], -1).add_(bias)
    value = _by_head(attention, attention.v_proj(tokens))
    values = torch.einsum("bthd,chd->bthc", value, _by_head(attention, attention.out_proj.weight))
    values = values + attention.out_proj.bias / attention.num_heads  # each head's weights sum to 1
    return torch.matmul(scores.softmax(dim=1).flatten(1, 2).mT, values.flatten(1, 2))


def _draw_masks(decoder: MaskDecoder, image: Tensor, filters: Tensor) -> Tensor:
    """A 2×2 transposed convolution of stride 2 is a linear layer with four outputs per token."""
    first, norm, _, second, _ = decoder.output_upscaling
    for layer in (first, second):
        weight = layer.weight.permute(2, 3, 1, 0).flatten(0, 2)
        image = functional.linear(image, weight, layer.bias.repeat(4))
        image = image.view(len(filters), -1, layer.out_channels)
        if layer is first:
            image = functional.layer_norm(
                image, norm.weight.shape, norm.weight, norm.bias, norm.eps
            )
        image = functional.gelu(image)
    side = round((image.shape[1] / 16) ** 0.5)
    masks = _products(filters, image).view(-1, 3, side, side, 2, 2, 2, 2)
    return masks.permute(0, 1, 2, 4, 6, 3, 5, 7).reshape(-1, 3, 4 * side, 4 * side)
