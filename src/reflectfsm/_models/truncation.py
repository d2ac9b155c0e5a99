"""Ollama cuts a prompt that is too long, and answers with status 200. Only its count tells."""

from .._machine.values import Request
from .._text.messages import text_of
from .failures import Refusal

_SMALLEST_WINDOW = 1000
_FIX = "Raise the server's context (OLLAMA_CONTEXT_LENGTH for Ollama), or shorten the prompt."


def may_be_cut(request: Request, tokens: int, *, is_ollama: bool) -> bool:
    """A prompt is cut to the window or to half of it, give or take a few tokens.

    So the count is round, or low for the text. A whole prompt may be so by chance, which is why an
    adaptation sends it again with a few more words.
    """
    if tokens < _SMALLEST_WINDOW - 1:
        return is_ollama and _lost_messages(request, tokens)
    is_round = any((tokens + 1) % step <= 4 for step in (500, 512))
    if is_ollama:
        return is_round or _size(request) > 5 * tokens
    return is_round and _size(request) > 4 * tokens


def is_cut(request: Request, tokens: int, tokens_before: int, *, is_ollama: bool) -> bool:
    """Of the request with those few more words: the server has read no more of it."""
    return tokens <= tokens_before + 2 or (is_ollama and _lost_messages(request, tokens))


def _lost_messages(request: Request, tokens: int) -> bool:
    """Ollama also drops whole messages, which shows only if they were most of the prompt."""
    return tokens > 0 and _size(request) > 8 * tokens + 2 * _SMALLEST_WINDOW


def _size(request: Request) -> int:
    return sum(len(text_of(message)) for message in request.messages)


def refusal_to_cut(request: Request, tokens: int) -> Refusal:
    read = f"it read {tokens:,} tokens of {_size(request):,} characters"
    refusal = Refusal(f"{read}, so it may have cut the prompt", kind="context")
    refusal.fix = _FIX
    return refusal
