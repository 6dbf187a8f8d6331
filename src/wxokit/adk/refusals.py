"""Turns the ways in which IBM's code refuses into one exception.

This leans on the ADK's internals (2.19.1): it logs a reason on stdout, and then exits the process.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

_LOGGERS = ("ibm_watsonx_orchestrate", "ibm_watsonx_orchestrate_clients", "ibm_watsonx_orchestrate_core")


class AdkError(Exception):
    """IBM's code or the tenant said no. The message is for the user."""


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.last = "it gave no reason"

    def emit(self, record: logging.LogRecord) -> None:
        self.last = record.getMessage()


@contextmanager
def quiet() -> Iterator[_Errors]:
    """Keep the ADK's log off stdout, which is for results."""
    errors, loggers = _Errors(), list(map(logging.getLogger, _LOGGERS))
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [errors], False
    try:
        yield errors
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate


def reason(error: BaseException, errors: _Errors) -> str:
    if isinstance(error, ValidationError):
        # Pydantic's own text repeats the values, which may be secrets.
        return "; ".join(f"{'.'.join(map(str, each['loc']))} {each['msg']}".strip() for each in error.errors()[:5])
    return (errors.last if isinstance(error, SystemExit) else str(error)).rstrip(".")


@contextmanager
def refusals(where: str) -> Iterator[None]:
    with quiet() as errors:
        try:
            yield
        except (Exception, SystemExit) as error:  # noqa: BLE001 - its validators raise all kinds
            raise AdkError(f"{where}: the ADK refuses it: {reason(error, errors)}.") from None
