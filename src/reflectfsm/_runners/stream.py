"""Turns a run's drafts into `Delta`s as they are written, and corrects them afterwards."""

from .._machine.effects import CallModel
from .._machine.events import Event
from .._machine.values import Reply
from .._support.text import paired
from .._text.reasoning import visible
from .ops import Delta, ToDeltas


class Stream:
    """Remembers what the reader of one run's stream has received of the current draft."""

    def __init__(self) -> None:
        self._draft = 0
        self._sent: list[str] = []

    def deltas(self, call: CallModel) -> ToDeltas:
        """Return the function that turns the pieces of one attempt at `call` into deltas."""
        withheld: str | None = ""  # Text that may be reasoning. `None` once the answer has begun.
        high_surrogate = ""
        is_first = True

        def to_deltas(piece: str) -> list[Delta]:
            nonlocal withheld, high_surrogate, is_first
            piece = paired(high_surrogate + piece)
            high_surrogate = ""
            if "\ud800" <= piece[-1:] <= "\udbff":  # The rest of this emoji is in the next piece.
                high_surrogate = piece[-1]
                piece = piece[:-1]
            if withheld is not None:
                withheld, piece = visible(withheld, piece, call.request.messages)
            if not piece:
                return []
            if is_first:
                is_first = False
                return [self._start_draft(call.draft, piece)]
            self._sent.append(piece)
            return [Delta(piece, call.draft)]

        return to_deltas

    def salvage(self) -> Reply | None:
        """Return the reply so far, if a failed attempt must not be started again."""
        return None

    def annotate(self, event: Event) -> Event:
        """Return the event of a streamed call, with what the machine must know of the stream."""
        return event

    def settle(self, draft: int, text: str) -> list[Delta]:
        """Return the deltas, if any, that leave the reader with `text` as that draft."""
        received = "".join(self._sent) if draft == self._draft else ""
        if received.strip() == text.strip():
            return []
        return [self._start_draft(draft, text)]

    def _start_draft(self, draft: int, text: str) -> Delta:
        restart = draft == self._draft
        self._draft = draft
        self._sent = [text]
        return Delta(text, draft, restart)
