"""The paper's small convolutional network, on features spread over soft quantile bins.

torch takes seconds to import, so that waits until a network is needed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from uavcrop.crops.classifiers.protocol import State
from uavcrop.crops.options import PAPER_TOP, ModelOptions
from uavcrop.runtime.threads import one_torch_thread

if TYPE_CHECKING:
    from torch import nn

AUTO_TOP: int | None = PAPER_TOP  # it pools its input to three columns, so more features blur
TAKES_DISCRIMINANT = False

BINS = 8  # the rows of the paper's input
# The paper gives no schedule. This one was chosen by trial.
MIN_STEPS = 300
MIN_EPOCHS = 10
BATCH = 64
LEARNING_RATE = 0.01
WEIGHT_DECAY = 1e-3
ROWS_AT_ONCE = 4096


def soft_bins(features: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """(samples, 1, BINS, features): each value shared between the two quantiles around it."""
    bins = np.arange(BINS)
    pairs = zip(features.T, centres.T, strict=True)
    places = np.stack([np.interp(column, knots, bins) for column, knots in pairs], axis=1)
    nearness = 1 - np.abs(places[:, None, None] - bins[:, None])
    return np.asarray(nearness.clip(0), np.float32)


def fit(features: np.ndarray, codes: np.ndarray, options: ModelOptions, *, trial: bool) -> State:
    import torch

    from uavcrop.runtime.devices import pick_device

    device = pick_device(options.device)
    if device.type == "mps":  # it pools over other windows than the processor, which predicts
        device = torch.device("cpu")
    centres = np.quantile(features, (np.arange(BINS) + 0.5) / BINS, axis=0)
    inputs = torch.from_numpy(soft_bins(features, centres)).to(device)
    targets = torch.tensor(codes, device=device)
    random = np.random.default_rng(options.seed)
    with one_torch_thread(), torch.enable_grad():
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(options.seed)
            network = _network(int(codes.max()) + 1).to(device)
        optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        for _ in range(max(MIN_STEPS, MIN_EPOCHS * len(codes) // BATCH)):
            batch = random.choice(len(codes), min(BATCH, len(codes)), replace=False)
            loss = torch.nn.functional.cross_entropy(network(inputs[batch]), targets[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    return {"centres": centres, **weights}


def probabilities(state: State, features: np.ndarray, classes: int) -> np.ndarray:
    import torch

    weights = {name: torch.tensor(value) for name, value in state.items() if name != "centres"}
    inputs = torch.from_numpy(soft_bins(features, state["centres"]))
    with one_torch_thread(), torch.no_grad():
        network = _network(classes)
        network.load_state_dict(weights)
        chances = [network(batch).softmax(dim=1) for batch in inputs.split(ROWS_AT_ONCE)]
    return torch.cat(chances).double().numpy()


def check(state: State, features: int, classes: int) -> None:
    """torch checks every shape itself."""


def _network(classes: int) -> nn.Sequential:
    """The paper's layers (section 3.3)."""
    from torch import nn

    return nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3, padding=1),
        nn.ReLU(),
        nn.AdaptiveMaxPool2d(3),
        nn.Flatten(),
        nn.Linear(72, 32),
        nn.ReLU(),
        nn.Linear(32, classes),
    )
