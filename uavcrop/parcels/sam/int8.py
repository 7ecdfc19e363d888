"""Linear layers in 8-bit integers, for processors that lack bfloat16.

SAM's activations have a few channels and a few tokens that are far larger than the rest, and one
scale for them all would round the rest away. So each channel is centred, part of its spread is
moved into the weights, as in SmoothQuant, and each token gets a scale of its own. All of that is
measured on the tile at hand, so there is no calibration data.

Products of integers are exact, and each other sum here comes out the same on any number of threads.
"""

import torch
from torch import Tensor, nn

ZERO_STEP = 128  # oneDNN takes activations without a sign
ACTIVATION_STEPS = 127
WEIGHT_STEPS = 63  # AVX2 adds two products in 16 bits, which 2 × 255 × 63 does not overflow
SAMPLE_STRIDE = 17  # tokens; it shares no factor with a tile's side, so every column is sampled
TINY = 1e-6  # keeps a flat channel or token from dividing by zero


def has_int8_kernels() -> bool:
    """Whether this processor and this build of torch can run `Int8Linear` quickly."""
    return bool(torch.backends.mkldnn.is_available() and torch.cpu._is_avx2_supported())


def convert_to_int8(network: nn.Module) -> None:
    """Replace each linear layer with an `Int8Linear`.

    Args:
        network: It is changed in place.
    """
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Linear):
            network.set_submodule(name, Int8Linear(module))


class Int8Linear(nn.Module):
    """A linear layer on the CPU whose product is taken in integers.

    Args:
        layer: The float32 layer, whose weights are kept.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = layer.weight
        self.bias = layer.bias
        _, self._weight_spread = _mean_and_spread(layer.weight[::SAMPLE_STRIDE])

    def forward(self, tokens: Tensor) -> Tensor:
        """The layer's output (..., outputs).

        Args:
            tokens: float32 (..., inputs), all of one tile.
        """
        rows = tokens.flatten(0, -2)
        mean, spread = _mean_and_spread(rows[::SAMPLE_STRIDE])
        smoothing = (spread / self._weight_spread).sqrt()
        bias = self.bias + (self.weight * mean).sum(dim=1)

        activations = (rows - mean).div_(smoothing)
        token_scales = _row_scales(activations, ACTIVATION_STEPS)
        # Adding a half makes the conversion round to the nearest.
        activation_steps = activations.div_(token_scales).add_(ZERO_STEP + 0.5).to(torch.uint8)

        weights = self.weight * smoothing
        weight_scales = _row_scales(weights, WEIGHT_STEPS)
        weight_steps = weights.div_(weight_scales).round_().to(torch.int8)

        products = _integer_products(activation_steps, weight_steps, weight_scales.flatten())
        return products.mul_(token_scales).add_(bias).view(*tokens.shape[:-1], -1)


def _mean_and_spread(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Of each column. In float64 the order of the sums does not show in a float32."""
    precise = rows.double()
    mean = precise.mean(dim=0)
    spread = (precise - mean).square_().mean(dim=0).sqrt()
    return mean.float(), spread.float().clamp_min(TINY)


def _row_scales(rows: Tensor, steps: int) -> Tensor:
    """(rows, 1): the size of a step, such that each row's largest magnitude is the last step."""
    largest = torch.maximum(rows.amax(dim=1, keepdim=True), -rows.amin(dim=1, keepdim=True))
    return largest.clamp_min(TINY) / steps


def _integer_products(activation_steps: Tensor, weight_steps: Tensor, scales: Tensor) -> Tensor:
    """(activation_steps − ZERO_STEP) @ weight_steps.T × scales, as float32.

    These are the operators that torch's compiler emits for int8. `torch.ao`'s layers are
    deprecated, and `torch._int_mm` is a plain loop on AVX2.
    """
    packed = torch.ops.onednn.qlinear_prepack(weight_steps, list(activation_steps.shape))
    products: Tensor = torch.ops.onednn.qlinear_pointwise(
        qx=activation_steps,
        x_scale=1.0,
        x_zero_point=ZERO_STEP,
        qw=packed,
        w_scale=scales,
        w_zero_point=torch.zeros(len(scales), dtype=torch.long),
        bias=None,
        output_scale=1.0,
        output_zero_point=0,
        output_dtype=torch.float32,
        post_op_name="none",
        post_op_args=[],
        post_op_algorithm="",
    )
    return products
