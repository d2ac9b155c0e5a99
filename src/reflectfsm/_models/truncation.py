"""Detects that a server has silently truncated the prompt.

Ollama truncates a prompt that is too long, and still answers with status 200. Only the number of
prompt tokens that it reports shows this. A suspicion is confirmed with one extra request, which is
not counted in the run's usage.
"""

from .._machine.values import Request
from .._text.messages import text_of
from .failures import ProviderError

_SMALLEST_WINDOW = 1000
_FIX = "Raise the server's context (OLLAMA_CONTEXT_LENGTH for Ollama), or shorten the prompt."


def may_be_cut(request: Request, tokens: int, *, is_ollama: bool) -> bool:
    """Return whether the reported number of prompt `tokens` suggests truncation.

    A prompt is cut to the context window or to half of it, give or take a few tokens. The count is
    then a round number, or low for the length of the text. That can also happen by chance, so an
    adaptation sends the prompt again with a few more words, and `is_cut` decides.
    """
    if tokens < _SMALLEST_WINDOW - 1:
        return is_ollama and _lost_messages(request, tokens)
    is_round = any((tokens + 1) % step <= 4 for step in (500, 512))
    if is_ollama:
        return is_round or _prompt_length(request) > 5 * tokens
    return is_round and _prompt_length(request) > 4 * tokens


def is_cut(request: Request, tokens: int, tokens_before: int, *, is_ollama: bool) -> bool:
    """Return whether the server read no more of the lengthened prompt than of the original."""
    return tokens <= tokens_before + 2 or (is_ollama and _lost_messages(request, tokens))


def _lost_messages(request: Request, tokens: int) -> bool:
    """Return whether Ollama dropped whole messages, which shows only if they were most of it."""
    return tokens > 0 and _prompt_length(request) > 8 * tokens + 2 * _SMALLEST_WINDOW


def _prompt_length(request: Request) -> int:
    return sum(len(text_of(message)) for message in request.messages)


def truncation_error(request: Request, tokens: int) -> ProviderError:
    """Return the error for a prompt that may have been truncated."""
    read = f"it read {tokens:,} tokens of {_prompt_length(request):,} characters"
    error = ProviderError(f"{read}, so it may have cut the prompt", kind="context")
    error.fix = _FIX
    return error
