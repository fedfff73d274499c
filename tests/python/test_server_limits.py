"""Who may use the server, how much they may ask, and how their requests share it."""

import contextlib
import gzip
import json
import os
import random
import shutil
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

import rushlight
from bench.pretrained import SENTENCES
from harness.server import CONTEXT, chat_file, head, post, response, serving

# The client calls the completions endpoint deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

SHORT = {"model": "chat", "prompt": "Once", "max_tokens": 5, "temperature": 0}
#: Each would take minutes.
ENDLESS = SHORT | {"prompt": ["Once"] * 64, "max_tokens": CONTEXT, "ignore_eos": True}
LONG_PREFILL = SHORT | {"prompt": [[7] * (CONTEXT - 10)] * 32}
CHUNKED = head("POST /v1/completions", "Transfer-Encoding: chunked")
FORM = "Content-Type: multipart/form-data; boundary=b"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return chat_file(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def server(file):
    with serving(file, "--sessions", 2, "--client-timeout", 1) as running:
        yield running


def chunked(*pieces):
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (*pieces, b""))


def form(*headers):
    return b"".join(b"--b\r\n%s\r\n\r\nx\r\n" % each for each in headers) + b"--b--\r\n"


def text_of(server, request):
    return server.client.completions.create(**request).choices[0].text


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.invalid"])
def test_any_host_but_loopback_needs_a_key(cli, host):
    # The file is missing, so that nothing would be bound even if the rule were broken.
    environment = os.environ | {"RUSHLIGHT_API_KEY": ""}
    result = cli("serve", "missing.rush", "--host", host, status=2, env=environment)
    assert "needs a key" in result.stderr


def test_what_cannot_be_served_is_refused_at_the_start(cli, file, server, tmp_path):
    assert "expected a key" in cli("serve", "missing.rush", "--api-key", "", status=2).stderr
    assert "the name 'chat'" in cli("serve", file, file, "--port", 0, status=2, timeout=20).stderr
    assert "in use" in cli("serve", file, "--port", server.port, status=1, timeout=20).stderr
    damaged = bytearray(file.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "damaged.rush").write_bytes(damaged)
    result = cli("serve", tmp_path / "damaged.rush", "--port", 0, status=1, timeout=20)
    assert "checksum" in result.stderr


@pytest.mark.parametrize(
    ("flags", "variable"), [(["--api-key", "sesame"], "other"), ([], "sesame")], ids=["flag", "env"]
)
def test_a_key_is_required_once_it_is_set(file, flags, variable):
    with serving(file, *flags, key="sesame", RUSHLIGHT_API_KEY=variable) as keyed:
        assert text_of(keyed, SHORT)
        for wrong in ("other", "sesam", "sesamE", "sesamesesame"):
            with pytest.raises(openai.AuthenticationError):
                keyed.client.with_options(api_key=wrong).models.list()
        assert keyed.ask(post("completions", SHORT))[0] == 401
        named = head("GET /v1/models", "Host: site.invalid", "Authorization: Bearer sesame")
        assert keyed.ask(named)[0] == 200


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ("Host: 127.0.0.1:80", 200),
        ("Host: [::1]:80", 200),
        ("Host: LOCALHOST", 200),
        ("Origin: http://localhost:3000", 200),
        ("Host: site.invalid", 403),
        ("Host: localhost.site.invalid", 403),
        ("Host: 127.0.0.1.site.invalid:80", 403),
        ("Host: localhost%00.site.invalid", 403),
        ("Host:", 403),
        ("Origin: https://site.invalid", 403),
        ("Origin: http://localhost:80@site.invalid", 403),
        ("Origin: null", 403),
    ],
)
def test_without_a_key_only_local_names_pass(server, header, status):
    assert server.ask(post("completions", SHORT, header))[0] == status


