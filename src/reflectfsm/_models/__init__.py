"""Sends one request to a model, and returns one reply in a common form.

Retries and pacing are not here; they belong to the runners. Start with `base`, which defines
`Adapter`. To add a kind of model, subclass it and select it in `resolve`.

We change the behaviour of other libraries in these ways:

- litellm: `LITELLM_OFFLINE_MODE=true` and `LITELLM_MODE=PRODUCTION` are set, unless you set them.
  It would otherwise download price lists, and read any `.env` file.
- litellm, HTTP clients: A banner, one deprecation warning, and their logs during our calls are
  silenced. They would otherwise print into your output, and streams would break under `-W error`.
- litellm: Its table of finish reasons reports to us the reasons that it turns into `stop`. A stream
  that broke off would otherwise count as complete.
- litellm: Groq's token counts are kept in our streams. They would otherwise be estimated, without
  the reasoning.
- litellm: Its TLS context also trusts the system's certificates. A private CA would otherwise work
  on the direct route only.
- litellm: Its service logger starts no event loop during our calls. Sync calls would otherwise
  leave a loop open.
- litellm: Its clients are all kept, are closed at exit, and are forgotten in a forked child.
  Sockets would otherwise leak, or be shared by two processes.
- httpcore: During our calls, a socket read obeys our deadline. A server that sends bytes slowly
  would otherwise outlast `timeout`.
- transitions: A log filter drops its lines about our machine. Each transition would otherwise be
  logged twice.
- csv: `field_size_limit` is raised when a file is read. A cell over 128 kB could otherwise not be
  read.
- mistral.rs, huggingface_hub: Logging and telemetry are off, unless you set their variables. They
  would otherwise print, and report usage.
"""
