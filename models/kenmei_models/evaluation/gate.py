"""The slow lane: train a challenger, and compare it with the live model on records that neither has seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kenmei_models.encoder.device import on_gpu
from kenmei_models.encoder.training import Budget
from kenmei_models.evaluation.verdict import MIN_RESERVE, Outcome, Verdict
from kenmei_models.example import Example, distinct, set_aside
from kenmei_models.model import Model

RESERVE = 0.15
MAX_RESERVE = 2000
STOPPING = 0.05
MAX_STOPPING = 300
CONFIDENCE = 0.95
RESAMPLES = 2000
MIN_EPOCHS = 2
MAX_CPU_MINUTES = 60


def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The records that may be trained on, and the reserve."""
    return set_aside(distinct(examples), RESERVE, "reserve")


def reason_against(model: Model, examples: Sequence[Example], reserved: int, *, forced: bool) -> str | None:
    """Why not to fine-tune, if there is a reason."""
    if not model.can_fine_tune(examples):
        return "there are neither labelled records nor synonyms to learn from"
    if forced or model.options.method != "anchored":
        return None
    if reserved < MIN_RESERVE and not model.is_rich_in_names:
        return "there are too few records to tell whether it helps (--fine-tune overrides this)"
    if not on_gpu() and (minutes := MIN_EPOCHS * model.epoch_seconds(examples) / 60) > MAX_CPU_MINUTES:
        return f"it would take about {minutes:.0f} minutes on this CPU (--fine-tune overrides this)"
    return None


def challenge(
    live: Model,
    examples: Sequence[Example],
    reserve: Sequence[Example],
    *,
    progress: Callable[[float], None] = lambda done: None,
    extra: Callable[[Sequence[Example]], Sequence[Example]] = lambda examples: [],
    weight: Callable[[Example], float] = lambda example: 1.0,
) -> tuple[Model, Verdict]:
    """`live` with a newly fine-tuned network, and the verdict on it. `extra` makes more records to train on."""
    taught, held_out = set_aside(examples, min(STOPPING, MAX_STOPPING / max(len(examples), 1)), "stopping")
    if len(held_out) < MIN_RESERVE:  # too few to stop by
        taught, held_out = list(examples), []
    budget = Budget(live.options.minutes, live.options.epochs, rate=live.options.learning_rate, progress=progress)
    tuned: Any = live.fine_tune([*taught, *extra(taught)], held_out, budget)[0]
    reserve = reserve[-MAX_RESERVE:]
    if len(reserve) < MIN_RESERVE:
        return replace(live, tuned=tuned), Verdict("too few", live.measure_name, len(reserve))
    fast: Any = live.learn(examples, afresh=True)
    tuned, new_rows = fast.trial(tuned, reserve)
    _, live_rows = fast.trial(live.tuned, reserve)
    weights = np.array([[weight(example)] for example in reserve])
    return replace(live, tuned=tuned), compare(live, live_rows * weights, new_rows * weights)


def compare(model: Model, live: np.ndarray, challenger: np.ndarray) -> Verdict:
    """A paired bootstrap over the records' rows of counts."""
    draws = np.random.default_rng(0).integers(len(live), size=(RESAMPLES, len(live)))
    gains = np.array([model.measure(challenger[draw]) - model.measure(live[draw]) for draw in draws])
    chance = float(np.mean(gains > 0) + np.mean(gains == 0) / 2)
    outcome: Outcome = "better" if chance >= CONFIDENCE else "worse" if chance <= 1 - CONFIDENCE else "no different"
    return Verdict(outcome, model.measure_name, len(live), model.measure(live), model.measure(challenger), chance)
