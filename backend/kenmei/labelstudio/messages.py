"""What Label Studio sends. Fields that kenmei has no use for, its secrets among them, are dropped here."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

Json = dict[str, Any]
OWN_ID = "kenmei-"  # begins kenmei's model versions and result ids
Id = Annotated[int, Field(ge=0, lt=2**63)]
Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]
ProjectKey = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}(\.[0-9]{1,18})?$")]
Items = Annotated[
    list[Json],
    BeforeValidator(
        lambda items: [item for item in items if isinstance(item, dict)] if isinstance(items, list) else items or []
    ),
]


class Message(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Stamped(Message):
    id: Id
    created_at: Time | None = None
    updated_at: Time = Field(default_factory=lambda: datetime.now(UTC))


class Prediction(Message):
    id: Id
    model_version: Any = None
    result: Any = None
    score: Any = None


class Annotation(Stamped):
    result: Items = Field(default_factory=list)
    task: Id | None = None
    was_cancelled: bool = False
    ground_truth: bool = False
    lead_time: float | None = None
    parent_prediction: Id | None = None

    @property
    def unreviewed(self) -> bool:
        """Made by "Create Annotations From Predictions" and not edited since. `bulk_created` does not tell."""
        copied = self.parent_prediction is not None or any(str(i.get("id")).startswith(OWN_ID) for i in self.result)
        edited = self.created_at is not None and (self.updated_at - self.created_at).total_seconds() > 2
        return copied and not edited and self.lead_time is None and not any("origin" in item for item in self.result)


class Task(Stamped):
    data: Json = Field(default_factory=dict)
    annotations: list[Annotation] = Field(default_factory=list)
    predictions: list[Prediction] = Field(default_factory=list)


class Project(Stamped):
    title: str | None = None
    label_config: str | None = None
    sampling: str | None = None
    model_version: str | None = None
    min_annotations_to_start_training: int = 0

    @property
    def key(self) -> str:
        """As /setup and /predict name the project."""
        return f"{self.id}.{int(self.created_at.timestamp())}" if self.created_at else str(self.id)


class Setup(Message):
    project: ProjectKey
    config: str = Field(alias="schema")
    extra_params: Any = None


class Context(Message):
    result: Items = Field(default_factory=list)


class Parameters(Message):
    context: Context | None = None


class Predict(Message):
    project: ProjectKey
    label_config: str | None = None
    tasks: list[Any]  # unchecked, so that a bad one cannot spoil its batch
    params: Parameters | None = None


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class Event(Message):
    action: str
    project: Project
    annotation: Annotated[list[Annotation], BeforeValidator(_listed)] = Field(default_factory=list)
    task: Annotated[list[Task], BeforeValidator(_listed)] = Field(default_factory=list)
    annotations: list[Annotation] = Field(default_factory=list)
    tasks: list[Task] = Field(default_factory=list)
