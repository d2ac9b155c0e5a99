"""A server that offers agents through OpenAI's and Anthropic's APIs. It makes no decision on runs.

`app` has the routes and runs the agents, and `access` decides who may call. Each module in `apis`
converts its API's request to the one `ClientRequest` of `protocol`, which `request` turns into a
run. `response` and `errors` turn the run's result into an answer or an error, and the same module
of `apis` writes that in its API's shape.
"""
