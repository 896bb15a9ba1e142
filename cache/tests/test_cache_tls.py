"""Who may use a server over the network, and where its token must never show."""

import json
import socket
from dataclasses import replace

import grpc
import psutil
import pytest
from cache_support import DEADLINE, TOKEN, running_server, write_credentials
from tcp_proxy import Proxy

from feedline_cache import AccessDeniedError, RequestError, admin, protocol
from feedline_cache.address import locate
from feedline_cache.cli import main
from feedline_cache.client import Table, TableSpec, wire
from feedline_cache.server.service import METHODS
from feedline_cache.tls import TOKEN_VARIABLE, Token

pytestmark = pytest.mark.remote

SPEC = TableSpec("t", {}, rows=4)
TABLE_METHODS = ("visit", "ask", "read", "write")


def channel_to(server):
    trusted = grpc.ssl_channel_credentials(server.certificate.read_bytes())
    return grpc.secure_channel(
        server.endpoint.grpc_target, trusted, [("grpc.enable_http_proxy", 0)]
    )


def test_a_server_with_no_certificate_has_no_tcp_socket(own_server):
    assert psutil.Process(own_server.process.pid).net_connections("inet") == []


@pytest.mark.parametrize("token", [None, "", TOKEN[:-1], f"{TOKEN}x"])
def test_every_method_refuses_a_missing_or_wrong_token(tls_server, token):
    headers = [] if token is None else [Token(token).header()]
    paths = [f"/{protocol.SERVICE}/{name}" for name in (*METHODS, *TABLE_METHODS)]
    with channel_to(tls_server) as channel:
        for path in (*paths, "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"):
            with pytest.raises(grpc.RpcError) as caught:
                channel.unary_unary(path)(protocol.encode({}), DEADLINE, headers)
            assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
    assert tls_server.process.poll() is None


def test_a_client_is_told_of_a_wrong_token_or_an_untrusted_certificate(tls_server, tmp_path):
    session = tls_server.session()
    write_credentials(tmp_path)
    for change, words in (
        ({"token": Token("another-token-of-some-length")}, "refused the token"),
        ({"certificate": (tmp_path / "authority.pem").read_text()}, "not trusted"),
    ):
        endpoint = replace(session.endpoint, **change)
        with pytest.raises(AccessDeniedError, match=words):
            Table(replace(session, endpoint=endpoint), SPEC)
        with pytest.raises(AccessDeniedError, match=words):
            admin.call(endpoint, "list_sessions")


def test_a_certificate_for_another_name_is_not_trusted(address):
    flags = write_credentials(address.directory, "cache.example")
    endpoint = locate(None, None, address.directory / "authority.pem", TOKEN)
    with running_server(address, *flags), pytest.raises(AccessDeniedError, match="not trusted"):
        admin.call(endpoint, "list_sessions")


def test_the_token_does_not_cross_the_network_in_the_clear(tls_server):
    with Proxy(tls_server.port) as proxy:
        assert admin.call(replace(tls_server.endpoint, port=proxy.port), "server_info")["tls"]
        assert proxy.sent.startswith(b"\x16\x03")
        assert TOKEN.encode() not in proxy.sent


def test_a_daemon_is_managed_remotely_and_shows_its_token_nowhere(address, monkeypatch, capfd):
    flags = write_credentials(address.directory)[:4]
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    assert main(["--start", "--json", "-l", "0", *flags]) == 0
    shown = capfd.readouterr().out
    shown += str(psutil.Process(json.loads(shown)["pid"]).cmdline())
    # As on another host, where there are no sockets of the server's.
    monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", str(address.directory / "elsewhere"))
    remote = ["--tls_cert", str(address.directory / "authority.pem"), "--json"]
    assert main(["-g", *remote]) == 0
    session = str(json.loads(capfd.readouterr().out)["session"])
    for command in (["--list_sessions"], ["--server_info"], ["-d", session]):
        assert main([*command, *remote]) == 0
        shown += (printed := "".join(capfd.readouterr()))
        assert session in printed
    assert main(["--stop", *remote]) == 0
    for slip in ([], ["--token", TOKEN], [f"--token={TOKEN}"], ["--token_file", TOKEN]):
        assert main(["-g", *remote, *slip]) == 1
    assert TOKEN not in shown + "".join(capfd.readouterr()) + address.file("log").read_text()


def test_a_server_does_not_start_with_part_of_its_credentials(address, tmp_path, capfd):
    flags = write_credentials(address.directory)
    other_key = write_credentials(tmp_path)[3]
    (short := tmp_path / "short").write_text("secret")
    for given, words in (
        (flags[:4], "needs a token"),
        (flags[4:], "needs a certificate"),
        (flags[:2] + flags[4:], "--tls_key together"),
        ([*flags[:5], str(short)], "16 to 1024"),
        ([*flags[:3], other_key, *flags[4:]], "not the unencrypted private key"),
    ):
        assert main(["--start", *given]) == 1
        assert words in capfd.readouterr().err
    with socket.create_server(("127.0.0.1", address.port)):
        assert main(["--start", *flags]) == 1
    assert "the port is in use" in capfd.readouterr().err


def test_malformed_and_oversized_messages_are_refused_and_the_server_goes_on(tls_server):
    table = Table(tls_server.session(), SPEC)
    headers = [tls_server.endpoint.token.header()]
    with channel_to(tls_server) as channel:
        for name in TABLE_METHODS:
            method = channel.unary_unary(f"/{protocol.SERVICE}/{name}")
            for message in (b"", b"\xff" * 100, next(wire.messages([1]))):
                reply = wire.Parcel(method(message, DEADLINE, headers), 0)
                assert reply.head["error"] == "RequestError"
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            method(bytes(protocol.MAX_MESSAGE_BYTES + 1), DEADLINE, headers)
    with pytest.raises(RequestError, match="no remote request"):
        table._access.call("lease", size=64, spilled=False)
    assert table.stat().mem_bytes == 0
