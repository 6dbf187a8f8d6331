"""Calls that bring no valid token. Anyone can make them, so only so many are recorded."""

import logging
import math
from time import monotonic

RECORDED_A_MINUTE = 20

logger = logging.getLogger("wxokit.backend")


class Strangers:
    def __init__(self) -> None:
        self._minute_ends = -math.inf
        self._count = 0

    def may_record(self) -> bool:
        """Count one such call."""
        if (now := monotonic()) >= self._minute_ends:
            self._minute_ends, self._count = now + 60, 0
        self._count += 1
        if self._count == RECORDED_A_MINUTE + 1:
            logger.warning(
                "Over %d calls within a minute had no valid token. Until it ends, more are refused with no event.",
                RECORDED_A_MINUTE,
            )
        return self._count <= RECORDED_A_MINUTE
