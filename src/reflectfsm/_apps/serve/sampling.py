"""Decides which of a client's options reach the model.

A client does not know which model answers it, and sends many options without being asked. So most
options are only preferences, which are left out if the model refuses them.
"""

from ..._kit import OPTIONAL_OPTIONS, TOKEN_LIMITS, AgentSettings, token_limit
from ..._support.types import Json

# These decide how much one draft differs from the next.
_RANDOMNESS = ("temperature", "top_p", "top_k", "seed")
_PREFERENCES = (
    *_RANDOMNESS,
    "frequency_penalty",
    "presence_penalty",
    "max_tokens",
    "reasoning_effort",
    "verbosity",
    "prompt_cache_key",
)
# What happens anyway when an option is left out. Some providers refuse even these values.
_DEFAULTS: Json = {
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "stop": [],
    "logit_bias": {},
    "parallel_tool_calls": True,
}


def model_options(settings: AgentSettings, requested: Json) -> Json:
    """Return the `llm_options` of a run, given the options that its client sent."""
    writers = settings.models.writers
    server_options = [model.options_with({}) for model in writers]
    options = dict(requested)
    for name, default in _DEFAULTS.items():
        if options.get(name) == default and not any(name in own for own in server_options):
            del options[name]
    # A client may lower the token limit, but not raise it.
    client_limits = [options.pop(name) for name in TOKEN_LIMITS if name in options]
    if client_limits:
        server_limits = filter(None, map(token_limit, server_options))
        options["max_tokens"] = min([*client_limits, *server_limits])
    if settings.agreement:  # Drafts that are near copies of each other would always agree.
        options = _without(options, _RANDOMNESS)
    if not all(model.takes_options for model in writers):
        options = _without(options, _PREFERENCES)
    optional = [name for name in options if name in _PREFERENCES]
    if optional:
        options[OPTIONAL_OPTIONS] = optional
    return options


def _without(options: Json, names: tuple[str, ...]) -> Json:
    return {name: value for name, value in options.items() if name not in names}
