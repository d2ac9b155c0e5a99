"""Ollama cuts a prompt that is too long, and answers with status 200. Only its count tells."""

from .._core.messages import text_of
from .._core.values import Reply, Request
from .failures import Refusal

_SMALLEST_WINDOW = 1024
_FIX = "Raise the server's context (OLLAMA_CONTEXT_LENGTH for Ollama), or shorten the prompt."


def require_whole_prompt(request: Request, reply: Reply, *, is_ollama: bool) -> None:
    """A prompt is cut to the window or to half of it, give or take a few tokens.

    A whole one may be as long by chance, so an adaptation sends it again with a few more words.
    Ollama also drops whole messages, which shows only if they were most of the prompt.
    """
    tokens = reply.input_tokens or 0
    if not (is_ollama or tokens >= _SMALLEST_WINDOW - 1):
        return
    size = sum(len(text_of(message)) for message in request.messages)
    beyond = tokens + 1 - (1 << (tokens + 1).bit_length() - 1)
    at_window = tokens >= _SMALLEST_WINDOW - 1 and beyond <= 4 and (is_ollama or size > 4 * tokens)
    if at_window or (is_ollama and tokens and size > 8 * tokens + 2 * _SMALLEST_WINDOW):
        said = f"it read {tokens:,} tokens of {size:,} characters, so it may have cut the prompt"
        refusal = Refusal(said, kind="context")
        refusal.fix = _FIX
        raise refusal
