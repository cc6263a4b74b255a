import dataclasses
import enum
import itertools
import math
from collections import deque
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar
from uuid import UUID, uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    PlainSerializer,
    PrivateAttr,
    RootModel,
    SecretStr,
    computed_field,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic.dataclasses import dataclass as checked_dataclass
from sqlalchemy.orm import registry
from sqlmodel import Field as Column
from sqlmodel import Session, SQLModel, create_engine

from quiesce import InvalidValue, LimitExceeded
from quiesce.model.codec.codec import codec_for

MOMENT = datetime(2030, 1, 2, 3, 4, 5, 678, tzinfo=UTC)
ID = UUID("0190a1b2-c3d4-7e5f-8a9b-0c1d2e3f4a5b")
T = TypeVar("T")


class Colour(enum.Enum):
    RED = "red"
    BLUE = 2


class Aliased(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, serialize_by_alias=True, extra="forbid")
    order_id: int
    note: str = Field(validation_alias="in", serialization_alias="out")

    @computed_field
    def twice(self) -> int:
        return self.order_id * 2


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)
    at: datetime
    total: Decimal
    id: UUID
    pair: tuple[int, Colour]


class StrictBlob(Strict):
    data: bytes


class Attachment(BaseModel):
    """Its fields are named as parts of Pydantic's schema are."""

    type: str = "file"
    metadata: dict[str, bytes] = {}
    default: list[bytes] = []


class Stamped(BaseModel):
    day: Annotated[
        date,
        BeforeValidator(lambda it: datetime.strptime(it, "%d/%m/%Y").date() if isinstance(it, str) else it),
        PlainSerializer(lambda it: it.strftime("%d/%m/%Y"), when_used="json"),
    ]


class Page(BaseModel, Generic[T]):
    items: list[T]


@dataclasses.dataclass(frozen=True, slots=True)
class Line:
    price: Decimal
    at: datetime | None = None


class Point(NamedTuple):
    x: int
    at: date


class Entry(TypedDict):
    at: datetime
    note: NotRequired[str]


class Book(TypedDict, total=False):
    entries: list[Entry]
    last: Entry | None


class Yes(BaseModel):
    kind: Literal["yes"] = "yes"


class No(BaseModel):
    kind: Literal["no"] = "no"


class Table(SQLModel, registry=registry()):
    pass


class Payment(Table, table=True):
    id: int | None = Column(default=None, primary_key=True)
    at: datetime
    total: Decimal
    ref: UUID = Column(alias="reference", default=ID)
    blob: bytes = b""


class Statement(BaseModel):
    latest: Payment
    by_name: dict[str, list[Payment]]


class Pair(NamedTuple):
    payment: Payment
    count: int


def rebuilt(annotation, value, limit=2**21):
    text, value = codec_for(annotation).round_trip(value, "the value", limit)
    assert text.isascii() and "\0" not in text
    return value


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


STRICT = {"at": MOMENT, "total": Decimal("1.10"), "id": ID, "pair": (1, Colour.BLUE)}
TYPED = [
    (datetime, MOMENT),
    (datetime, datetime(2030, 1, 2)),
    (tuple[date, time, timedelta], (date(2030, 1, 2), time(3, 4), timedelta(days=400, microseconds=1))),
    (Decimal, Decimal("12345678901234567890.10")),
    (UUID, ID),
    (bytes, b"\xff\x00\xfe"),
    (list[bytes | str], [b"a", "a"]),
    (list[Colour], [Colour.RED, Colour.BLUE]),
    (dict[Colour, int], {Colour.RED: 1}),
    (dict[int, set[UUID]], {1: {ID}}),
    (Path, Path("/a/b")),
    (HttpUrl, HttpUrl("https://example.com/a")),
    (int, 10**40),
    (float | int, 1.0),
    (Aliased, Aliased.model_validate({"orderId": 1, "in": "x"})),
    (Strict, Strict(**STRICT)),
    (StrictBlob, StrictBlob(**STRICT, data=b"\x80")),
    (Attachment, Attachment(metadata={"a": b"\xff"}, default=[b"\xfe"])),
    (Stamped, Stamped(day="02/01/2030")),
    (Page[Line], Page[Line](items=[Line(Decimal("1.50"), MOMENT)])),
    (RootModel[list[date]], RootModel[list[date]]([date(2030, 1, 2)])),
    (Line | None, Line(Decimal("1"))),
    (Line | None, None),
    (Point, Point(1, date(2030, 1, 2))),
    (Entry, {"at": MOMENT}),
    (list[Book], [{}, {"entries": [{"at": MOMENT, "note": "a"}], "last": None}]),
    (list[Yes | No], [No(), Yes()]),
    (str, "a\0b\u2028é😀"),
]


