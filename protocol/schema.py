"""What all tables of an experiment share: strict types, and errors that name the place and fix."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Self, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from cladon.protocol import limits
from cladon.protocol.errors import InputError, closest, show, suggest
from cladon.protocol.mistakes import explain

Document: TypeAlias = dict[str, JsonValue]


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


# People write large budgets as 1e6. The bound keeps every count exact in JSON.
Count = Annotated[int, BeforeValidator(_whole), Field(ge=0, le=2**53)]
Positive = Annotated[int, BeforeValidator(_whole), Field(ge=1, le=2**53)]
Probability = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[
    str, Field(min_length=1, max_length=limits.NAME_LENGTH, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")
]


def problem(key: str, text: str) -> PydanticCustomError:
    """An error for a validator to raise, which reads as `table.key text`."""
    return PydanticCustomError("setting", "{text}", {"key": key, "text": text})


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: object) -> object:
        if isinstance(data, dict) and cls.model_config.get("extra") == "forbid":
            for key in data:
                if key not in cls.model_fields:
                    raise problem(key, f"is not a setting. {cls._place_of(key)}")
        return data

    @classmethod
    def _place_of(cls, key: str) -> str:
        homes = [model for model in _descendants(Model) if key in model.model_fields]
        places = [place for model in homes if (place := model.place())]
        if places and not closest(key, cls.model_fields, cutoff=0.85):
            return f"It belongs {places[0]}."
        return suggest(key, cls.model_fields)

    @classmethod
    def place(cls) -> str | None:
        """Where this table's keys go in an experiment file, if they go there."""
        return None


class Choice(Model):
    """A table whose `name` picks its other settings. Giving `name` a default registers a class."""

    table: ClassVar[str]
    choices: ClassVar[dict[str, type["Choice"]]]

    name: Name

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: object) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        if not cls.model_fields["name"].is_required():
            cls.choices[cls.model_fields["name"].default] = cls

    def model_post_init(self, context: object, /) -> None:
        self.model_fields_set.add("name")

    @classmethod
    def choose(cls, data: object) -> object:
        """Validate a table, or a bare name, as the class that it names."""
        if isinstance(data, str):
            data = {"name": data}
        if isinstance(data, dict) and isinstance(name := data.get("name"), str):
            return (cls.choices.get(name) or cls.unregistered(name)).model_validate(data)
        if isinstance(data, dict) and "name" not in data:
            typo = closest("name", data)
            if typo:
                raise problem(typo, 'is not a setting. Did you mean "name"?')
            raise problem("name", f"is missing. {suggest('', cls.choices)}")
        return data

    @classmethod
    def unregistered(cls, name: str) -> type[Self]:
        raise problem("name", f"can't be {show(name)}. {suggest(name, cls.choices)}")

    @classmethod
    def place(cls) -> str:
        name = cls.model_fields["name"]
        return f"in [{cls.table}]" + (
            "" if name.is_required() else f' with name = "{name.default}"'
        )


Validated = TypeVar("Validated", bound=BaseModel)


def validate(model: type[Validated], data: Mapping[str, object], within: str = "") -> Validated:
    """The data as that model, or an InputError with a line for each mistake."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines = dict.fromkeys(explain(details, within) for details in error.errors()[:10])
        raise InputError("\n".join(lines)) from None


def _descendants(model: type[Model]) -> Iterator[type[Model]]:
    for child in model.__subclasses__():
        yield child
        yield from _descendants(child)
