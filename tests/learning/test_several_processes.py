"""Training in two processes, which stand for two GPUs."""

import multiprocessing
import os
import time
from datetime import timedelta

import torch
from torch import distributed, nn
from torch.optim.optimizer import register_optimizer_step_post_hook

from uavcrop.learning.loop import Trainer
from uavcrop.learning.options import Recipe

USUAL_TIMEOUT_S = 0.1


class SlowToValidate:
    """It takes longer than the usual timeout, as a large data set does."""

    metric = "score"

    def loss(self, network, batch):
        return (network(batch) - 1).square().mean()

    def score(self, network):
        time.sleep(5 * USUAL_TIMEOUT_S)
        return 1.0


def shorten_the_usual_timeout(optimiser, arguments, keywords):
    """The gradients have been exchanged by now, so a busy computer does no harm."""
    distributed.distributed_c10d._set_pg_timeout(timedelta(seconds=USUAL_TIMEOUT_S))


def train(rank, folder):
    torch.set_num_threads(1)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(MASTER_ADDR="127.0.0.1", OMP_NUM_THREADS="1")
    distributed.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    register_optimizer_step_post_hook(shorten_the_usual_timeout)

    trainer = Trainer(Recipe(steps=1, batch_size=2, cached_views=0), torch.device("cpu"), folder)
    trainer.begin({}, overwrite=False)
    network = nn.Linear(3, 1)
    trainer.fit(network, torch.randn(4, 3), SlowToValidate())
    trainer.finish()
    torch.save(network.state_dict(), folder / f"{rank}.pt")


def test_a_process_waits_for_as_long_as_another_validates(tmp_path):
    # torch refuses to train in a fork of a process in which an earlier test has trained.
    context = multiprocessing.get_context("spawn")
    processes = [context.Process(target=train, args=(rank, tmp_path)) for rank in (0, 1)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    torch.testing.assert_close(torch.load(tmp_path / "0.pt"), torch.load(tmp_path / "1.pt"))
