import math
from dataclasses import replace

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from uavcrop.farmland.vlm.checkpoint import load_checkpoint, take_over
from uavcrop.farmland.vlm.fusion import Fecf, Ugaa
from uavcrop.farmland.vlm.kinds import IGNORE
from uavcrop.farmland.vlm.loss import training_loss
from uavcrop.farmland.vlm.model import Prediction, UgffVlm
from uavcrop.learning.checkpoints import learnt_state, load_learnt_state, save_checkpoint
from uavcrop.runtime.errors import InputError

SEEDED = torch.Generator().manual_seed(0)
PIXELS = {"pixels": torch.randint(255, (2, 3, 64, 64), dtype=torch.uint8, generator=SEEDED)}
PROMPTS = ["Segment the farmland.", "Green Terraces. Segment the farmland."]


def filled(module, value):
    for parameter in module.parameters():
        torch.nn.init.constant_(parameter, value)
    return module


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


def test_ugaa_by_hand():
    guided, confidence = filled(Ugaa(2, 1), 0.5)(torch.tensor([[1.0, 3.0]]))
    # Each first layer gives 2, or 2.5 with its bias; each second layer halves that.
    expected = 1 - sigmoid(0.5 * 2.5 + 0.5)
    assert confidence.item() == pytest.approx(expected)
    assert guided.item() == pytest.approx(sigmoid(0.5 * 1) * expected * 1)


def test_fecf_by_hand():
    fecf = filled(Fecf(1), 0.5)
    visual = torch.tensor([[[[1.0, 3.0]]]])
    text = torch.tensor([[2.0]])
    # The spectrum is (4, -2)/√2, with phases 0 and π. T = 2 has 2√2 at the origin.
    omega = sigmoid(0.5 * 3 / 2**0.5)
    level = 0.5 * 2 + omega * 0.5 * 2
    # Half of the way from π to 0, the second frequency is imaginary and leaves the real part.
    fused = fecf(visual, text).flatten().tolist()
    assert fused == pytest.approx([1 + level, 3 + level], abs=1e-6)

    torch.nn.init.zeros_(fecf.phase_gain)
    fused = fecf(visual, text).flatten().tolist()
    assert fused == pytest.approx([0.5 + level, 3.5 + level], abs=1e-6)


def test_fecf_has_finite_gradients_on_a_flat_map_in_bfloat16():
    visual = torch.ones(1, 2, 4, 4, requires_grad=True)
    text = torch.zeros(1, 2, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        Fecf(2)(visual.bfloat16(), text).square().sum().backward()
    assert visual.grad.isfinite().all()
    assert text.grad.isfinite().all()


def test_the_loss_by_hand():
    prediction = Prediction(torch.zeros(1, 1, 3), torch.tensor(0.25), None)
    loss = training_loss(prediction, torch.tensor([[[1, 0, IGNORE]]]))
    assert loss.item() == pytest.approx(0.25 + 2 * math.log(2) + 0.5 / 3)


def test_gradients_reach_what_trains_and_nothing_frozen(tiny):
    model = UgffVlm(tiny).train()
    target = (PIXELS["pixels"][:, 0] > 99).byte()
    training_loss(model(PIXELS, PROMPTS), target).backward()
    gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    language_parts = ["lora_B", "seg_input", "seg_output", "ugaa.uncertainty", "ugaa.scaling"]
    for part in [*language_parts, "fecf", "phase_gain", "decoder"]:
        reached = [gradient for name, gradient in gradients.items() if part in name]
        assert all(gradient.isfinite().all() for gradient in reached), part
        assert any(gradient.any() for gradient in reached), part
    frozen = {name for name in gradients if "backbone" in name and "lora" not in name}
    assert all(gradients[name] is None for name in frozen)
    assert frozen.isdisjoint(learnt_state(model))


@pytest.mark.parametrize("switches", [{}, {"ugaa": False}, {"fecf": False}, {"language": False}])
@torch.no_grad()
def test_the_prompt_matters_and_a_saved_model_repeats_itself(tiny, tmp_path, switches, monkeypatch):
    monkeypatch.setattr("uavcrop.farmland.vlm.checkpoint.fast_dtype", lambda device: torch.float32)
    model = UgffVlm(replace(tiny, **switches)).eval()
    logits = model(PIXELS, PROMPTS).logits
    prompt_matters = not torch.equal(logits, model(PIXELS, PROMPTS[::-1]).logits)
    assert prompt_matters == model.config.language

    save_checkpoint(model, tmp_path / "model.safetensors", model.config, {})
    loaded = load_checkpoint(tmp_path, torch.device("cpu"))
    assert torch.equal(loaded(PIXELS, PROMPTS).logits, logits)


@pytest.mark.parametrize("language", [True, False])
@torch.no_grad()
def test_taking_language_away_or_adding_it_keeps_the_images_features(tiny, tmp_path, language):
    def decoded(model):
        for name, parameter in model.named_parameters():
            if name.endswith("text_gain"):
                parameter.zero_()
        return model.eval()(PIXELS, PROMPTS).logits

    first = UgffVlm(replace(tiny, language=language))
    save_checkpoint(first, tmp_path / "model.safetensors", first.config, {})
    second = UgffVlm(replace(tiny, language=not language))
    take_over(second, tmp_path)
    torch.testing.assert_close(decoded(second), decoded(first), atol=1e-5, rtol=0)


@torch.no_grad()
def test_every_tensor_follows_the_model_to_its_device(tiny):
    """Fake tensors hold no values, but refuse to be mixed with those of another device."""
    model = UgffVlm(tiny).eval()
    with FakeTensorMode(allow_non_fake_inputs=True):
        tensors = {**dict(model.named_parameters()), **dict(model.named_buffers())}
        on_gpu = {
            name: torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda")
            for name, tensor in tensors.items()
        }
        pixels = torch.empty(2, 3, 64, 64, dtype=torch.uint8, device="cuda")
        prediction = torch.func.functional_call(model, on_gpu, ({"pixels": pixels}, PROMPTS))
    assert prediction.logits.device.type == "cuda"
    assert prediction.logits.shape == (2, 64, 64)


def test_missing_short_and_mismatched_checkpoints(tiny, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        load_checkpoint(tmp_path, torch.device("cpu"))
    path = tmp_path / "model.safetensors"
    save_checkpoint(UgffVlm(replace(tiny, fecf=False)), path, tiny, {})
    with pytest.raises(InputError, match="does not fit"):
        load_learnt_state(UgffVlm(tiny), tmp_path)
    (tmp_path / "short").write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="cut short"):
        load_checkpoint(tmp_path / "short", torch.device("cpu"))
