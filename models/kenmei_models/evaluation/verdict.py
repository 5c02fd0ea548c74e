"""What the gate found."""

from dataclasses import dataclass
from typing import Literal

MIN_RESERVE = 30
Outcome = Literal["better", "worse", "no different", "too few"]


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    measure: str
    reserved: int
    live: float | None = None
    challenger: float | None = None
    chance: float | None = None  # that the challenger is the better one

    def __str__(self) -> str:
        if self.outcome == "too few":
            return f"too few reserved records to tell ({self.reserved} of the {MIN_RESERVE} needed)"
        return (
            f"{self.outcome}: {self.measure} {self.challenger:.3f} against {self.live:.3f} "
            f"on {self.reserved} reserved records (better with a chance of {self.chance:.0%})"
        )
