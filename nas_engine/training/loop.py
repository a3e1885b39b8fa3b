"""The one training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isfinite
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nas_engine.core.errors import Interrupted
from nas_engine.networks.resizing import channels_last, resized
from nas_engine.search.trials import Epoch, TrialSpec
from nas_engine.settings.config import Settings
from nas_engine.tasks.metrics import Scores
from nas_engine.training.batches import Batches
from nas_engine.training.checkpoints import Snapshot, State, Tally
from nas_engine.training.device import Device
from nas_engine.training.losses import LOSSES
from nas_engine.training.monitor import Monitor, TrialFailed
from nas_engine.training.optimisers import learning_rate, make_optimiser
from nas_engine.training.validation import validation_probabilities

CHECKPOINT_SECONDS = 10
# Shares of the time of a training that is short of it: on small images, and for validation.
HURRIED_UNTIL, HURRIED_VALIDATION = 0.6, 0.05
DIVERGED = "It diverged: the loss is no longer a number. Try a lower learning rate."


@dataclass
class Loop:
    spec: TrialSpec
    settings: Settings
    batches: Batches
    device: Device
    monitor: Monitor
    checkpoint: Path

    def fit(self, network: nn.Module, began: float, deadline: float) -> Tally:
        """Train `network` in place. `began` and `deadline` are times on the monotonic clock."""
        self.unsaved: Snapshot | None = None
        try:
            return self._fit(network, began, deadline)
        except (Interrupted, KeyboardInterrupt):
            self._save_checkpoint()
            raise

    def _fit(self, network: nn.Module, began: float, deadline: float) -> Tally:
        self.state = state = self._start(network)
        tally, keeps_best = state.tally, self.spec.role.keeps != "last"
        self.settled: Callable[[Tensor], Tensor] | None = None
        began -= tally.seconds
        deadline = min(deadline, began + (self.spec.training.seconds or inf))
        # The schedule has to end in time for one last validation.
        self.schedule_start = monotonic() - tally.seconds
        self.schedule_seconds = max(deadline - self.validation_seconds - self.schedule_start, 1e-6)
        saved = validated = monotonic()
        finished = False
        while not finished:
            train_loss, finished = self._train_epoch()
            tally.epochs += 1
            if finished or self._has_time_to_validate(validated):
                scores, select_by = self._validate(network), self.settings.select_by
                validated = monotonic()
                if not state.kept_weights or scores.rank(select_by) < tally.kept.rank(select_by):
                    tally.kept, tally.kept_epoch = scores, tally.epochs
                    state.kept_weights = _copy_weights(network) if keeps_best else {}
                epoch = Epoch(number=tally.epochs, train_loss=train_loss, val=scores)
                self.monitor.epoch_done(epoch)
            tally.seconds = monotonic() - began
            if not finished:
                self.unsaved = state.snapshot()
                self.monitor.between_epochs()
                if monotonic() - saved >= CHECKPOINT_SECONDS:
                    self._save_checkpoint()
                    saved = monotonic()
        if self.spec.role.keeps == "last if annealed" and self._annealed():
            tally.kept, tally.kept_epoch = scores, tally.epochs
        elif keeps_best:
            network.load_state_dict(state.kept_weights)
        return tally

    def _save_checkpoint(self) -> None:
        if self.unsaved:
            self.unsaved(self.checkpoint, self.monitor.fence)
            self.unsaved = None

    def _has_time_to_validate(self, last: float) -> bool:
        """A cycle is best at its end, so one that is behind its epochs validates less often."""
        by_epochs, by_time = self._by_epochs_and_time(0)
        is_due = monotonic() - last >= self.validation_seconds / HURRIED_VALIDATION
        return is_due or by_epochs >= by_time or not self._annealed()

    def _annealed(self) -> bool:
        one_cycle = self.settings.schedule == "one-cycle" and not self.spec.training.restart
        return one_cycle and not self.monitor.wrap_up()

    def _start(self, network: nn.Module) -> State:
        for parameter in network.to(self.device.where).parameters():
            parameter.data = channels_last(parameter.data)
        has_trunk = self.spec.architecture.scales_its_input
        optimiser = make_optimiser(
            network, self.settings, self.device.precision, self.batches.steps, has_trunk
        )
        is_float16 = self.device.precision == torch.float16
        scaler = torch.GradScaler(self.device.where.type, enabled=is_float16)
        initial = self._validate(network)
        if self.checkpoint.exists():
            return State.load(network, optimiser, scaler, self.checkpoint)
        # A finalist that only gets worse keeps the weights that it came with.
        kept = _copy_weights(network) if self.spec.role.is_finalist and self.spec.inherits else {}
        tally = Tally(initial_loss=initial.loss, kept=initial)
        return State(network, optimiser, scaler, tally, kept)

    def _train_epoch(self) -> tuple[float, bool]:
        """The mean loss, and whether the training is over."""
        tally, started = self.state.tally, monotonic()
        torch.manual_seed(self.spec.seed + tally.epochs)
        self.state.network.train()
        total, steps, finished = torch.zeros((), device=self.device.where), 0, False
        for images, labels in self.batches.epoch(tally.epochs):
            total += self._step(self._hurried(images, steps), labels, self._progress(steps))
            steps += 1
            if finished := self.monitor.wrap_up() or self._progress(steps) >= 1:
                break
        loss = total.item() / steps
        if not isfinite(loss):
            raise TrialFailed(DIVERGED)
        tally.train_images += steps * self.batches.size
        tally.train_seconds += monotonic() - started
        return loss, finished

    def _progress(self, steps: int) -> float:
        return max(self._by_epochs_and_time(steps))

    def _by_epochs_and_time(self, steps: int) -> tuple[float, float]:
        epochs = self.state.tally.epochs + steps / self.batches.steps
        by_time = (monotonic() - self.schedule_start) / self.schedule_seconds
        return epochs / (self.spec.training.epochs or inf), by_time

    def _hurried(self, images: Tensor, steps: int) -> Tensor:
        """A pretrained start that is short of time sees more images by starting on small ones."""
        by_epochs, by_time = self._by_epochs_and_time(steps)
        sides = self.spec.role.is_finalist and self.spec.architecture.hurried_sides
        if sides and by_epochs < by_time < HURRIED_UNTIL:
            return channels_last(resized(images, sides))
        return images

    def _step(self, images: Tensor, labels: Tensor, progress: float) -> Tensor:
        optimiser, scaler = self.state.optimiser, self.state.scaler
        rate = learning_rate(self.settings.schedule, self.spec.training, progress)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["boost"]
        forward = self._forward(progress)
        target = self.batches.data.store.task.target
        with self.device.autocast():
            loss = LOSSES[target.task](forward(images) + self.batches.logit_shifts, labels, target)
        optimiser.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        return loss.detach()

    def _forward(self, progress: float) -> Callable[[Tensor], Tensor]:
        network: Any = self.state.network
        if self.spec.architecture.settles and progress >= self.spec.role.settles_at:
            self.settled = self.settled or network.settled()
        return self.settled or network

    def _validate(self, network: nn.Module) -> Scores:
        started, data = monotonic(), self.batches.data
        probabilities = validation_probabilities(network, data, self.device, self.monitor)
        if not np.isfinite(probabilities).all():
            raise TrialFailed(DIVERGED)
        found = data.beside_truth(probabilities)
        scores = data.store.task.scores(found if self.settings.score_slices else found.scans())
        self.validation_seconds = monotonic() - started
        return scores


def _copy_weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}
