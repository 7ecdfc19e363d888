"""The optimisation loop for any network, on accelerate, with a saved state to resume from."""

import logging
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader, Dataset, Subset

from uavcrop.learning.cache import ViewCache
from uavcrop.learning.checkpoints import FILE_NAME, load_learnt_state, save_learnt_state
from uavcrop.learning.history import History
from uavcrop.learning.options import Recipe
from uavcrop.learning.work_folder import FOLDER_NAME, WorkFolder
from uavcrop.runtime.devices import fast_dtype
from uavcrop.runtime.errors import OutputError
from uavcrop.runtime.progress import Progress, silent, tracked

log = logging.getLogger(__name__)

HISTORY_FILE = "history.json"
LOADER_START = "spawn"  # forked processes would share their place in each open image file
LONGEST_WAIT = timedelta(days=7)  # in effect for ever; the launcher ends all if one process fails


class Objective(Protocol):
    """What a network is trained for."""

    @property
    def metric(self) -> str:
        """The name of the validation score, such as `miou`."""

    def loss(self, network: Any, batch: Any) -> Tensor:
        """The number to lower.

        Args:
            network: It may be wrapped for several devices, so it can only be called.
            batch: Examples stacked by torch's data loader, on the network's device.
        """

    def score(self, network: Any) -> float:
        """The validation score. Higher is better.

        Args:
            network: The network itself, in evaluation mode.
        """


