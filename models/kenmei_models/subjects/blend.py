"""A fine-tuned network together with the weights that join it to the fast lane."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from kenmei_models.subjects import fill_mask
from kenmei_models.subjects.fusion import Fusion
from kenmei_models.subjects.reading import Signals
from kenmei_models.subjects.tuned import FLOOR, Classifier

PRIOR = {"fast": 0.7, "tuned": 0.3, "tuned_root": 0.0, "tuned_seen": 0.0, "seen": 0.0, "frequency": 0.0, "echo": 1.0}
BIAS = 1.0


def new_fusion() -> Fusion:
    return Fusion(PRIOR, BIAS)


def blend_signals(signals: Signals, fast_scores: torch.Tensor) -> Signals:
    """Where the network does not know a heading, the fast lane answers for it."""
    tuned = signals["tuned"].where(signals["tuned"].isfinite(), fast_scores.log_softmax(dim=1)).clamp(min=FLOOR)
    more = {"fast": fast_scores, "tuned": tuned, "tuned_root": (tuned / 2).exp(), "tuned_seen": tuned * signals["seen"]}
    return signals | more


@dataclass(frozen=True)
class Blend:
    classifier: Classifier | fill_mask.FillMask
    fusion: Fusion

    def save(self, folder: Path) -> None:
        self.classifier.save(folder)
        save_file(self.fusion.state_dict(), folder / "blend.safetensors")

    @classmethod
    def load(cls, folder: Path) -> "Blend":
        fusion = new_fusion()
        fusion.load_state_dict(load_file(folder / "blend.safetensors"))
        return cls((fill_mask.FillMask if (folder / fill_mask.FILE).exists() else Classifier).load(folder), fusion)
