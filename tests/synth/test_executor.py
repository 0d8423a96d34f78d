import json
import socket
import subprocess
import sys
import time

import pytest
import trial_server
from memory_cache import MemoryCache
from trial_server import TOKEN, calls_made, servers_file

from callaudit.calls.errors import AuditError
from callaudit.calls.tool import Call
from callaudit.synth.execution import executor as executors
from callaudit.synth.execution.executor import Executor, Permission
from callaudit.synth.execution.servers import read_servers

EVERYTHING = Permission(frozenset({"send", "stall"}), read_only=True)


def call(name, **arguments):
    return Call(name=name, arguments=arguments)


def statuses(executions):
    return [execution.status for execution in executions]


def written(folder, servers):
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return folder / "mcp.json"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder, cache = tmp_path_factory.mktemp("trial"), MemoryCache()
    with Executor(read_servers(servers_file(folder)), EVERYTHING, 1, cache) as executor:
        yield executor, folder, cache


@pytest.fixture
def trial(shared):
    executor, folder, cache = shared
    executor.permission = EVERYTHING
    (folder / "calls.log").write_text("")
    cache.values.clear()
    return shared


def test_only_allowed_tools_run_and_a_list_with_a_forbidden_one_is_not_begun(trial):
    executor, folder, _ = trial
    executor.permission = Permission()
    assert statuses(executor.run([call("look", word="a")])) == ["forbidden"]
    executor.permission = Permission(read_only=True)
    assert statuses(executor.run([call("look", word="a"), call("send", word="b")])) == ["forbidden"]
    assert statuses(executor.run([call("absent")])) == ["unknown_tool"]
    assert calls_made(folder) == []
    executor.permission = Permission(frozenset({"trial.send"}))
    assert statuses(executor.run([call("send", word="b")])) == ["ok"]
    assert calls_made(folder) == ["send b"]


def test_a_mistyped_permission_is_refused_with_the_real_names(trial):
    trial[0].permission = Permission(frozenset({"sned"}))
    with pytest.raises(AuditError, match=r"--allow sned names no tool.*look, send"):
        trial[0].check_permission()


def test_a_call_runs_once_in_a_scope_unless_the_list_repeats_it(trial):
    executor, folder, _ = trial
    look, send = call("look", word="a"), call("send", word="b")
    for calls in ([look, send], [look, send], [send, look], [send, send]):
        assert statuses(executor.run(calls, "turn")) == ["ok", "ok"]
    assert calls_made(folder) == ["look a", "send b", "look a", "send b"]
    executor.run([send], "another turn")
    assert len(calls_made(folder)) == 5


def test_a_write_that_timed_out_is_not_sent_again(trial):
    executor, folder, _ = trial
    for _ in range(2):
        assert statuses(executor.run([call("stall"), call("look", word="a")], "turn")) == ["timeout"]
    assert calls_made(folder) == ["stall"]


def test_a_write_whose_result_was_never_stored_is_not_sent_again(trial, monkeypatch):
    executor, folder, cache = trial

    def die_before_the_result(key, value):
        if key in cache.values:
            raise KeyboardInterrupt
        cache.values[key] = value

    monkeypatch.setattr(cache, "put", die_before_the_result)
    with pytest.raises(KeyboardInterrupt):
        executor.run([call("send", word="b")], "turn")
    assert statuses(executor.run([call("send", word="b")], "turn")) == ["interrupted"]
    assert calls_made(folder) == ["send b"]


def test_a_secret_that_a_tool_repeats_is_hidden(trial):
    executor, _, cache = trial
    [execution] = executor.run([call("whoami")], "turn")
    assert "you are [hidden]" in execution.text
    assert cache.values
    assert TOKEN not in str(cache.values)


def test_a_server_that_dies_fails_that_call_and_is_started_again(trial):
    executor = trial[0]
    assert statuses(executor.run([call("crash")])) == ["interrupted"]
    assert statuses(executor.run([call("look", word="a")])) == ["ok"]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"command": "/no/such/program"}, "No such file"),
        (
            {"command": sys.executable, "args": ["-c", "import os; exit('bad key ' + os.environ['TOKEN'])"]},
            "It last wrote: bad key [hidden]",
        ),
        ({"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}, "no answer within 1 s"),
    ],
)
def test_a_server_that_will_not_start_says_why(tmp_path, monkeypatch, entry, said):
    monkeypatch.setattr(executors, "START_SECONDS", 1)
    path = written(tmp_path, {"dead": entry | {"env": {"TOKEN": TOKEN}}})
    with Executor(read_servers(path), EVERYTHING, 1) as executor:
        [execution] = executor.run([call("look", word="a")])
    assert execution.status == "unreachable"
    assert said in execution.text


