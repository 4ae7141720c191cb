"""The one training loop, on Lightning."""

import math
import signal
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Callback, EarlyStopping, RichProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from rich.console import Console
from torch import Tensor, nn
from torch.utils.data import DataLoader

from radcore import InputError
from radcore.files import atomic_path
from radcore.modes import evaluating
from radtrain.cluster import Cluster, current_cluster
from radtrain.examples import Batch, Examples, Objective
from radtrain.hardware import pick_device, training_precision
from radtrain.logs import only_errors
from radtrain.schedule import Schedule, ramp


@dataclass(frozen=True)
class Epoch:
    """An epoch's mean losses, and its validation score if there is one."""

    losses: dict[str, float]
    score: float | None


def fit(
    model: nn.Module,
    objective: Objective,
    examples: Examples,
    schedule: Schedule,
    *,
    validate: Callable[[], float] | None = None,
    checkpoint: Path | None = None,
    device: torch.device | None = None,
    seed: int = 0,
    balance: str | None = None,
    ramped: Collection[str] = (),
) -> list[Epoch]:
    """Train `model` in place, and leave it on `device`.

    `validate` scores the model after each epoch, higher being better: training stops after `schedule.patience`
    epochs without a gain, and the best epoch's weights are kept. With a `checkpoint` file, the same call after a
    kill continues from the last finished epoch, to the same result on a CPU. The caller deletes that file.

    `balance` names a column of class labels, which every batch then holds equally often. The losses named in `ramped`
    count for nothing during the warm-up and then rise to their full weight; the history has them in full throughout.
    """
    device = device or pick_device()
    model.to(memory_format=torch.channels_last)
    task = _Task(model, objective, examples, schedule, validate, seed, balance, ramped)
    if cluster := current_cluster():
        follower = _Task(model, objective, examples, schedule, validate and _unscored, seed, balance, ramped)
        cluster.hand_out(lambda theirs: _train(follower, checkpoint, theirs.fabric.device, theirs))
    _train(task, checkpoint, device, cluster)
    if kept := task.best_state or task.average:
        model.load_state_dict(kept)
    model.to(device)
    return [Epoch(**epoch) for epoch in task.history]


def _unscored() -> float:
    """Stands in for `validate` in every process but the first, whose score they all receive."""
    return math.nan


def _train(task: "_Task", checkpoint: Path | None, device: torch.device, cluster: Cluster | None) -> None:
    callbacks: list[Callback] = [_Resumable(checkpoint)] if checkpoint else []
    if task.validate:
        patience = task.schedule.patience
        callbacks.insert(0, _Patience("score", mode="max", patience=patience, check_on_train_epoch_end=True))
    if showing := Console(stderr=True).is_terminal:
        callbacks.append(RichProgressBar(console_kwargs={"stderr": True}))
    alone = {"devices": [device.index or 0] if device.type == "cuda" else 1, "plugins": [LightningEnvironment()]}
    with _without_trace(task.model, device):
        task.model.train()
        trainer = lightning.Trainer(
            accelerator=device.type,
            precision=training_precision(device),
            max_epochs=task.schedule.epochs,
            gradient_clip_val=task.schedule.gradient_clip or None,
            reload_dataloaders_every_n_epochs=1,
            callbacks=callbacks,
            logger=False,
            enable_checkpointing=checkpoint is not None,
            enable_model_summary=False,
            enable_progress_bar=showing,
            **(cluster.trainer_options if cluster else alone),
        )
        resume_from = checkpoint if checkpoint and checkpoint.exists() else None
        try:
            trainer.fit(task, ckpt_path=resume_from, weights_only=True)
        except SIGTERMException as stop:
            raise SystemExit(128 + signal.SIGTERM) from stop  # Lightning's own exit status is 0


