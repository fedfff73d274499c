"""Starts `rushlight serve` on loopback, and talks to it below the level of the openai client."""

import contextlib
import functools
import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openai

import rushlight
from harness import checkpoints

#: Long enough that filling it takes the small model many seconds.
CONTEXT = 32768


@functools.cache
def chat_file(base: Path) -> Path:
    """Over 1 MiB, so that it is mapped and not copied."""
    folder = base / "served"
    checkpoint = checkpoints.language_model(folder / "llama", "llama", intermediate_size=640)
    checkpoints.edit_json(checkpoint / "config.json", max_position_embeddings=CONTEXT)
    rushlight.pretrained.export(checkpoint).save(folder / "chat.rush")
    return folder / "chat.rush"


def post(path: str, body: Any, *headers: str) -> bytes:
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return head(f"POST /v1/{path}", f"Content-Length: {len(data)}", *headers) + data


def head(line: str, *headers: str) -> bytes:
    host = [] if any(each.startswith("Host") for each in headers) else ["Host: localhost"]
    return "\r\n".join([f"{line} HTTP/1.1", *host, *headers, "", ""]).encode()


def response(connection: socket.socket) -> tuple[int, bytes]:
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, reply.read()


class Server:
    def __init__(self, process: subprocess.Popen[str], key: str) -> None:
        self.process = process
        line = process.stdout.readline()
        assert line.startswith("Listening on http://127.0.0.1:"), line
        url = line.split()[-1]
        self.port = int(url.removesuffix("/v1").rpartition(":")[2])
        self.client = openai.OpenAI(
            base_url=url,
            api_key=key,
            max_retries=0,
            timeout=30,
            http_client=openai.DefaultHttpxClient(trust_env=False),  # Through no proxy.
        )

    def send(self, data: bytes = b"") -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        connection.sendall(data)
        return connection

    def ask(self, data: bytes) -> tuple[int, Any]:
        """The status and the JSON. An error must have OpenAI's form."""
        with self.send(data) as connection:
            status, body = response(connection)
        answer = json.loads(body)
        if status != 200:
            assert answer["error"].keys() == {"message", "type", "param", "code"}
        return status, answer

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def await_work(self) -> None:
        """Returns once the server has been computing for a while."""
        start, deadline = self.cpu_seconds(), time.monotonic() + 20
        while self.cpu_seconds() < start + 0.1:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@contextlib.contextmanager
def serving(*arguments: object, key: str = "unused", **environment: str) -> Iterator[Server]:
    """`key` is the client's. The server must end cleanly."""
    command = ["rushlight", "serve", "--port", "0", "--threads", "1", *map(str, arguments)]
    variables = os.environ | {"RUSHLIGHT_API_KEY": ""} | environment
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as process:
        try:
            server = Server(process, key)
            with server.client:
                yield server
            process.terminate()
            assert process.wait(10) == 0
        finally:
            process.kill()