@pytest.mark.parametrize(("annotation", "value"), TYPED, ids=lambda it: str(getattr(it, "__name__", "-")))
def test_a_typed_value_is_rebuilt_exactly(annotation, value):
    found = rebuilt(annotation, value)
    assert found == value
    assert type(found) is type(value)
    assert annotation is not Decimal or str(found) == str(value)


@pytest.mark.parametrize(("annotation", "value"), TYPED, ids=lambda it: str(getattr(it, "__name__", "-")))
def test_a_large_value_is_rebuilt_as_a_small_one_is(annotation, value):
    pair = (value, "x" * 20_000)
    assert rebuilt(tuple[annotation, str], pair) == pair


class Hooked(BaseModel, extra="allow"):
    line: Annotated[Line, BeforeValidator(lambda it: Line(Decimal(it)))]
    choice: Annotated[Yes | No, Field(discriminator="kind")]
    _hooks: list[str] = PrivateAttr(default_factory=list)

    def model_post_init(self, context):
        self._hooks.append("post_init")

    @model_validator(mode="after")
    def note(self):
        self._hooks.append(type(self).__name__)
        return self


class OwnInit(BaseModel):
    count: int

    def __init__(self, count):
        super().__init__(count=count + 1)


def test_a_large_value_goes_through_its_models_own_code_once():
    text = '[{"line": "1", "choice": {"kind": "no"}, "extra": 1}, {"count": 1}]'
    codec = codec_for(tuple[Hooked, OwnInit])
    hooked, own = codec.decode(text + " " * 20_000, "the value")
    assert (hooked, own) == codec.decode(text, "the value")
    assert (hooked._hooks, hooked.model_extra, own.count) == (["post_init", "Hooked"], {"extra": 1}, 2)


@checked_dataclass
class Basket:
    items: list[Line]


@pytest.mark.parametrize("holder", [Page[Line], Basket])
def test_only_the_first_bad_item_of_a_large_value_is_looked_at(holder):
    text = '[{"items": [' + "{}," * 10_000 + "{}]}]"
    with pytest.raises(InvalidValue, match=r"does not fit its type: 0\.items\.0\.price: Field required$"):
        codec_for(list[holder]).decode(text, "the value")


@pytest.mark.parametrize(
    ("annotation", "wrap", "unwrap"),
    [
        (Payment, lambda it: it, lambda it: it),
        (Payment | None, lambda it: it, lambda it: it),
        (list[Payment], lambda it: [it], lambda it: it[0]),
        (deque[Payment], lambda it: deque([it]), lambda it: it[0]),
        (Pair, lambda it: Pair(it, 1), lambda it: it.payment),
        (Page[Payment], lambda it: Page[Payment](items=[it]), lambda it: it.items[0]),
        (Statement, lambda it: Statement(latest=it, by_name={"a": [it]}), lambda it: it.by_name["a"][0]),
    ],
)
@pytest.mark.parametrize("blob", [b"", b"\xff"])
def test_a_table_model_is_validated_wherever_it_is(annotation, wrap, unwrap, blob):
    payment = Payment(id=1, at=MOMENT, total=Decimal("9.90"), blob=blob)
    payment.ref = UUID(int=5)
    found = unwrap(rebuilt(annotation, wrap(payment)))
    assert type(found) is Payment
    assert (found.id, found.at, found.total, found.ref, found.blob) == (1, MOMENT, Decimal("9.90"), UUID(int=5), blob)


@pytest.mark.parametrize(("text", "cause"), [('{"at":"soon","total":"1"}', "at:"), ("{}", "total:"), ("5", "fit")])
def test_a_table_model_refuses_what_does_not_fit(text, cause):
    with pytest.raises(InvalidValue, match=cause):
        codec_for(Payment).decode(text, "the value")


def test_an_expired_row_is_loaded_or_refused_and_never_stored_empty():
    engine = create_engine("sqlite://")
    Table.metadata.create_all(engine)
    with Session(engine) as session:
        session.add(row := Payment(at=MOMENT, total=Decimal(2)))
        session.commit()
        assert rebuilt(Payment, row).id == 1
        session.expire(row)
    engine.dispose()
    with pytest.raises(InvalidValue, match=r"session\.refresh"):
        rebuilt(Payment, row)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=10,
    )
)
def test_plain_json_needs_no_type(value):
    assert repr(rebuilt(Any, value)) == repr(value)
    assert repr(rebuilt(list[Any], [value])) == repr([value])


@pytest.mark.parametrize("value", [MOMENT, Decimal(1), b"", (1,), {1}, {1: 2}, [Colour.RED], {"a": Yes()}, object()])
def test_anything_else_without_a_type_is_refused_with_the_advice(value):
    with pytest.raises(InvalidValue, match="annotate the function or pass type="):
        rebuilt(Any, value)


