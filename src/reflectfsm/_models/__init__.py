"""One request to one normalised reply. A new kind of model is an `Adapter`, named in `resolve`.

What is changed in other libraries, and what would happen without that:

- litellm: `LITELLM_OFFLINE_MODE=true` and `LITELLM_MODE=PRODUCTION`, unless you set them. Else: it
  downloads price lists, and reads any `.env` file.
- litellm, HTTP clients: A banner, one deprecation warning, and their logs during our calls are
  silenced. Else: it prints into your output, and streams break under `-W error`.
- litellm: Its table of finish reasons tells us what it turns into `stop`. Else: a stream that broke
  off counts as whole.
- litellm: Groq's token counts are kept in our streams. Else: they are guessed, without the
  reasoning.
- litellm: Its TLS context also trusts the system's certificates. Else: a private CA works on one
  route only.
- litellm: Its service logger starts no event loop during our calls. Else: sync calls leave a loop
  open.
- litellm: Its clients are all kept, are closed at exit, and are forgotten in a forked child. Else:
  sockets leak, or two processes share one.
- httpcore: A socket read keeps to our deadline, during our calls. Else: a server that drips bytes
  outlasts `timeout`.
- transitions: A log filter drops its lines about our machine. Else: each move is logged twice.
- csv: `field_size_limit` is raised when a file is read. Else: a cell over 128 kB cannot be read.
- mistral.rs, huggingface_hub: Logging and telemetry are off, unless you set their variables. Else:
  they print, and report use.
"""
