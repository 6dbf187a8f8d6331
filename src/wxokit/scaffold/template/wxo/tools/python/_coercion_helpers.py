"""Validators for `field_validator(name, mode="before")`. A tool's own parameters and models need none."""

from wxokit import coerce_int as _coerce_int
from wxokit import coerce_list as _coerce_list

__all__ = ["_coerce_int", "_coerce_list"]
