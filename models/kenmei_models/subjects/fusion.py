"""One small model that turns the signals of a record's candidates into calibrated probabilities."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from kenmei_models.encoder.device import device, on_device
from kenmei_models.subjects.reading import Signals

HIDDEN = 24
MIN_RECORDS_FOR_HIDDEN = 300
STIFFNESS = 12.0  # how firmly the weights hold to the prior
HIDDEN_STIFFNESS = 12.0
STEPS = 60


class Fusion(torch.nn.Module):
    """Candidates compete with each other and with "none of them", whose score is zero.

    The score is linear in the signals and starts from fixed weights. With enough records, a hidden layer
    adds to it. A logistic regression on each candidate's share then gives its probability.
    """

    centre: torch.Tensor
    spread: torch.Tensor

    def __init__(self, prior: Mapping[str, float], bias: float = 0.0) -> None:
        super().__init__()
        self.names = list(prior)
        self._prior, self._bias = on_device(list(prior.values()), np.float32), bias
        width = len(prior)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.change = torch.nn.Parameter(torch.zeros(width))
        self.gain = torch.nn.Parameter(torch.zeros(()))
        self.shift = torch.nn.Parameter(torch.zeros(()))
        self.inner = torch.nn.Parameter(torch.zeros(2, width, HIDDEN))
        self.inner_bias = torch.nn.Parameter(torch.zeros(HIDDEN))
        self.outer = torch.nn.Parameter(torch.zeros(HIDDEN))
        self.calibration = torch.nn.Parameter(torch.zeros(3))
        self.to(device())

    def _stack(self, signals: Signals) -> torch.Tensor:
        return torch.stack([signals[name] for name in self.names], dim=-1)

    def _scores(self, prior: torch.Tensor, standard: torch.Tensor, *, deep: bool = True) -> torch.Tensor:
        scores = prior * self.gain.exp() + standard @ self.change + self.shift
        if deep:
            context = standard.amax(dim=1, keepdim=True) @ self.inner[1] + self.inner_bias
            scores = scores + torch.tanh(standard @ self.inner[0] + context) @ self.outer
        return scores

    def _inputs(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return features @ self._prior + self._bias, (features - self.centre) / self.spread

    def _odds(self, scores: torch.Tensor) -> torch.Tensor:
        shares = _log_shares(scores)[:, 1:].clamp(max=-1e-4)
        odds = shares - torch.log(-torch.expm1(shares))
        slope, absolute, offset = self.calibration
        return slope.exp() * odds + absolute * logsigmoid(scores) + offset

    def forward(self, signals: Signals) -> tuple[torch.Tensor, torch.Tensor]:
        """Scores and probabilities, records by candidates."""
        with torch.no_grad():
            scores = self._scores(*self._inputs(self._stack(signals)))
            return scores, self._odds(scores).sigmoid()

    def fit(self, signals: Signals, right: np.ndarray, *, deep: bool = True) -> "Fusion":
        """`signals` must be out of fold: computed without the record that they describe."""
        features, targets = self._stack(signals), on_device(right, np.float32)
        self.centre = features.mean(dim=(0, 1))
        self.spread = features.std(dim=(0, 1), correction=0).clamp(min=0.1)
        prior, standard = self._inputs(features)
        wanted = torch.cat([(targets.sum(dim=1, keepdim=True) == 0).float(), targets], dim=1)
        wanted /= wanted.sum(dim=1, keepdim=True)
        deep = deep and len(features) >= MIN_RECORDS_FOR_HIDDEN
        if deep:
            self.inner.data.copy_(0.03 * torch.randn(self.inner.shape, generator=torch.Generator().manual_seed(0)))

        def ranking_loss() -> torch.Tensor:
            loss = -(wanted * _log_shares(self._scores(prior, standard, deep=deep))).sum()
            hidden = self.inner.square().sum() + self.outer.square().sum()
            linear = STIFFNESS * self.change.square().sum() + 3 * self.gain**2 + self.shift**2 / 2
            return loss + linear + HIDDEN_STIFFNESS * hidden

        _minimise(
            ranking_loss, [weight for weight in self.parameters() if weight is not self.calibration], len(features)
        )
        scores = self._scores(prior, standard).detach()

        def calibration_loss() -> torch.Tensor:
            loss = binary_cross_entropy_with_logits(self._odds(scores), targets, reduction="sum")
            return loss + (self.calibration.square() * on_device([8, 8, 2])).sum()

        _minimise(calibration_loss, [self.calibration], len(features))
        return self


def _log_shares(scores: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.pad(scores, (1, 0)).log_softmax(dim=1)


def _minimise(loss: Callable[[], torch.Tensor], parameters: list[torch.nn.Parameter], records: int) -> None:
    optimizer = torch.optim.LBFGS(parameters, max_iter=STEPS, history_size=20, line_search_fn="strong_wolfe")

    def objective() -> torch.Tensor:
        optimizer.zero_grad()
        value = loss() / records
        value.backward()
        return value

    optimizer.step(objective)