@pytest.mark.parametrize(
    ("annotation", "value", "cause"),
    [
        (Any, [math.nan], "NaN"),
        (float, math.inf, "NaN or infinity"),
        (dict, {"a": math.nan}, "NaN"),
        (Page[float], Page[float](items=[math.nan]), "NaN"),
        (Any, "\ud800", "lone surrogate"),
        (Any, {"\udfff": 1}, "lone surrogate"),
        (list[str], ["\ud800"], "lone surrogate"),
        (SecretStr, SecretStr("x"), "in the clear"),
        (dict, {1: "a", "1": "b"}, "two keys"),
        (int, "many", "does not fit its type"),
        (dict, {"a": object()}, "cannot be stored"),
    ],
    ids=itertools.count(),
)
def test_what_json_would_alter_is_refused_by_name(annotation, value, cause):
    with pytest.raises(InvalidValue, match=cause):
        rebuilt(annotation, value)


def test_a_member_of_a_union_is_never_rebuilt_as_another():
    class Approved(BaseModel):
        by: str

    class Rejected(BaseModel):
        by: str

    assert rebuilt(Approved | Rejected, Approved(by="a")) == Approved(by="a")
    with pytest.raises(InvalidValue, match="a Rejected that would be rebuilt as a Approved"):
        rebuilt(dict[str, list[Approved | Rejected]], {"a": [Rejected(by="a")]})


def test_a_type_that_json_cannot_hold_is_named():
    class Socket:
        pass

    with pytest.raises(InvalidValue, match="Socket cannot be stored as JSON"):
        codec_for(Socket)


def test_any_error_of_a_validator_is_a_value_that_does_not_fit():
    with pytest.raises(InvalidValue, match="KeyError"):
        codec_for(Annotated[int, BeforeValidator(lambda it: it["n"])]).decode("{}", "the value")


@pytest.mark.parametrize("annotation", [Any, list])
def test_nesting_stops_at_100_levels(annotation):
    assert rebuilt(annotation, nested(100)) == nested(100)
    endless = []
    endless.append(endless)
    for value in (nested(101), nested(5_000), endless):
        with pytest.raises(LimitExceeded, match="100 levels of nesting"):
            rebuilt(annotation, value)


def test_long_numbers_are_refused_before_they_are_written_out():
    assert rebuilt(Any, [10**97], limit=100) == [10**97]
    with pytest.raises(LimitExceeded, match="is at least"):
        rebuilt(Any, [10**4_000] * 1_000, limit=10_000)


def test_the_size_of_a_payload_is_that_of_its_utf8():
    assert rebuilt(Any, "é" * 49, limit=100) == "é" * 49
    with pytest.raises(LimitExceeded, match="102 bytes; the limit max_payload is 100"):
        rebuilt(Any, "é" * 50, limit=100)


@pytest.mark.parametrize("alias", ["id", AliasChoices("other", "id")])
def test_an_alias_that_hides_another_field_is_refused(alias):
    class User(BaseModel):
        id: str = Field(validation_alias="uid")
        external_id: str = Field(validation_alias=alias)

    with pytest.raises(InvalidValue, match="the alias of the field external_id is the name of the field id"):
        codec_for(list[User])


def test_a_model_that_its_validator_keeps_changing_is_refused():
    class Money(BaseModel):
        cents: Annotated[int, BeforeValidator(lambda it: round(float(it) * 100))]

    @dataclasses.dataclass
    class Name:
        text: Annotated[str, BeforeValidator(str.strip)]

    assert rebuilt(Money, {"cents": "19.90"}).cents == 1990
    assert rebuilt(Name, Name(" a ")) == Name("a")
    with pytest.raises(InvalidValue, match="changes it each time"):
        rebuilt(list[Money], [Money(cents="19.90")])


def test_another_fields_name_may_be_a_later_choice_of_alias():
    class Film(BaseModel):
        name: str = Field(validation_alias=AliasChoices("name", "title"))
        title: str

    assert rebuilt(Film, film := Film(name="a", title="b")) == film


def test_a_validator_that_only_reorders_is_no_drift():
    class Post(BaseModel):
        tags: Annotated[list[str], BeforeValidator(lambda it: it[::-1])]

    assert sorted(rebuilt(Post, Post(tags=["a", "b"])).tags) == ["a", "b"]


def test_filling_in_defaults_neither_refuses_nor_uses_up_a_value():
    class Login(BaseModel):
        id: UUID = Field(default_factory=uuid4)
        counts: Iterable[int] = ()
        cap: float = math.inf

    assert list(rebuilt(Login, {"counts": [1, 2], "cap": 1}).counts) == [1, 2]
    assert rebuilt(Login, {}).cap == math.inf
