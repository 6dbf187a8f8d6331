"""The coercer as pydantic validators, for models that are used outside a tool."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationInfo

from .coercion import Coercer
from .schemas import Description
from .validation import coercer_for


class FieldCoercer:
    """Call it on a value, or attach it with `field_validator(name, mode="before")`.

    Attached, it repairs to the field's own annotation, so `list[int]` and `list[str]` each get their own items.
    """

    def __init__(self, schema: dict[str, Any]) -> None:
        self._coercer = Coercer(schema)
        # `inspect` takes an object with `__get__` for a built-in, whose signature it cannot read.
        self.__signature__ = inspect.signature(self.__call__)

    def __call__(self, value: Any) -> Any:
        return None if value is None else self._coercer.repair(value, most=0)[0]

    def __get__(self, instance: object, model: type) -> Callable[[Any, ValidationInfo], Any]:
        def validate(value: Any, info: ValidationInfo) -> Any:
            coercer = _field_coercer(model, info.field_name)
            return coercer.repair(value, most=0)[0] if coercer else self(value)

        return validate


@lru_cache(maxsize=1024)
def _field_coercer(model: Any, name: str | None) -> Coercer | None:
    try:
        return coercer_for(Description(TypeAdapter(model.__pydantic_fields__[name].annotation)))
    except (AttributeError, KeyError, PydanticUserError):  # not a model's field, or a type with no JSON Schema
        return None


coerce_int = FieldCoercer({"type": "integer"})
coerce_list = FieldCoercer({"type": "array"})
