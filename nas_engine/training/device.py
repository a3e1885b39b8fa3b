"""Choosing the device, and setting the process up to train fast on it."""

import ctypes
import platform
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import torch

from nas_engine.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class Device:
    where: torch.device
    # What a trial computes in. Its weights, and the exported model, are always float32.
    precision: torch.dtype

    def __str__(self) -> str:
        if self.where.type == "cuda":
            name = torch.cuda.get_device_name(self.where)
        else:
            processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
            name = f"{processor} CPU, {torch.get_num_threads()} thread(s)"
        return f"{name}, {str(self.precision).removeprefix('torch.')}"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.where.type, self.precision, self.precision != torch.float32)


@cache
def open_device(name: str | None = None) -> Device:
    """CUDA when present, else the CPU, unless `name` says otherwise."""
    device = _named(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    # Loaded on first use otherwise, which would take seconds from the first trial's time.
    for module in ("torch._dynamo", "sklearn.metrics"):
        import_module(module)
    if device.type == "cuda":
        # Or each worker would also hold memory on the first GPU.
        torch.cuda.set_device(device.index or 0)
        torch.backends.cudnn.deterministic = True
        has_bfloat16 = torch.cuda.get_device_capability(device)[0] >= 8
        return Device(device, torch.bfloat16 if has_bfloat16 else torch.float16)
    _keep_freed_memory()
    # Emulated bfloat16 is slower than float32.
    capabilities = torch.cpu.get_capabilities()
    has_bfloat16 = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return Device(device, torch.bfloat16 if has_bfloat16 else torch.float32)


def gpu_names() -> list[str]:
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def _named(name: str) -> torch.device:
    gpus = gpu_names()
    if name not in ["cpu", *gpus, *(["cuda"] if gpus else [])]:
        raise InputError(f"Device {name} is not here. Choose from: {', '.join(['cpu', *gpus])}.")
    return torch.device(name)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so each step would fault its pages in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
