"""A server that offers agents through OpenAI's chat completions API. It makes no decision on runs.

`app` has the routes and runs the agents. `access` decides who may call, `protocol` declares the
request's fields, `request` turns a request into a run, and `response` and `errors` write the reply.
"""
