"""Several processes that train together on Lightning's DDP, of which only the first runs the program.

The first process hands each call of `fit` to the others. So it alone reads data sets, evaluates and writes results.
"""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import cloudpickle
import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies import ParallelStrategy
from lightning.pytorch.strategies import DDPStrategy
from torch import distributed

from radcore import InputError

Job = Callable[["Cluster"], object]
_LONGEST_PAUSE = timedelta(days=7)
_current: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


@dataclass(frozen=True)
class Cluster:
    """One process's view of all that train together."""

    fabric: Fabric
    devices: int
    nodes: int
    channel: distributed.ProcessGroup
    """Carries the jobs. Unlike the group that carries gradients, it may be silent for days."""

    @property
    def trainer_options(self) -> dict[str, Any]:
        """What joins a Lightning `Trainer` to these processes. An objective need not use every parameter."""
        assert isinstance(self.fabric.strategy, ParallelStrategy)
        strategy = DDPStrategy(
            cluster_environment=self.fabric.strategy.cluster_environment, find_unused_parameters=True
        )
        return {"devices": self.devices, "num_nodes": self.nodes, "strategy": strategy}

    def hand_out(self, job: Job | None) -> None:
        """Have every other process run a copy of `job`, with its tensors on that process's device. None ends them."""
        buffer = io.BytesIO()
        torch.save(job, buffer, pickle_module=cloudpickle)
        distributed.broadcast_object_list([buffer.getvalue()], src=0, group=self.channel)

    def serve(self) -> None:
        """Run the first process's jobs until it ends."""
        while True:
            message = [b""]
            distributed.broadcast_object_list(message, src=0, group=self.channel)
            moved = {"cuda:0": str(self.fabric.device)}
            if (job := torch.load(io.BytesIO(message[0]), map_location=moved, weights_only=False)) is None:
                return
            job(self)


def current_cluster() -> Cluster | None:
    """The cluster that this process leads, if any."""
    return _current.get()


@contextmanager
def training_together(device: torch.device, devices: int, nodes: int = 1) -> Iterator[None]:
    """Within the block, `fit` uses `devices` processes on each of `nodes` machines that share a file system.

    torchrun or SLURM starts the processes; on one machine without them, this starts the program again. Only the first
    process enters the block. The others exit when it ends, so put this first in the program.
    """
    if device.index or (device.type == "cuda" and devices > torch.cuda.device_count()):
        raise InputError(
            f"Training on {devices} devices starts at cuda:0, and PyTorch sees {torch.cuda.device_count()}."
        )
    started = int(os.environ.get("WORLD_SIZE") or os.environ.get("SLURM_STEP_NUM_TASKS") or devices)
    if started != devices * nodes:
        raise InputError(f"{started} processes run, not {devices} on each of {nodes} nodes. Use torchrun or srun.")
    fabric = Fabric(accelerator=device.type, devices=devices, num_nodes=nodes, strategy="ddp")
    fabric.launch()
    channel = distributed.new_group(backend="gloo", timeout=_LONGEST_PAUSE)
    assert isinstance(channel, distributed.ProcessGroup)
    cluster = Cluster(fabric, devices, nodes, channel)
    if not fabric.is_global_zero:
        try:
            cluster.serve()
        except RuntimeError as error:
            raise SystemExit(f"Process {fabric.global_rank} stopped: {str(error).splitlines()[0]}") from error
        distributed.destroy_process_group()
        raise SystemExit(0)
    token = _current.set(cluster)
    try:
        yield
    finally:
        _current.reset(token)
    cluster.hand_out(None)
    distributed.destroy_process_group()
