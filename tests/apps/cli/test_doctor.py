"""`reflectfsm doctor`."""

import json

from helpers import cli
from loopback import failure

KEY = "0123456789abcdef0123456789abcdef"


def test_doctor_says_what_works_what_was_adapted_and_what_to_set(provider, monkeypatch):
    def respond(body):
        if "stream_options" in body:
            return failure(422, "stream_options is not permitted")
        if "tools" in body:
            return failure(400, f"{KEY} does not support tools")
        return '{"city": "Paris"}'

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    provider.respond, flags = respond, ("--model", "m", "--base-url", provider.url)
    [model] = json.loads(cli("doctor", *flags, "--json").stdout)["models"]
    states = {probe["name"]: probe["state"] for probe in model["probes"]}
    assert [states[name] for name in ("plain", "stream", "schema", "tool", "price")] == [
        "ok",
        "ok",
        "ok",
        "fails",
        "unknown",
    ]
    done = cli("doctor", *flags)
    assert all(words in done.stdout for words in ("Adapted: a stream", "input_cost_per_token"))
    assert (done.exit_code, KEY in done.output) == (3, False)


def test_doctor_stops_at_a_model_that_does_not_answer(provider):
    provider.script = [failure(401)]
    done = cli("doctor", "--model", "m", "--base-url", provider.url)
    assert (done.exit_code, len(provider.bodies), "api_key=" in done.stdout) == (1, 1, True)
