"""A run's values as JSON text. Its code only ever sees what was read back, so a replay sees the same."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from wxokit.runtime.coercion.limits import MAX_BYTES
from wxokit.runtime.errors import DefinitionError
from wxokit.runtime.masks import MASK, revealed

_CONFIG = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants")
_BY_NAME: dict[str, Any] = {"by_alias": False, "by_name": True}


class Codec:
    """`what` names the value in errors, which never quote it."""

    def __init__(self, annotation: Any, what: str) -> None:
        self.annotation = annotation
        self._what = what
        try:
            # In a tuple, since pydantic takes no configuration for a model itself.
            self._adapter = TypeAdapter[tuple[Any]](tuple[annotation], config=_CONFIG)
        except PydanticUserError:
            raise DefinitionError(
                f"{what} is annotated as {annotation}, which JSON cannot hold. Use a model or plain data."
            ) from None

    def keep(self, value: Any, *, whole: bool = True) -> tuple[str, Any]:
        """The value's text, and what is read back from that. Unless `whole`, fields with `exclude` may be dropped."""
        held, text = self._write(value)
        loaded = self.load(text)
        if _differ(loaded, held):
            # Types may change once, as an untyped date's does. What changes at each reading is being validated anew.
            if (again := self._write(loaded)[1]) != text and _differ(self.load(again), loaded):
                raise DefinitionError(
                    f"{self._what} changes each time it is read back. Make its validators leave a valid value as it is."
                )
            if whole and (name := next(_excluded(held), None)):
                raise DefinitionError(f"{self._what} would lose {name}, which has `exclude`. Hide it with SecretStr.")
        return text, loaded

    def digest(self, value: Any) -> str:
        """Stands for the fields that were given, whatever the defaults are."""
        return sha256(self._json((value,), exclude_unset=True).encode()).hexdigest()

    def _json(self, held: tuple[Any], *, exclude_unset: bool = False) -> str:
        dump = partial(
            self._adapter.dump_python,
            held,
            by_alias=False,
            round_trip=True,
            warnings=False,
            exclude_unset=exclude_unset,
        )
        text = json.dumps(written := dump(mode="json"))
        return json.dumps(revealed(written, dump())) if MASK in text else text

    def _write(self, value: Any) -> tuple[Any, str]:
        try:
            held = self._adapter.validate_python((value,), **_BY_NAME)
            text = self._json(held)
        except ValueError as error:
            raise DefinitionError(f"{self._what} cannot be stored as its annotation says: {_why(error)}.") from None
        if len(text) > MAX_BYTES:
            raise DefinitionError(
                f"{self._what} is over {MAX_BYTES // 10**6} MB as JSON. Store it elsewhere, and pass on where it is."
            )
        return held[0], text

    def load(self, text: str) -> Any:
        try:
            return self._adapter.validate_json(text, **_BY_NAME)[0]
        except ValidationError as error:
            raise DefinitionError(f"{self._what}, as stored, does not fit its annotation: {_why(error)}.") from None


def _differ(one: Any, other: Any) -> bool:
    try:
        return bool(one != other)
    except (TypeError, ValueError, ArithmeticError):  # arrays, for one, have no single answer
        return False


def _excluded(value: Any) -> Iterator[str]:
    """The fields, at any depth, that hold something and are left out of JSON."""
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            member = getattr(value, name)
            if not field.exclude:
                yield from _excluded(member)
            elif _differ(member, field.get_default(call_default_factory=True, validated_data=vars(value))):
                yield name
    elif isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _excluded(member)


def _why(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return " ".join(filter(None, [".".join(map(str, first["loc"][1:])), first["msg"]]))


def annotations(fn: Callable[..., Any], name: str) -> dict[str, Any]:
    try:
        return get_type_hints(fn, include_extras=True)
    except NameError as error:
        raise DefinitionError(f"The annotations of {name} cannot be read: {error}. Define it in the module.") from None


@lru_cache(maxsize=1024)
def result_codec(fn: Callable[..., Any], name: str) -> Codec:
    return Codec(annotations(fn, name).get("return", Any), f"The result of {name}")
