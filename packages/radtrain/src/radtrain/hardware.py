"""The device, and the precision that it computes natively."""

from typing import Literal

import torch

from radcore import InputError

Precision = Literal["32-true", "16-mixed", "bf16-mixed"]


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or CUDA where there is one."""
    name = (name or ("cuda" if torch.cuda.is_available() else "cpu")).casefold()
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (name == kind or index.isdigit())):
        raise InputError(f"Unknown device {name!r}. Use cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"Device {name!r} is not available: PyTorch sees {torch.cuda.device_count()} CUDA devices.")
    return torch.device(name)


def training_precision(device: torch.device) -> Precision:
    """Mixed precision where the hardware has it. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return "bf16-mixed" if torch.cuda.get_device_capability(device)[0] >= 8 else "16-mixed"
    return "bf16-mixed" if torch.cpu.get_capabilities().get("avx512_bf16") else "32-true"
