"""Host, Origin, the owner's cookie and the token, on every route."""

import re
from pathlib import Path

import pytest
from starlette.routing import Mount, WebSocketRoute

from tests.postgres import free_port
from tests.serving import Served, routes
from tests.support import cli

TOKEN = "a-long-team-token"
WITH_TOKEN = {"GRAPHMIND_TOKEN": TOKEN}
BEARER = {"authorization": f"Bearer {TOKEN}"}
UPGRADE = {
    "connection": "upgrade",
    "upgrade": "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}
FORM = {"content-type": "application/x-www-form-urlencoded"}
ENTITY = {"entities": [{"name": "Ana", "entityType": "person"}]}


@pytest.fixture
def every_route():
    """(method, path, headers) for all that the app has, so that a new route cannot be forgotten here."""
    calls = [("GET", "/no-such-page", {})]
    for route in routes():
        path = re.sub(r"\{\w+\}", "read_graph", route.path) + "/index.html" * isinstance(route, Mount)
        methods = getattr(route, "methods", None) or ["GET"]
        calls += [(method, path, UPGRADE if isinstance(route, WebSocketRoute) else {}) for method in methods]
    assert {"/v1/traces", "/mcp", "/ingest", "/static/index.html"} <= {path for _, path, _ in calls}
    return calls


def statuses(server, calls, headers):
    return {(method, path): server.request(method, path, None, own | headers).status for method, path, own in calls}


def test_another_host_or_origin_is_refused_on_every_route(every_route):
    with Served() as server:
        server.sign_in()
        here = f"127.0.0.1:{server.port}"
        hosts = ["rebound.example", f"127.0.0.1.example:{server.port}", "localhost.example", "localhost@x.example", ""]
        origins = [
            "http://elsewhere.example",
            "null",
            "http://127.0.0.1",
            f"http://127.0.0.1:{server.port + 1}",
            f"http://localhost:{server.port}",
            f"ftp://{here}",
        ]
        for headers in [{"host": host} for host in hosts] + [{"origin": origin} for origin in origins]:
            assert set(statuses(server, every_route, server.credentials | headers).values()) == {403}, headers
        for host in here, "localhost:9999", "[::1]:80", "LOCALHOST":
            assert (
                403
                not in statuses(
                    server, every_route, server.credentials | {"host": host, "origin": f"http://{host}"}
                ).values()
            )


def test_the_base_urls_host_is_served_too():
    with Served(port=free_port(), env={"GRAPHMIND_BASE_URL": "https://runs.example"}) as server:
        answers = [
            server.request("GET", "/", None, server.credentials | {"host": host, "origin": f"https://{host}"})
            for host in ("runs.example", "other.example")
        ]
        assert [reply.status for reply in answers] == [200, 403]


def test_replies_forbid_framing_and_other_origins(every_route):
    with Served() as server:
        for method, path, headers in [call for call in every_route if not call[2]] + [("OPTIONS", "/v1/traces", {})]:
            reply = server.request(method, path, None, headers)
            assert "frame-ancestors 'none'" in reply.headers["content-security-policy"]
            assert "unsafe" not in reply.headers["content-security-policy"]
            assert not [name for name in reply.headers if name.lower().startswith("access-control")]


def test_on_loopback_only_receiving_is_open(every_route):
    with Served() as server:
        secret = Path("data/graphmind/viewer-secret").read_text()
        for headers in {}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer"}, {"cookie": "graphmind=1."}:
            found = statuses(server, every_route, headers)
            assert {path for (_, path), status in found.items() if status != 401} == {
                *("/health", "/sign-in", "/ingest", "/api/scores", "/v1/traces", "/v1/logs", "/v1/metrics"),
                *(path for _, path, _ in every_route if path.endswith("Service/Export")),
            }
        for path in (
            "/v1/../api/status",
            "/v1/%2e%2e/api/status",
            "/api/scores/../status",
            f"/api/status?token={secret}",
        ):
            assert server.request("GET", path, None, {}).status in (401, 404), path
        assert secret.encode() not in server.request("GET", "/", None, {}).body
        assert b"Authorization: Bearer" in server.request("GET", "/api/stats", None, {}).body
        guarded = [call for call in every_route if call[1] != "/sign-in"]
        assert not {401, 403} & set(statuses(server, guarded, {"authorization": f"Bearer {secret}"}).values())


def test_the_printed_link_signs_in_across_restarts():
    with Served() as server:
        wrong = server.request("GET", "/sign-in?key=guess", None, {})
        assert wrong.status == 401
        assert wrong.headers["set-cookie"] is None
        assert server.request("POST", "/mcp").status == 404

        server.sign_in()
        server.tool("create_entities", **ENTITY)
        assert server.tool("memory_history")["changes"][0]["client"] == "viewer"
        cookie = server.credentials
    secret = Path("data/graphmind/viewer-secret")
    assert secret.stat().st_mode & 0o777 == 0o600
    assert secret.read_text() not in cookie["cookie"]
    with Served("--read-only") as restarted:
        restarted.credentials = cookie
        assert b"--read-only" in restarted.post("/api/tools/create_entities", ENTITY).body


def test_with_a_token_only_health_and_sign_in_answer_without_it(every_route):
    with Served(env=WITH_TOKEN) as server:
        guarded = [call for call in every_route if call[1] not in ("/health", "/sign-in")]
        for headers in (
            {},
            {"authorization": "Bearer wrong"},
            {"authorization": TOKEN},
            {"cookie": f"graphmind={TOKEN}"},
        ):
            found = statuses(server, guarded, headers)
            assert found == {call: 403 if call[1] == "/ingest" else 401 for call in found}
        in_query = statuses(server, [(method, f"{path}?token={TOKEN}", own) for method, path, own in guarded], {})
        assert {path: status for (_, path), status in in_query.items() if status != 401} == {
            f"/ingest?token={TOKEN}": 101
        }
        assert [server.request("GET", path, None, {}).status for path in ("/health", "/sign-in")] == [200, 200]

        assert not {401, 403} & set(statuses(server, guarded, BEARER | {"host": "team.example"}).values())
        assert set(statuses(server, every_route, BEARER | {"origin": "http://elsewhere.example"}).values()) == {403}
        assert TOKEN not in server.link + server.stderr


def test_signing_in_trades_the_token_for_a_cookie():
    with Served(env=WITH_TOKEN) as server:
        refused = [
            server.request("POST", "/sign-in", body, FORM) for body in ("token=wrong", "token=%ff%00", "x" * 20_000)
        ]
        assert [(reply.status, reply.headers["set-cookie"]) for reply in refused] == [
            (401, None),
            (401, None),
            (413, None),
        ]
        cookie = server.request("POST", "/sign-in", f"token={TOKEN}", FORM).headers["set-cookie"]
        assert "HttpOnly" in cookie
        assert TOKEN not in cookie
        server.credentials = {"cookie": cookie.partition(";")[0]}
        assert server.tool("create_entities", **ENTITY)["entities"][0]["name"] == "Ana"


def test_listening_beyond_loopback_needs_a_token():
    assert "GRAPHMIND_TOKEN" in cli("serve", "--no-open", "--host", "0.0.0.0", "--port", 0, code=2).stderr


def test_the_printed_link_works_where_no_secret_can_be_kept():
    Path("data").write_text("not a folder")
    with Served() as server:
        server.sign_in()
        assert server.tool("create_entities", **ENTITY)["entities"]
