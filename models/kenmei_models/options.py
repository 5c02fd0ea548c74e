"""What a user may choose about learning and suggesting."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Literal["anchored", "bert", "fill-mask"] = "anchored"  # of the slow lane
    alone: bool = False  # the slow lane answers without the fast one, as in the papers
    min_confidence: float = Field(0.0, ge=0, le=1)  # below it nothing is ticked
    all_related: bool = False  # every record has one of the subjects, however few they are
    minutes: float = Field(45, gt=0)  # the most that one fine-tuning may take
    learning_rate: float | None = Field(None, gt=0, lt=1)
    epochs: int | None = Field(None, ge=1)
