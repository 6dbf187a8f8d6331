"""A run's values as JSON text. Its code only ever sees what was read back, so a replay sees the same."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_type_hints

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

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

    def dump(self, value: Any) -> str:
        try:
            held = self._adapter.validate_python((value,), **_BY_NAME)
            written = self._adapter.dump_python(held, mode="json", by_alias=False, round_trip=True, warnings=False)
            text = json.dumps(written)
            if MASK in text:
                plain = self._adapter.dump_python(held, by_alias=False, round_trip=True, warnings=False)
                text = json.dumps(revealed(written, plain))
        except ValueError as error:
            raise DefinitionError(f"{self._what} cannot be stored as its annotation says: {_why(error)}.") from None
        if len(text) > MAX_BYTES:
            raise DefinitionError(
                f"{self._what} is over {MAX_BYTES // 10**6} MB as JSON. Store it elsewhere, and pass on where it is."
            )
        return text

    def load(self, text: str) -> Any:
        try:
            return self._adapter.validate_json(text, **_BY_NAME)[0]
        except ValidationError as error:
            raise DefinitionError(f"{self._what}, as stored, does not fit its annotation: {_why(error)}.") from None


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