class _Task(lightning.LightningModule):
    def __init__(
        self,
        model: nn.Module,
        objective: Objective,
        examples: Examples,
        schedule: Schedule,
        validate: Callable[[], float] | None,
        seed: int,
        balance: str | None,
        ramped: Collection[str],
    ) -> None:
        super().__init__()
        self.model, self.objective, self.examples = model, objective, examples
        self.schedule, self.validate, self.seed = schedule, validate, seed
        self.balance, self.ramped = balance, ramped
        self.average: dict[str, Tensor] = {}
        self.history: list[dict[str, Any]] = []
        self.best_state: dict[str, Tensor] = {}
        self.loss_sums: dict[str, Tensor] = {}

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optimiser, rates = self.schedule.optimiser(self.model, int(self.trainer.estimated_stepping_batches))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": rates, "interval": "step"}}

    def train_dataloader(self) -> DataLoader[Batch]:
        draw = self.schedule.batch_size, self.seed, len(self.history)
        batches = (
            self.examples.balanced_batches(self.balance, *draw)
            if self.balance
            else self.examples.shuffled_batches(*draw)
        )
        on_cuda = self.trainer.strategy.root_device.type == "cuda"
        return DataLoader(self.examples, None, sampler=batches, pin_memory=on_cuda, num_workers=2 if on_cuda else 0)

    def training_step(self, batch: Batch) -> Tensor:
        # Seeded anew at each step, so that a resumed run draws the same numbers.
        torch.manual_seed(hash((self.seed, self.global_step)) + self.global_rank)
        losses = self.objective(batch)
        self.loss_sums = {name: self.loss_sums.get(name, 0) + loss.detach().float() for name, loss in losses.items()}
        share = ramp(self.global_step / self.trainer.estimated_stepping_batches)
        total = torch.stack([share * loss if name in self.ramped else loss for name, loss in losses.items()]).sum()
        self.log("loss", total, prog_bar=True, batch_size=1)
        return total

    def on_train_batch_end(self, outputs: object, batch: Batch, batch_idx: int) -> None:
        if not self.schedule.average_decay:
            return
        decay = self.schedule.decay_after(self.global_step)
        for name, value in self.model.state_dict().items():
            if name in self.average and value.is_floating_point():
                self.average[name] = self.average[name].to(value.device).lerp_(value, 1 - decay)
            else:
                self.average[name] = value.clone()

    def on_train_epoch_end(self) -> None:
        sums = {name: self.trainer.strategy.reduce(total) for name, total in self.loss_sums.items()}
        losses = {name: float(total) / self.trainer.num_training_batches for name, total in sums.items()}
        self.loss_sums = {}
        if not all(map(math.isfinite, losses.values())):
            raise InputError(
                f"Training diverged in epoch {self.current_epoch + 1} ({losses}). Lower the learning rate."
            )
        score = None
        if self.validate:
            with self._averaged():
                score = self.trainer.strategy.broadcast(self.validate())
            if not math.isfinite(score):
                raise InputError(f"The validation score of epoch {self.current_epoch + 1} is undefined.")
            self.log("score", score, prog_bar=True)
            if all(score > epoch["score"] for epoch in self.history):
                self.best_state = _copied(self.average or self.model.state_dict())
        self.history.append({"losses": losses, "score": score})

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        """Lend the model its average weights, if it has any."""
        own = _copied(self.model.state_dict()) if self.average else {}
        if own:
            self.model.load_state_dict(self.average)
        yield
        if own:
            self.model.load_state_dict(own)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(history=self.history, best_state=self.best_state, average=self.average)
        checkpoint["processes"] = self.trainer.world_size

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["processes"] != self.trainer.world_size:
            raise InputError(f"This training began on {checkpoint['processes']} devices, and must continue on as many.")
        self.history, self.best_state = checkpoint["history"], checkpoint["best_state"]
        self.average = checkpoint["average"]


def _copied(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: value.to("cpu", copy=True) for name, value in state.items()}


class _Patience(EarlyStopping):
    def on_train_start(self, trainer: lightning.Trainer, task: lightning.LightningModule) -> None:
        trainer.should_stop = self.wait_count >= self.patience  # killed after the stop was decided


class _Resumable(lightning.pytorch.callbacks.Checkpoint):
    """One file, replaced atomically. As a `Checkpoint`, it runs after the epoch's score and stop decision."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def on_train_epoch_end(self, trainer: lightning.Trainer, task: lightning.LightningModule) -> None:
        # Every process takes part, and only the first writes.
        with atomic_path(self.path) if trainer.is_global_zero else nullcontext(self.path) as scratch:
            trainer.save_checkpoint(scratch)


@contextmanager
def _without_trace(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Keep the model's modes and the global seed, and silence Lightning's advice about its own options."""
    cuda_devices = range(torch.cuda.device_count()) if device.type == "cuda" else []
    with evaluating(model), torch.random.fork_rng(cuda_devices), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        with only_errors("lightning.pytorch", "lightning.fabric"):
            yield
