"""The `Delta`s of one run: drafts as they are written, and whatever puts them right afterwards."""

from collections.abc import Callable

from .._machine.effects import CallModel
from .._support.text import paired
from .._text.reasoning import visible
from .ops import Delta


class Stream:
    def __init__(self) -> None:
        self._draft = 0
        self._sent: list[str] = []

    def deltas(self, call: CallModel) -> Callable[[str], list[Delta]]:
        """For one attempt at that call: what turns its pieces into deltas."""
        held: str | None = ""
        half, is_first = "", True

        def deltas(piece: str) -> list[Delta]:
            nonlocal held, half, is_first
            piece, half = paired(half + piece), ""
            if "\ud800" <= piece[-1:] <= "\udbff":  # the rest of this emoji is in the next piece
                piece, half = piece[:-1], piece[-1]
            if held is not None:
                held, piece = visible(held, piece, call.request.messages)
            if not piece:
                return []
            if is_first:
                is_first = False
                return [self._begin(call.draft, piece)]
            self._sent.append(piece)
            return [Delta(piece, call.draft)]

        return deltas

    def settle(self, draft: int, text: str) -> list[Delta]:
        """What it takes for just this text to stand in the stream as that draft."""
        standing = "".join(self._sent) if draft == self._draft else ""
        return [] if standing.strip() == text.strip() else [self._begin(draft, text)]

    def _begin(self, draft: int, text: str) -> Delta:
        restart = draft == self._draft
        self._draft, self._sent = draft, [text]
        return Delta(text, draft, restart)
