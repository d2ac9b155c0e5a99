"""Starts local servers for benchmarks and tests, among them a private Ollama server."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

MODELFILE = '''FROM {folder}
TEMPLATE """{{{{- range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_ctx 1024
PARAMETER num_thread 2
'''


def free_port():
    """Return a loopback port that is not in use."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, **options):
    """Start a server, wait until its port is open, and stop it when the block ends."""
    server = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    )
    try:
        for _ in range(1800):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        else:
            raise RuntimeError(f"{command[0]} did not open port {port} in three minutes.")
        yield server
    finally:
        server.terminate()
        server.wait()


@contextmanager
def ollama(name, repository, store, quantize=()):
    """Serve a model from Hugging Face with Ollama, and yield the base URL.

    The model is imported into the folder `store` the first time.
    """
    port = free_port()
    env = os.environ | {
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_MODELS": str(store),
        "OLLAMA_NO_CLOUD": "1",
    }
    with serving(["ollama", "serve"], port, env=env):
        if subprocess.run(["ollama", "show", name], env=env, capture_output=True).returncode:
            from huggingface_hub import snapshot_download

            files = snapshot_download(repository, allow_patterns=["*.json", "model*.safetensors"])
            with tempfile.TemporaryDirectory() as scratch:
                # The download consists of symbolic links, which Ollama does not follow.
                folder = shutil.copytree(files, Path(scratch, "model"))
                Path(scratch, "Modelfile").write_text(MODELFILE.format(folder=folder))
                create = ["ollama", "create", name, *quantize]
                subprocess.run(create, env=env, cwd=scratch, check=True, capture_output=True)
        yield f"http://127.0.0.1:{port}/v1"
