"""PyTorch as an expert sets it up: data in memory, batches augmented at once, channels-last,
the better precision, a fused optimiser and one cycle.
"""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn

from benchmarks import plain
from nas_engine.data.preparing.store import Store
from nas_engine.networks.resizing import LAYOUTS
from nas_engine.settings.config import Settings
from nas_engine.spaces.architecture import Architecture
from nas_engine.tasks.metrics import score
from nas_engine.training.device import open_device


def epochs(
    net: Architecture, settings: Settings, store: Store, rate: float, out: Path
) -> Iterator[float]:
    """Gives the validation AUC after each."""
    device, layout = open_device(), LAYOUTS[2 + len(net.sides)]
    is_slow_in_half = net.is_depthwise and device.where.type == "cpu"
    precision = torch.float32 if is_slow_in_half else device.precision
    autocast = torch.autocast(device.where.type, precision, precision != torch.float32)
    splits = store.split("train"), store.split("val")
    train, val = (
        torch.from_numpy(store.recipe.normalise(s.images)).to(device.where) for s in splits
    )
    labels = torch.from_numpy(splits[0].labels).to(device.where)
    model = plain.network(net).to(device.where, memory_format=layout)  # type: ignore[call-overload]
    if net.scales_its_input:
        model.take_images_of(store.recipe)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    size = settings.batch_size or 32
    steps = len(train) // size
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps * settings.search_epochs)
    for _ in range(settings.search_epochs):
        model.train()
        for rows in torch.randperm(len(train), device=device.where)[: steps * size].split(size):
            images = plain.moved(train[rows], settings).to(memory_format=layout)
            with autocast:
                loss = nn.functional.cross_entropy(model(images), labels[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        model.eval()
        with torch.no_grad(), autocast:
            logits = torch.cat([model(part.to(memory_format=layout)) for part in val.split(size)])
        yield score(splits[1].labels, logits.float().softmax(1).cpu().numpy()).auc or 0
    torch.save(model.state_dict(), out)
