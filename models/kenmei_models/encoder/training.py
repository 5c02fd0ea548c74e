"""The one training loop."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch

from kenmei_models.encoder.device import compute_dtype, device, flops
from kenmei_models.encoder.network import Ids, batches

Target = TypeVar("Target")
WARM_UP = 0.08
PATIENCE = 2
STEP_TOKENS = {"cpu": 2048, "cuda": 6144}  # at most; a GPU takes no less time for a smaller step
EFFICIENCY = 0.8  # of a training step, against a bare matrix product


@dataclass(frozen=True)
class Budget:
    """`progress` gets the share done after every step, and may raise to cancel."""

    minutes: float = 45
    epochs: int | None = None
    seed: int = 0
    progress: Callable[[float], None] = lambda done: None
    rate: float | None = None


@dataclass(frozen=True)
class Course(Generic[Target]):
    """What a network is to learn."""

    network: torch.nn.Module
    samples: Sequence[tuple[Ids, Target]]
    loss: Callable[[Sequence[Ids], Sequence[Target]], torch.Tensor]
    score: Callable[[], float]  # on held-out records, for early stopping
    epochs: int
    rate: float
    head_rate: float  # for parameters outside the pretrained body


@dataclass(frozen=True)
class History:
    scores: tuple[float, ...]  # after each epoch
    seconds: float

    @property
    def best_epoch(self) -> int:
        return len(self.scores) - self.scores[::-1].index(max(self.scores))


def epoch_seconds(tokens: int, width: int, layers: int) -> float:
    """An estimate for this machine: six operations a weight and token, and 12 d² weights a layer."""
    return tokens * 6 * 12 * width**2 * layers / (flops() * EFFICIENCY)


def train(course: Course[Target], budget: Budget) -> History:
    """AdamW in mixed precision, with early stopping. The schedule ends when the epochs or the minutes do."""
    network = course.network.to(device())
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    rates = {True: budget.rate or course.rate, False: max(course.head_rate, budget.rate or 0)}
    groups = [
        {"params": weights, "peak": rate}
        for in_body, rate in rates.items()
        if (weights := [weight for name, weight in trained.items() if ("body." in name) == in_body])
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
    scaler = torch.amp.GradScaler(device().type, enabled=compute_dtype() == torch.float16)
    shuffler = random.Random(budget.seed)
    torch.manual_seed(budget.seed)
    epochs = budget.epochs or course.epochs
    start = time.monotonic()
    scores: list[float] = []
    best: dict[str, torch.Tensor] = {}
    done = 0.0
    for epoch in range(epochs):
        network.train()
        steps = _steps(course.samples, shuffler)
        for number, step in enumerate(steps):
            done = max((epoch + (number + 0.5) / len(steps)) / epochs, (time.monotonic() - start) / 60 / budget.minutes)
            if done >= 1 and number:
                break
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * max(0, min(done / WARM_UP, (1 - done) / (1 - WARM_UP)))
            with _mixed_precision():
                loss = course.loss([ids for ids, _ in step], [target for _, target in step])
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(trained.values(), 1.0)
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            budget.progress(min(done, 1))
        network.eval()
        with torch.no_grad(), _mixed_precision():
            scores.append(course.score())
        if scores[-1] >= max(scores):
            best = {name: weight.detach().clone() for name, weight in trained.items()}
        if done >= 1 or len(scores) - History(tuple(scores), 0).best_epoch >= max(PATIENCE, epochs // 3):
            break
    network.load_state_dict(best, strict=False)
    return History(tuple(scores), time.monotonic() - start)


def _mixed_precision() -> torch.autocast:
    return torch.autocast(device().type, compute_dtype(), enabled=compute_dtype() != torch.float32)


def _steps(samples: Sequence[tuple[Ids, Target]], shuffler: random.Random) -> list[list[tuple[Ids, Target]]]:
    """Shuffled batches of similar length. Little data gets small batches, so that an epoch has enough steps."""
    mixed = shuffler.sample(list(samples), len(samples))
    lengths = [len(ids) for ids, _ in mixed]
    tokens = min(max(sum(lengths) // 150, 4 * sum(lengths) // max(len(lengths), 1), 128), STEP_TOKENS[device().type])
    steps = [[mixed[index] for index in batch] for batch in batches(lengths, tokens)]
    shuffler.shuffle(steps)
    return steps
