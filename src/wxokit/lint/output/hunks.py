"""The hunks of a unified diff."""

from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher


class _Matcher(SequenceMatcher[str]):
    """difflib takes quadratic time on a file with many edits, so it gets the stretches between unique lines."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        super().__init__(None, before, after)
        self._before, self._after = before, after

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        old = new = 0
        for old_end, new_end in self._anchors():
            stretch = SequenceMatcher(None, self._before[old:old_end], self._after[new:new_end])
            for a, b, size in stretch.get_matching_blocks()[:-1]:
                last = blocks[-1] if blocks else None
                if last and (last.a + last.size, last.b + last.size) == (old + a, new + b):
                    blocks[-1] = last._replace(size=last.size + size)
                else:
                    blocks.append(Match(old + a, new + b, size))
            old, new = old_end, new_end
        return [*blocks, Match(old, new, 0)]

    def _anchors(self) -> Iterator[tuple[int, int]]:
        before, after, last = Counter(self._before), Counter(self._after), 0
        places = {line: index for index, line in enumerate(self._after)}
        for index, line in enumerate(self._before):
            if before[line] == after[line] == 1 and places[line] > last:
                yield index, (last := places[line])
        yield len(self._before), len(self._after)


def hunks(before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    """Each line of the patch: its mark, and the rest."""
    for hunk in _Matcher(before, after).get_grouped_opcodes():
        yield "@@", f" -{_range(hunk[0][1], hunk[-1][2])} +{_range(hunk[0][3], hunk[-1][4])} @@\n"
        for tag, old, old_end, new, new_end in hunk:
            yield from ((" " if tag == "equal" else "-", line) for line in before[old:old_end])
            yield from (("+", line) for line in after[new:new_end] if tag != "equal")


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
