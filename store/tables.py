"""The tables. They only store: values are checked by the types in `calls`.

A turn is addressed by its dataset's id and its position in source order; an item by its first turn's.
Both belong to one edition of a dataset, so decisions carry the lasting key as well.
"""

from typing import Any, ClassVar

from sqlalchemy import BigInteger, Index, Table
from sqlmodel import Field, SQLModel

REVISION = "0001"
_CLUSTERED = {"sqlite_with_rowid": False}


class _Row(SQLModel):
    __abstract__: ClassVar[bool]
    model_config: ClassVar[Any] = {"defer_build": True}  # no row is ever validated, and start-up is quicker

    def __init_subclass__(cls, **options: Any) -> None:
        """Queries use the tables alone, and mapping the classes for the ORM would slow every start."""
        super().__init_subclass__(**options)
        cls.__abstract__ = True


def _key() -> Any:
    return Field(primary_key=True, sa_column_kwargs={"autoincrement": False})


class SettingRow(_Row, table=True):
    __tablename__ = "setting"
    name: str = _key()
    value: str


class DatasetRow(_Row, table=True):
    __tablename__ = "dataset"
    id: int = _key()
    name: str
    state: str
    """`staged` while an import fills it, then `current`, and `retired` once an update replaces it."""
    touched: int = Field(sa_type=BigInteger)
    format: str
    origin: str
    content: str
    conventions: str
    questions: str
    item_count: int
    turn_count: int


class SourceChunkRow(_Row, table=True):
    """The imported files, byte for byte."""

    __tablename__ = "sourcechunk"
    dataset_id: int = _key()
    path: str = _key()
    number: int = _key()
    data: bytes


class ToolRow(_Row, table=True):
    __tablename__ = "tool"
    version: str = _key()
    body: str


class ItemRow(_Row, table=True):
    __tablename__ = "item"
    dataset_id: int = _key()
    position: int = _key()
    tools: str
    body: bytes


class TurnRow(_Row, table=True):
    """What scans and filters need of a turn, without opening its item."""

    __tablename__ = "turn"
    __table_args__ = (Index("turn_by_item", "dataset_id", "item"), _CLUSTERED)
    dataset_id: int = _key()
    position: int = _key()
    source: str
    item: str
    occurrence: int
    number: int
    turn_count: int
    record_id: str | None
    context: str
    gold_version: str
    gold_kind: str
    gold_tools: str
    tool_count: int
    tags: str


class TurnTextRow(_Row, table=True):
    __tablename__ = "turntext"
    dataset_id: int = _key()
    position: int = _key()
    folded: str


class RunRow(_Row, table=True):
    __tablename__ = "run"
    id: int = _key()
    dataset_id: int
    name: str
    state: str
    touched: int = Field(sa_type=BigInteger)
    details: str


class PredictionRow(_Row, table=True):
    __tablename__ = "prediction"
    run_id: int = _key()
    position: int = _key()
    outcome: str
    version: str
    ruling: str | None
    body: bytes


class VerdictRow(_Row, table=True):
    __tablename__ = "verdict"
    run_id: int = _key()
    judge: str = _key()
    variant: str = _key()
    """Empty for the rules alone, else the name of an LLM and its prompt."""
    position: int = _key()
    gold_version: str = _key()
    basis: str
    """A hash of the rules' version and the predictions."""
    judge_version: str
    status: str
    attribution: str | None
    subtype: str | None
    certain: bool
    body: str


class DecisionRow(_Row, table=True):
    __tablename__ = "decision"
    __table_args__ = (
        Index("decision_by_turn", "dataset_id", "position"),
        Index("decision_by_annotator", "annotator", "at"),
    )
    id: str = _key()
    annotator: str
    """The project's one spelling of the name in the body."""
    at: int = Field(sa_type=BigInteger)
    dataset: str
    dataset_id: int | None
    position: int | None
    """The turn's place in the current edition, if it is still there unchanged."""
    body: str
    """It is never updated."""