def test_streamable_http_with_a_header_from_the_environment(tmp_path, monkeypatch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    monkeypatch.setenv("TRIAL_TOKEN", TOKEN)
    monkeypatch.setattr(executors, "RETRY_SECONDS", 0)
    entry = {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"Authorization": "Bearer ${TRIAL_TOKEN}"}}
    launch = [sys.executable, trial_server.__file__, tmp_path / "calls.log", str(port)]
    with (
        subprocess.Popen(launch, stderr=subprocess.DEVNULL) as process,
        Executor(read_servers(written(tmp_path, {"web": entry})), EVERYTHING) as executor,
    ):
        try:
            while not executor.tools() and process.poll() is None:
                time.sleep(0.5)
            assert "you are [hidden]" in executor.run([call("whoami")])[0].text
        finally:
            process.kill()
        process.wait()
        assert statuses(executor.run([call("look", word="a")])) in (["interrupted"], ["unreachable"])
        assert statuses(executor.run([call("look", word="a")])) == ["unreachable"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_servers_file_reads_however_it_was_saved(tmp_path, encoding):
    text = """{"servers": { // ours
        "a": {"command": "run", "args": ["http://x//y", 8,], /* spare */ },
        "b": {"command": "old", "disabled": true}, // off
    }}"""
    (tmp_path / "mcp.json").write_text(text, encoding, newline="\r\n")
    [server] = read_servers(tmp_path / "mcp.json")
    assert (server.name, server.args) == ("a", ("http://x//y", "8"))


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("run", "not an object"),
        ({}, 'either "command" or "url"'),
        ({"command": "run", "args": "-x"}, '"args" must be a list'),
        ({"url": f"ftp://{TOKEN}"}, "no web address"),
        ({"url": "http://127.0.0.1/sse", "type": "sse"}, "streamable HTTP"),
        ({"command": "run", "env": {"A": "${CALLAUDIT_UNSET}"}}, "CALLAUDIT_UNSET, which is not set"),
    ],
)
def test_a_bad_entry_is_named_and_not_quoted(tmp_path, entry, said):
    with pytest.raises(AuditError) as refusal:
        read_servers(written(tmp_path, {"mine": entry}))
    assert 'mcp.json, server "mine"' in str(refusal.value)
    assert said in str(refusal.value)
    assert TOKEN not in str(refusal.value)


def test_secrets_are_hidden_wherever_the_entry_holds_them_and_settings_are_not(tmp_path):
    entry = {
        "command": "run",
        "args": ["--api-key", "first", "--token=second", "postgres://me:th%40ird@db/x"],
        "env": {"LEVEL": "info", "PASS": 'fo"urth'},
    }
    [server] = read_servers(written(tmp_path, {"mine": entry}))
    assert server.secrets.hide('info first second th@ird fo\\"urth') == "info" + " [hidden]" * 4


def server_with(folder, **entry):
    [server] = read_servers(
        written(folder, {"mine": entry if "url" in entry else {"command": "run"} | entry})
    )
    return server


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("STAGE", "development", False),
        ("ZONE", "America/New_York", False),
        ("MODEL", "gpt-4o-mini", False),
        ("AUTH_MODE", "oauth", False),
        ("AUTHOR", "Lindgren", False),
        ("MAX_TOKENS", "4096", False),
        ("SHOP_URL", "https://shop.example.org/api/v2", False),
        ("CHANNEL", "C024BE91L", False),
        ("B", "claude-3-5-sonnet-20241022", False),
        ("DATABASE_ID", "7c1e55d0aa34f9b2c6d1", False),
        ("PGPASSWORD", "letmein", True),
        ("DB_PW", "letmein", True),
        ("SHOP", "sk-live-abcdef", True),
        ("SHOP", "Zq81xTTm0a7Lr", True),
        ("HOOK_URL", "https://example.org/T01/Zq81xTTm0a7Lr", True),
    ],
)
def test_a_setting_is_told_from_a_secret(tmp_path, name, value, hidden):
    shown = server_with(tmp_path, env={name: value}).secrets.hide(f"It is {value}.")
    assert shown == f"It is {'[hidden]' if hidden else value}."


