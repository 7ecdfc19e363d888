"""SAM 2.1 for single images: Hiera, and the first SAM's decoder with a few parts more."""

from collections.abc import Mapping
from typing import Any

from segment_anything.modeling import MaskDecoder, PromptEncoder, TwoWayTransformer
from torch import Tensor, nn
from torch.nn import functional

from uavcrop.parcels.options import TILE_PX
from uavcrop.parcels.sam.hiera import Hiera

WIDTH = 256
TOKEN_PX = 16


class Sam2(nn.Module):
    """The network, with random weights.

    Args:
        config: The `backbone_config` of a model's `config.json`.
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        self.backbone = Hiera(config)
        coarsest_first = reversed(config["embed_dim_per_stage"])
        self.neck = nn.ModuleList(nn.Conv2d(width, WIDTH, 1) for width in coarsest_first)
        self.conv_s0 = nn.Conv2d(WIDTH, WIDTH // 8, 1)
        self.conv_s1 = nn.Conv2d(WIDTH, WIDTH // 4, 1)
        self.no_memory_embedding = nn.Parameter(self.conv_s0.weight.new_zeros(1, 1, WIDTH))
        self.obj_score_token = nn.Embedding(1, WIDTH)
        tokens = TILE_PX // TOKEN_PX
        self.prompt_encoder = PromptEncoder(WIDTH, (tokens,) * 2, (TILE_PX,) * 2, mask_in_chans=16)
        transformer = TwoWayTransformer(depth=2, embedding_dim=WIDTH, num_heads=8, mlp_dim=2048)
        self.mask_decoder = MaskDecoder(transformer_dim=WIDTH, transformer=transformer)
        self.mask_decoder.iou_prediction_head.sigmoid_output = True

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """The embeddings of normalised `pixels`, and their details at two finer scales.

        All are (tiles, channels, rows, cols).
        """
        finest, fine, middle, coarsest = self.backbone(pixels)
        above = functional.interpolate(_through(coarsest, self.neck[0]), scale_factor=2)
        return [
            _through(middle, self.neck[1]) + above + self.no_memory_embedding.view(-1, 1, 1),
            _through(fine, self.neck[2], self.conv_s1),
            _through(finest, self.neck[3], self.conv_s0),
        ]


def _through(tokens: Tensor, *convolutions: Any) -> Tensor:
    """1×1 convolutions in a row are one linear layer, which spares the wide maps between them."""
    first, *others = convolutions
    weight, bias = first.weight.flatten(1), first.bias
    for other in others:
        mixing = other.weight.flatten(1)
        weight, bias = mixing @ weight, mixing @ bias + other.bias
    return functional.linear(tokens, weight, bias).permute(0, 3, 1, 2)