class LatestAnswerRow(_Row, table=True):
    """Derived from decisions, in their transaction: each person's latest answers."""

    __tablename__ = "standing"
    __table_args__ = (Index("standing_by_annotator", "dataset_id", "annotator", "position"), _CLUSTERED)
    dataset_id: int = _key()
    position: int = _key()
    question: str = _key()
    run: str = _key()
    annotator: str = _key()
    role: str = _key()
    against: str = _key()
    current: bool
    label: str
    subtype: str
    selection: str
    decision_id: str


class OutcomeRow(_Row, table=True):
    """Derived from decisions, in their transaction: where each question stands."""

    __tablename__ = "outcome"
    dataset_id: int = _key()
    position: int = _key()
    question: str = _key()
    run: str = _key()
    state: str
    answers: int
    label: str
    subtype: str
    gold: str | None
    decision_id: str | None


class RankRow(_Row, table=True):
    """A turn's place in each serving order."""

    __tablename__ = "rank"
    __table_args__ = (
        Index("rank_balanced", "dataset_id", "balanced"),
        Index("rank_suspect", "dataset_id", "suspect"),
        Index("rank_random", "dataset_id", "random"),
        _CLUSTERED,
    )
    dataset_id: int = _key()
    position: int = _key()
    tier: int
    """0 for the suspicious fifth, 1 for the rest."""
    balanced: int
    suspect: int
    random: int


class SuspicionRow(_Row, table=True):
    """Why a turn's source gold is suspected. Turns that raise no doubt have no row."""

    __tablename__ = "doubt"
    dataset_id: int = _key()
    position: int = _key()
    findings: str
    suspicion: float
    reasons: str


class AssignmentRow(_Row, table=True):
    """Under a plan: how many answers a turn needs, and from whom first. No row means outside the sample."""

    __tablename__ = "assignment"
    __table_args__ = (_CLUSTERED,)
    dataset_id: int = _key()
    position: int = _key()
    wanted: int
    annotators: str
    """Names, each between two line breaks."""


class AttachmentRow(_Row, table=True):
    """What belongs to a turn besides decisions: an unfinished edit, a proposal with its trace."""

    __tablename__ = "attachment"
    dataset_id: int = _key()
    position: int = _key()
    kind: str = _key()
    name: str = _key()
    body: str


class ModelReplyRow(_Row, table=True):
    __tablename__ = "modelreply"
    key: str = _key()
    body: bytes


class LeaseRow(_Row, table=True):
    """A request that one worker is making, so that no other makes it too."""

    __tablename__ = "lease"
    key: str = _key()
    holder: str
    until: int = Field(sa_type=BigInteger)


def table_of(model: type[SQLModel]) -> Table:
    columns = {name: getattr(model, name) for name in model.model_fields}
    for name, column in columns.items():
        column.name = column.key = name
    extras = getattr(model, "__table_args__", ())
    indexes = [extra for extra in extras if isinstance(extra, Index)]
    options: dict[str, Any] = _CLUSTERED if _CLUSTERED in extras else {}
    return Table(str(model.__tablename__), SQLModel.metadata, *columns.values(), *indexes, **options)


SETTING = table_of(SettingRow)
DATASET = table_of(DatasetRow)
SOURCE_CHUNK = table_of(SourceChunkRow)
TOOL = table_of(ToolRow)
ITEM = table_of(ItemRow)
TURN = table_of(TurnRow)
TURN_TEXT = table_of(TurnTextRow)
RUN = table_of(RunRow)
PREDICTION = table_of(PredictionRow)
VERDICT = table_of(VerdictRow)
DECISION = table_of(DecisionRow)
STANDING = table_of(LatestAnswerRow)
OUTCOME = table_of(OutcomeRow)
RANK = table_of(RankRow)
DOUBT = table_of(SuspicionRow)
ASSIGNMENT = table_of(AssignmentRow)
ATTACHMENT = table_of(AttachmentRow)
MODEL_REPLY = table_of(ModelReplyRow)
LEASE = table_of(LeaseRow)
