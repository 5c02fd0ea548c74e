"""Training that goes on where a killed run stopped."""

import logging
import math
import time
from dataclasses import replace
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file

from kenmei_models.encoder.training import Budget, Course, Target, train

log = logging.getLogger(__name__)

SAVE_SECONDS = 120


def train_resumably(course: Course[Target], budget: Budget, checkpoint: Path) -> None:
    """A resumed run has the saved weights and what is left of the budget. Its optimiser warms up anew."""
    before = 0.0
    if checkpoint.exists():
        with safe_open(checkpoint, "pt") as saved:
            before = float(saved.metadata()["done"])
        course.network.load_state_dict(load_file(checkpoint), strict=False)
        log.info("Resuming from %.0f%%.", 100 * before)
    saved_at = time.monotonic()

    def progress(share: float) -> None:
        nonlocal saved_at
        done = before + (1 - before) * share
        if time.monotonic() - saved_at >= SAVE_SECONDS and done < 1:
            weights = {name: weight.data for name, weight in course.network.named_parameters() if weight.requires_grad}
            save_file(weights, draft := checkpoint.with_suffix(".draft"), {"done": str(done)})
            draft.replace(checkpoint)
            saved_at = time.monotonic()
        budget.progress(done)

    epochs = math.ceil((budget.epochs or course.epochs) * (1 - before))
    seed = budget.seed + math.ceil(1000 * before)  # not the same batches again
    train(course, replace(budget, minutes=budget.minutes * (1 - before), epochs=epochs, seed=seed, progress=progress))