def learning_rate_factor(step: int, warmup_steps: int, steps: int) -> float:
    """Linear warm-up, then linear decay to zero, as in DeepSpeed's WarmupDecayLR.

    Args:
        step: How many steps are done.
        warmup_steps: How many the warm-up takes. It never takes more than half of the run.
        steps: How many there are in all.
    """
    warmup_steps = min(warmup_steps, steps // 2)
    if step < warmup_steps:
        return (step + 1) / warmup_steps
    return (steps - step) / (steps - warmup_steps)


class Trainer:
    """One training run: `begin`, build the network, `fit` it, save it, and `finish`.

    Under accelerate's launcher every process makes these calls, and only the main one writes.

    Args:
        recipe: How to train.
        device: The kind of device to train on.
        output: The checkpoint's folder, which also holds the run while it is unfinished.
        progress: Who hears of the progress.
    """

    def __init__(
        self, recipe: Recipe, device: torch.device, output: Path, progress: Progress = silent
    ) -> None:
        self._recipe = recipe
        self._work = WorkFolder(output / FOLDER_NAME)
        self._accelerator = Accelerator(
            cpu=device.type == "cpu",
            mixed_precision="bf16" if fast_dtype(device) == torch.bfloat16 else "no",
            gradient_accumulation_steps=recipe.accumulation,
        )
        self._progress = progress if self.is_main else silent
        # One process may validate for hours, and a GPU's own collectives time out in ten minutes.
        self._waiting_group: Any = None
        if self._accelerator.num_processes > 1:
            self._waiting_group = distributed.new_group(backend="gloo", timeout=LONGEST_WAIT)

    @property
    def is_main(self) -> bool:
        """Whether this is the process that writes."""
        return bool(self._accelerator.is_main_process)

    @property
    def device(self) -> torch.device:
        """This process's device."""
        return torch.device(self._accelerator.device)

    @property
    def _examples_per_step(self) -> int:
        per_process = self._recipe.batch_size * self._recipe.accumulation
        return per_process * int(self._accelerator.num_processes)

    @property
    def examples(self) -> int:
        """How many the whole run draws."""
        return self._recipe.steps * self._examples_per_step

    def earlier_stage(self, name: str, recipe: Recipe) -> "Trainer":
        """A run within this one, once this has begun. It is resumed and deleted with this one.

        Args:
            name: That of its folder.
            recipe: How to train. Its accumulation is this run's, since accelerate has only one.
        """
        return Trainer(recipe, self.device, self._work.path / name, self._progress)

    def begin(self, job: Mapping[str, Any], *, overwrite: bool) -> None:
        """Claim the work folder, and seed torch for the network that is built next.

        Args:
            job: All the data and settings, in JSON's types. Only the same job is resumed.
            overwrite: Whether to throw away another job's unfinished run.
        """
        if self.is_main:
            self._work.claim(job, overwrite=overwrite)
        self._wait_for_everyone()
        set_seed(self._recipe.seed)

    def cache_views(self, prepare: Callable[[int], dict[str, Tensor]]) -> ViewCache:
        """Prepare the recipe's cached views, but no more than the run will draw.

        Args:
            prepare: Gives the tensors of the view with a number.
        """
        cache = ViewCache(self._work.views, min(self._recipe.cached_views, self.examples))
        own = range(self._accelerator.process_index, cache.count, self._accelerator.num_processes)
        for view in tracked(own, "Preparing views", self._progress):
            if not cache.has(view):
                cache.store(view, prepare(view))
        self._wait_for_everyone()
        return cache

    def fit(self, network: nn.Module, examples: Dataset[Any], objective: Objective) -> History:
        """Train, from the latest saved state if any. The network ends with its best weights.

        Args:
            network: Its parameters that require a gradient are trained.
            examples: An endless series, in which item n depends on n and the seed alone.
            objective: The loss and the validation score.
        """
        recipe = self._recipe
        self._work.path.mkdir(parents=True, exist_ok=True)
        state = self._work.latest_state
        history = History(objective.metric)
        if state:
            history = History.read(state / HISTORY_FILE, objective.metric)

        trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        optimiser = torch.optim.AdamW(
            trainable, recipe.learning_rate, recipe.betas, weight_decay=recipe.weight_decay
        )
        batches = self._batches_after(history.step, examples)
        wrapped, optimiser, batches = self._accelerator.prepare(network, optimiser, batches)
        self._keep_frozen_parts_out_of_states(network)
        if state:
            log.info("Resuming after step %d.", history.step)
            self._accelerator.load_state(str(state))

        wrapped.train()
        losses = []
        for batch in batches:
            self._set_learning_rate(optimiser, history.step)
            with self._accelerator.accumulate(wrapped):
                loss = objective.loss(wrapped, batch)
                self._descend(loss, optimiser, trainable)
            losses.append(loss.item())
            if not self._accelerator.sync_gradients:
                continue  # the step needs more passes
            history.step += 1
            self._progress("Training", history.step, recipe.steps)
            if history.step % recipe.validate_every == 0 or history.step == recipe.steps:
                if self.is_main:
                    self._validate(network, objective, history, fmean(losses))
                self._wait_for_everyone()
                self._save_state(history)
                losses.clear()

        if self.is_main:
            load_learnt_state(network, self._work.best_weights(history.best_step))
        network.eval()
        return history

    def finish(self) -> None:
        """Delete the work folder. Call this once the checkpoint is safely written."""
        if self.is_main:
            try:
                self._work.remove()
            except OutputError as error:
                log.warning("%s", error)

    def _wait_for_everyone(self) -> None:
        if self._waiting_group is not None:
            distributed.barrier(self._waiting_group)

    def _batches_after(self, step: int, examples: Dataset[Any]) -> DataLoader[Any]:
        first = step * self._examples_per_step
        remaining = Subset(examples, range(first, self.examples))
        loaders = self._recipe.loaders
        return DataLoader(
            remaining,
            self._recipe.batch_size,
            num_workers=loaders,
            multiprocessing_context=LOADER_START if loaders else None,
            # Without a generator of its own, a loader would draw from the one that dropout uses.
            generator=torch.Generator(),
        )

    def _set_learning_rate(self, optimiser: torch.optim.Optimizer, step: int) -> None:
        factor = learning_rate_factor(step, self._recipe.warmup_steps, self._recipe.steps)
        for group in optimiser.param_groups:
            group["lr"] = self._recipe.learning_rate * factor

    def _descend(
        self, loss: Tensor, optimiser: torch.optim.Optimizer, trainable: list[nn.Parameter]
    ) -> None:
        """Add up the gradients. accelerate lets the optimiser act on a step's last pass only."""
        self._accelerator.backward(loss)
        if self._accelerator.sync_gradients:
            self._accelerator.clip_grad_norm_(trainable, self._recipe.max_gradient_norm)
        optimiser.step()
        optimiser.zero_grad()

    def _validate(
        self, network: nn.Module, objective: Objective, history: History, loss: float
    ) -> None:
        network.eval()
        with torch.no_grad():
            score = objective.score(network)
        network.train()
        log.info(
            "Step %d: loss %.3f, validation %s %.4f", history.step, loss, history.metric, score
        )
        history.add_validation(loss, score)
        if history.best_step == history.step:
            save_learnt_state(network, self._work.best_weights(history.step))

    def _save_state(self, history: History) -> None:
        self._accelerator.save_state(str(self._work.new_state))
        self._wait_for_everyone()
        if self.is_main:
            history.write(self._work.new_state / HISTORY_FILE)
            self._work.keep_new_state(history.step)
        self._wait_for_everyone()

    def _keep_frozen_parts_out_of_states(self, network: nn.Module) -> None:
        """accelerate would store a whole backbone each time. It skips what a hook clears."""

        def save(networks: list[Any], weights: list[Any], folder: str) -> None:
            if weights and self.is_main:
                save_learnt_state(network, Path(folder, FILE_NAME))
            weights.clear()

        def load(networks: list[Any], folder: str) -> None:
            if networks:
                load_learnt_state(network, Path(folder))
            networks.clear()

        self._accelerator.register_save_state_pre_hook(save)
        self._accelerator.register_load_state_pre_hook(load)