def test_a_schema_stays_whole_but_for_its_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "plainword")
    env = {"STAGE": "development", "PASSWORD": "postgres", "BOARD": "b7f31c09e2", "LOGIN": "${TEAM_TOKEN}"}
    secrets = server_with(tmp_path, env=env | {"PASS": "string"}).secrets
    choices = (["development", "test"], ["postgres", "mysql"], ["b7f31c09e2", "a1"])
    whole = {str(n): {"type": "string", "enum": enum, "default": enum[0]} for n, enum in enumerate(choices)}
    schema = {"properties": whole | {"login": {"default": "plainword"}}}
    assert secrets.hide_in_tool("On postgres, as plainword", schema) == (
        "On postgres, as [hidden]",
        {"properties": whole | {"login": {"default": "[hidden]"}}},
    )
    assert secrets.hide("password=postgres") == "password=[hidden]"


def test_a_secret_that_is_a_word_is_not_hidden_inside_other_values(tmp_path):
    secrets = server_with(tmp_path, env={"API_KEY": "test", "TOKEN": "Zq81xTTm0a7Lr"}).secrets
    whole = {"suite": {"enum": ["test-a", "test-b"], "pattern": "^test-[ab]$", "description": "A test"}}
    schema = {"properties": whole | {"url": {"default": "/hook/Zq81xTTm0a7Lr"}}}
    assert secrets.hide_in_tool("The latest test", schema) == (
        "The latest test",
        {"properties": whole | {"url": {"default": "/hook/[hidden]"}}},
    )


def test_a_server_is_known_by_its_settings_and_not_by_its_keys(tmp_path, monkeypatch):
    def identity(**entry):
        return server_with(tmp_path, **entry).identity

    def by_variable(value):
        monkeypatch.setenv("SHOP_DB", value)
        return identity(args=["${SHOP_DB}"])

    web = "http://127.0.0.1:1/mcp"
    different = [
        *(identity(env={"DB": db}) for db in ("a", "b", "7c1e55d0aa", "7c1e55d0ab")),
        *(identity(env={"DB": f"postgres://me:word@db/{db}"}) for db in "ab"),
        *(identity(cwd=folder) for folder in "ab"),
        *(identity(url=f"{web}?shop={shop}") for shop in "ab"),
        *(identity(url=web, headers={"X-Shop": shop}) for shop in "ab"),
        *map(by_variable, "ab"),
    ]
    assert len(set(different)) == len(different)
    for entry in (
        lambda key: {"env": {"SHOP_KEY": key, "DB": f"postgres://me:{key}@db/a"}, "args": ["--token", key]},
        lambda key: {"url": f"{web}?token={key}", "headers": {"Authorization": f"Bearer {key}"}},
    ):
        assert identity(**entry("first")) == identity(**entry("second"))


PAGED_SERVER = """
import json, sys
pages = json.loads(sys.argv[1])
for line in sys.stdin:
    asked = json.loads(line)
    answer = {"error": {"code": -32601, "message": "unknown"}}
    if asked["method"] == "initialize":
        about = {"name": "paged", "version": "1"}
        answer = {"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about}}
    elif asked["method"] == "tools/list":
        answer = {"error": {"code": -32602, "message": "bad cursor"}}
        if page := pages.get(asked.get("params", {}).get("cursor", "start")):
            tool = {"name": page[0], "inputSchema": {"type": "object"}}
            answer = {"result": {"tools": [tool], "nextCursor": page[1]}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        ({"start": ["a", ""], "": ["b", "last"], "last": ["c", None]}, "abc"),
        ({"start": ["a", "next"], "next": ["b", ""], "": ["a", "next"]}, "ab"),
        ({"start": ["a", ""]}, "a"),
    ],
)
def test_an_empty_cursor_is_followed_unless_it_means_the_end(tmp_path, pages, names):
    server = server_with(tmp_path, command=sys.executable, args=["-c", PAGED_SERVER, json.dumps(pages)])
    with Executor([server]) as executor:
        assert [tool.name for tool in executor.tools()] == list(names)