REQUESTS = {
    "chunks": (CHUNKED + chunked(*(c.encode() for c in json.dumps(SHORT))), 200),
    "expect": (post("completions", SHORT, "Expect: 100-continue"), 200),
    "gzip accepted": (post("completions", SHORT, "Accept-Encoding: gzip, br"), 200),
    "ranges": (head("GET /v1/models", "Range: bytes=" + ",".join(["0-1"] * 1000)), 200),
    "large body": (post("completions", b" " * (5 << 20)), 413),
    "large length": (head("POST /v1/completions", f"Content-Length: {1 << 60}"), 413),
    "large chunks": (CHUNKED + chunked(*[b" " * (1 << 20)] * 5), 413),
    "large form": (head("POST /v1/audio/transcriptions", FORM, "Content-Length: 30000000"), 413),
    "endless chunk size": (CHUNKED + b"0" * 100_000, 400),
    "endless line": (b"GET /" + b"a" * 100_000, 431),
    "many headers": (head("GET /v1/models", *["X: " + "y" * 1000] * 50), 431),
    "many fields": (
        post(
            "audio/transcriptions", form(*[b'Content-Disposition: form-data; name="a"'] * 99), FORM
        ),
        400,
    ),
    "a field's headers": (post("audio/transcriptions", form(b"X: y\r\n" * 20_000), FORM), 400),
    "compressed": (post("completions", gzip.compress(b" " * 9999), "Content-Encoding: gzip"), 415),
    "form for JSON": (post("completions", form(), FORM), 415),
    "JSON for form": (post("audio/transcriptions", SHORT), 415),
    "no length": (head("POST /v1/completions"), 411),
    "negative length": (head("POST /v1/completions", "Content-Length: -1"), 400),
    "two lengths": (post("completions", SHORT, "Content-Length: 0"), 400),
    "length and chunks": (post("completions", chunked(), "Transfer-Encoding: chunked"), 400),
    "GET with a body": (head("GET /v1/models", "Content-Length: 2") + b"{}", 400),
    "not HTTP": (b"hello\r\n\r\n", 400),
    "not JSON": (post("completions", b"{"), 400),
    "not UTF-8": (post("completions", b'{"model": "chat", "prompt": "\xff"}'), 400),
    "deep JSON": (post("completions", b"[" * 100_000 + b"]" * 100_000), 400),
    "unknown path": (post("images/generations", {}), 404),
    "wrong method": (head("GET /v1/completions"), 405),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_gets_a_fitting_status(server, name):
    request, status = REQUESTS[name]
    assert server.ask(request)[0] == status


def test_a_connection_serves_requests_in_a_row_until_one_is_refused(server):
    listing = head("GET /v1/models")
    with server.send(listing * 2 + post("nothing", listing) + listing) as connection:
        received = connection.makefile("rb").read()
    assert [part[:3] for part in received.split(b"HTTP/1.1 ")[1:]] == [b"200", b"200", b"404"]


def test_slow_clients_are_dropped_and_hold_nobody_up(server):
    request = post("completions", SHORT)
    with server.send() as silent, server.send(request[:-5]) as stalled, server.send() as dripping:
        assert text_of(server, SHORT)
        for byte in request[:15]:
            dripping.sendall(bytes([byte]))
            time.sleep(0.1)
        dripping.sendall(request[15:])
        assert (response(dripping)[0], response(stalled)[0], silent.recv(1)) == (408, 408, b"")


def test_the_queue_has_a_limit_and_a_client_that_leaves_frees_its_place(file):
    with serving(file, "--sessions", 1, "--max-requests", 2) as small:
        with small.send(post("completions", ENDLESS)):
            small.await_work()
            with small.send(post("completions", ENDLESS)):
                small.await_work()
                assert small.ask(post("completions", SHORT))[0] == 429
                assert small.client.models.list().data
            small.await_work()
            small.await_work()
            waiting = small.send(post("completions", SHORT))
            small.await_work()
        with waiting:
            assert response(waiting)[0] == 200


def test_connections_have_a_limit(file):
    with serving(file) as crowded, contextlib.ExitStack() as connections:
        for _ in range(512):
            connections.enter_context(crowded.send())
        assert crowded.ask(b"")[0] == 503


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("work", [ENDLESS, LONG_PREFILL], ids=["decode", "prefill"])
def test_a_client_that_hangs_up_stops_its_work(server, work, stream):
    expected = text_of(server, SHORT)
    with server.send(post("completions", work | {"stream": stream})):
        server.await_work()
        server.await_work()
    time.sleep(0.2)
    before = server.cpu_seconds()
    time.sleep(0.3)
    assert server.cpu_seconds() - before < 0.03
    assert text_of(server, SHORT) == expected  # From the session that was interrupted.


@pytest.mark.parametrize("work", [ENDLESS, LONG_PREFILL], ids=["decode", "prefill"])
def test_a_long_request_does_not_hold_up_a_short_one(server, work):
    expected = text_of(server, SHORT)
    with server.send(post("completions", work | {"stream": True})):  # And it never reads.
        server.await_work()
        before = server.cpu_seconds()
        assert text_of(server, SHORT) == expected
        assert server.cpu_seconds() - before < 1


def test_a_request_owes_nothing_to_the_one_before(server):
    for count in (20, 30):
        usage = server.client.completions.create(**SHORT | {"prompt": [7] * count}).usage
        assert usage.prompt_tokens == count


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly(file, number):
    with serving(file) as busy, busy.send() as idle, busy.send(post("completions", ENDLESS)) as one:
        stream = busy.client.completions.create(
            model="chat",
            prompt="A",
            max_tokens=CONTEXT,
            stream=True,
            extra_body={"ignore_eos": True},
        )
        busy.await_work()
        busy.process.send_signal(number)
        with pytest.raises(openai.APIError, match="stopping"):
            list(stream)
        assert (response(one)[0], idle.recv(1), busy.process.wait(5)) == (503, b"", 0)


def test_a_file_that_changes_never_changes_an_answer(file, tmp_path):
    copy, other_name = tmp_path / "chat.rush", tmp_path / "old.rush"
    shutil.copy(file, copy)
    with serving(copy) as running:
        expected = text_of(running, SHORT)
        copy.rename(other_name)
        with running.send(post("completions", ENDLESS)):
            running.await_work()
            assert text_of(running, SHORT) == expected  # From a new session.
        with other_name.open("r+b") as opened:
            opened.seek(file.stat().st_size // 2)
            opened.write(b"\x55" * 4096)
        with pytest.raises(openai.InternalServerError, match="overwritten"):
            text_of(running, SHORT)


@pytest.mark.parametrize(
    ("seconds", "pause"), [(1, 0), pytest.param(120, 0.5, marks=pytest.mark.full)]
)
def test_eight_clients_get_the_answers_that_they_would_get_alone(file, seconds, pause):
    generator = rushlight.Generator(file, threads=1)
    cases = []
    for seed, sentence in enumerate(SENTENCES[:16]):
        messages = [{"role": "user", "content": sentence}]
        options = {"max_tokens": 500 if seed % 4 == 0 else 30, "temperature": 1, "seed": seed}
        cases.append(
            (
                {"model": "chat", "messages": messages, **options},
                generator.chat(messages, **options).text,
            )
        )

    def client(seed):
        chance, answers = random.Random(seed), 0
        while answers < 4 or time.monotonic() < deadline:
            request, expected = chance.choice(cases)
            streams = chance.random() < 0.5
            if chance.random() < 0.25:
                endless = request | {"max_tokens": CONTEXT, "ignore_eos": True, "stream": streams}
                with shared.send(post("chat/completions", endless)):
                    time.sleep(chance.random() * 0.02)
                continue
            reply = shared.client.chat.completions.create(**request, stream=streams)
            if streams:
                assert "".join(x.choices[0].delta.content or "" for x in reply) == expected
            else:
                assert reply.choices[0].message.content == expected
            answers += 1
            time.sleep(pause * 2 * chance.random())
        return answers

    with serving(file) as shared, ThreadPoolExecutor(8) as pool:
        deadline = time.monotonic() + seconds
        clients = [pool.submit(client, seed) for seed in range(8)]
        sizes = []
        while time.monotonic() < deadline:
            sizes.append(shared.resident_bytes() / 2**20)
            time.sleep(seconds / 100)
        answers = sum(each.result() for each in clients)
    if pause:
        early, late = statistics.median(sizes[20:40]), statistics.median(sizes[-20:])
        print(f"{answers} answers; {early:.1f} MiB early and {late:.1f} MiB late")
        assert late - early < 2
