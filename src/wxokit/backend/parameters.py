"""A meta-tool's parameters as one model: its request body, and what is stored of each call."""

import inspect
import json
from collections.abc import Callable
from typing import Any, get_args

from fastapi import params
from pydantic import BaseModel, PydanticUserError, create_model
from pydantic_core import to_jsonable_python

from wxokit.runtime.errors import DefinitionError
from wxokit.runtime.paths import has_dot_segment

from .outcomes import RunError
from .values import Codec, annotations

MAX_KEY = 200


class Parameters:
    """A function whose one parameter is a model takes that model whole. For any other, a model is made."""

    def __init__(self, fn: Callable[..., Any], name: str, key: str) -> None:
        self._signature = inspect.signature(fn)
        self.key_name = key
        hints, fields = annotations(fn, name), {}
        for each in self._signature.parameters.values():
            marks = (each.default, *get_args(hints.get(each.name)))
            if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) or each.name not in hints:
                raise DefinitionError(f"The meta-tool {name} needs named, annotated parameters, and {each} is not one.")
            if any(isinstance(mark, params.Depends | params.Param) for mark in marks):
                raise DefinitionError(
                    f"The meta-tool {name} outlives its request, so {each.name} cannot come from FastAPI. "
                    "Take it in a handler of your own, and call the meta-tool from there."
                )
            fields[each.name] = (hints[each.name], ... if each.default is each.empty else each.default)
        kinds = [kind for kind, _ in fields.values()]
        takes_model = len(kinds) == 1 and isinstance(kinds[0], type) and issubclass(kinds[0], BaseModel)
        self._whole = next(iter(fields)) if takes_model else None
        self.model: type[BaseModel] = kinds[0] if takes_model else _model_of(name, fields)
        if key not in self.model.model_fields:
            raise DefinitionError(
                f"The meta-tool {name} has no {key} by which to know a run. Add it, or name another with key=."
            )
        if hasattr(self.model.model_fields[key].annotation, "get_secret_value"):
            raise DefinitionError(f"The {key} of the meta-tool {name} is shown wherever its run is. Name another key.")
        self.codec = Codec(self.model, f"The input of {name}")

    def read(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> BaseModel:
        given = self._signature.bind(*args, **kwargs).arguments
        return self.model.model_validate(given[self._whole] if self._whole else given, by_name=True)

    def keywords(self, arguments: BaseModel) -> dict[str, Any]:
        return {self._whole: arguments} if self._whole else dict(arguments)

    def key(self, value: object) -> str:
        """A key as text that a URL's path can carry, so that every run can be asked about."""
        # As JSON spells it, since that is how the agent sends an enum or a time.
        key = value if type(value) is str else "" if value is None else str(to_jsonable_python(value, fallback=str))
        if not key or len(key) > MAX_KEY or not key.isprintable() or key != key.strip() or has_dot_segment(key):
            raise RunError(
                422,
                f"{self.key_name} must be 1 to {MAX_KEY} printable characters, with no space at an end and no `.` or "
                "`..` between slashes. Send the reference alone.",
            )
        return key

    def differences(self, one: str, other: str) -> list[str]:
        """The fields in which two stored inputs differ. Texts alone could differ in the order of a set or a dict."""
        if one == other:
            return []
        try:
            first, second = dict(self.codec.load(one)), dict(self.codec.load(other))
        except DefinitionError:  # the parameters have changed since one was stored
            first, second = json.loads(one)[0], json.loads(other)[0]
        return [name for name in first | second if first.get(name) != second.get(name)]


def _model_of(name: str, fields: dict[str, Any]) -> type[BaseModel]:
    try:
        return create_model(f"{name.title().replace('_', '')}Input", **fields)
    except (PydanticUserError, NameError) as error:
        raise DefinitionError(f"The parameters of the meta-tool {name} must be JSON data. {error}") from None
