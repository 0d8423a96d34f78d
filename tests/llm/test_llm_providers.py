"""Providers' own protocols and habits, through litellm, against a loopback server."""

import json
import os
from types import SimpleNamespace

import pytest
from loopback_llm import LoopbackLLM, raw, say, silence, status
from memory_cache import MemoryCache

from callaudit.calls.item import Message
from callaudit.calls.tool import Call, Tool
from callaudit.llm.client import Client
from callaudit.llm.job import Job
from callaudit.llm.provider import Provider
from callaudit.llm.reply import Audio, CostCapReached, JobStopped
from callaudit.llm.request import OwnMessage
from callaudit.llm.settings import ModelSettings, Price
from callaudit.synth.growing.difficulty import try_reference

ASK = [Message(role="user", content="Ring the bell.")]
BELL = [Tool(name="ring")]
GEMINI = "gemini/gemini-2.5-flash"
BEDROCK = "bedrock/converse/amazon.nova-pro-v1:0"


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch, server):
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OLLAMA_API_BASE", server.url)  # litellm asks there what a model can do
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")


def gemini(reason, text=None, **more):
    content = {"content": {"role": "model", "parts": [{"text": text}]}} if text else {}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    answer = {"candidates": [{"finishReason": reason, **content, **more}]}
    return raw(
        (answer if reason else {"promptFeedback": {"blockReason": "OTHER"}}) | {"usageMetadata": usage}
    )


def anthropic(reason):
    usage = {"input_tokens": 100, "output_tokens": 20}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
    return raw(message | {"stop_reason": reason, "usage": usage})


def bedrock(reason):
    message = {"role": "assistant", "content": [{"text": "Well"}]}
    usage = {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}
    return raw({"output": {"message": message}, "stopReason": reason, "usage": usage})


def cohere(reason):
    message = {"role": "assistant", "content": []}
    usage = {"tokens": {"input_tokens": 100, "output_tokens": 20}}
    return raw({"id": "c", "finish_reason": reason, "message": message, "usage": usage})


def routed(finish, **choice):
    body = json.loads(say("Well", finish).body)
    body["choices"][0] |= choice
    return raw(body)


def refusing(message, code=400, **error):
    return raw({"error": {"message": message, **error}}, code)


TOOL_USE_FAILED = refusing("Adjust it.", code=400, failed_generation="<ring{", type="tool_use_failed")


@pytest.mark.parametrize(
    ("model", "response", "written"),
    [
        ("groq/llama", TOOL_USE_FAILED, "<ring{"),
        ("llama", TOOL_USE_FAILED, "<ring{"),
        ("llama", refusing("Unparsed.", type="output_parse_failed", failed_generation="ring!"), "ring!"),
        (GEMINI, gemini("MALFORMED_FUNCTION_CALL", finishMessage="ring(("), "ring(("),
        (GEMINI, gemini("MALFORMED_FUNCTION_CALL", "Ringing."), "MALFORMED"),
        (GEMINI, gemini("UNEXPECTED_TOOL_CALL"), "UNEXPECTED"),
        ("openrouter/a/b", routed("error", native_finish_reason="MALFORMED_FUNCTION_CALL"), ""),
        (BEDROCK, bedrock("malformed_tool_use"), "malformed"),
        (BEDROCK, raw({"message": "Model produced invalid sequence as part of ToolUse."}, 424), "ToolUse"),
        ("cohere_chat/command-a", raw({"error_type": "INVALID_TOOL_GENERATION"}, 422), ""),
        ("ollama/qwen3", raw({"error": "error parsing tool call: raw='{]'"}, 500), "{]"),
        ("local", status(500, "Failed to parse tool call arguments as JSON"), "JSON"),
        ("local", say(None, "tool_calls"), ""),
    ],
)
def test_a_broken_call_is_an_unreadable_attempt_and_is_not_asked_again(server, model, response, written):
    server.respond = response
    cache = MemoryCache()
    for _ in range(2):
        reply = server.client(cache, model=model).chat(ASK, BELL)
        assert reply.unreadable
        assert written in reply.raw_calls[-1][1]
    assert sum(not path.endswith("/show") for path in server.paths) == 1


@pytest.mark.parametrize(
    ("model", "response", "kind"),
    [
        ("m", say(None, "content_filter"), "refused"),
        ("m", say("Well", "error"), "server"),
        ("m", say("", "abort"), "server"),
        ("m", say("", None), "server"),
        ("m", say("", "a_reason_of_next_year"), "server"),
        ("m", routed("stop", native_finish_reason="SAFETY"), "refused"),
        ("m", routed("stop", error={"message": "gone"}), "server"),
        ("deepseek/deepseek-chat", say("", "insufficient_system_resource"), "server"),
        ("mistral/small", say("Well", "error"), "server"),
        ("openrouter/a/b", routed("error"), "server"),
        (GEMINI, gemini(None), "refused"),
        (GEMINI, gemini("RECITATION"), "refused"),
        (GEMINI, gemini("MALFORMED_RESPONSE"), "server"),
        ("anthropic/claude", anthropic("refusal"), "refused"),
        (BEDROCK, bedrock("guardrail_intervened"), "refused"),
        (BEDROCK, bedrock("malformed_model_output"), "server"),
        ("cohere_chat/command-a", cohere("ERROR"), "server"),
    ],
)
def test_an_unfinished_reply_is_a_failure_that_is_paid_for(server, model, response, kind):
    server.respond = response
    client = server.client(model=model, retries=1, price=Price(0, 1000))
    assert client.chat(ASK, BELL).kind == kind
    assert len(server.requests) == (2 if kind == "server" else 1)
    assert client.job.spending.cost == pytest.approx(0.02 * len(server.requests))


def test_a_model_may_choose_to_say_nothing_or_to_decline(server):
    server.script(gemini("STOP"), anthropic("end_turn"), say(None, refusal="Not that."))
    replies = [server.client(model=model).chat(ASK, BELL) for model in (GEMINI, "anthropic/claude", "m")]
    assert [(reply.text, reply.raw_calls) for reply in replies] == [("", ()), ("", ()), ("Not that.", ())]


def test_a_call_in_the_old_function_call_field_is_read(server):
    server.respond = say(None, "function_call", function_call={"name": "ring", "arguments": "{}"})
    assert server.client().chat(ASK, BELL).calls == (Call(name="ring"),)


def test_a_stored_empty_reply_without_a_reason_is_asked_again(server):
    server.script(say(""), say("Yes"))
    cache = MemoryCache()
    assert [server.client(cache).chat(ASK).text for _ in range(2)] == ["", ""]
    cache.values = dict.fromkeys(cache.values, "{}")
    assert server.client(cache).chat(ASK).text == "Yes"


def test_a_trial_of_a_reference_model_abstains_only_in_a_finished_reply(server):
    request = SimpleNamespace(messages=ASK, tools=BELL)
    server.script(say("No."), say("[ring()]"), TOOL_USE_FAILED, say("Let me", "length"))
    reference = server.client(max_tokens=9)
    assert try_reference(reference, request, 3).wrong == 2
    assert try_reference(reference, request, 1).kind == "cut_off"


def test_filtered_replies_use_up_the_cap(server):
    server.respond = say(None, "content_filter")
    client = server.client(job=Job(0.05), price=Price(0, 1000), max_tokens=20)
    with pytest.raises(CostCapReached):
        for trial in range(5):
            client.chat(ASK, trial=trial)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("model", "variable", "response"),
    [
        ("openai/m", "OPENAI_BASE_URL", say("Yes")),
        ("gpt-4o", "OPENAI_API_BASE", say("Yes")),
        ("azure/m", "AZURE_API_BASE", say("Yes")),
        ("hosted_vllm/m", "HOSTED_VLLM_API_BASE", say("Yes")),
        ("friendliai/m", "FRIENDLI_API_BASE", say("Yes")),
        ("anthropic/claude", "ANTHROPIC_BASE_URL", anthropic("end_turn")),
        (GEMINI, "GEMINI_API_BASE", gemini("STOP")),
    ],
)
def test_the_cache_tells_servers_apart_that_the_environment_sets(monkeypatch, model, variable, response):
    provider = model.partition("/")[0] if "/" in model else "openai"
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "its-own-key")
    cache = MemoryCache()
    with LoopbackLLM(response) as first, LoopbackLLM(response) as second:
        for number, server in enumerate((first, second, first)):
            monkeypatch.setenv(variable, server.url)
            monkeypatch.setenv("MISTRAL_API_BASE", f"{server.url}/{number}")
            Client(ModelSettings(model), cache).chat(ASK)
    assert (len(first.requests), len(second.requests)) == (1, 1)
    assert "its-own-key" in f"{first.headers} {first.paths}"


def test_a_query_is_part_of_an_address_and_its_key_is_not(server):
    def address(query):
        return server.settings(api_base=f"{server.url}?{query}").address

    assert address("step=1&key=a") == address("key=b&step=1") != address("step=2&key=a")


@pytest.mark.parametrize(
    "model",
    [
        *(
            "m",
            "openai/m",
            "azure/m",
            "azure_ai/m",
            "anthropic/m",
            GEMINI,
            BEDROCK,
            "cohere_chat/m",
            "groq/m",
        ),
        *("deepseek/m", "mistral/m", "openrouter/a/b", "together_ai/m", "xai/m", "ollama/m", "hosted_vllm/m"),
    ],
)
def test_no_providers_key_goes_to_another_server_unless_it_is_named(server, monkeypatch, model):
    providers = "OPENAI AZURE AZURE_OPENAI AZURE_AI ANTHROPIC GEMINI GOOGLE COHERE GROQ DEEPSEEK MISTRAL XAI"
    keys = [f"{name}_API_KEY" for name in (*providers.split(), "OPENROUTER", "TOGETHERAI", "OLLAMA")]
    others = (
        "ANTHROPIC_AUTH_TOKEN AZURE_AD_TOKEN AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_BEARER_TOKEN_BEDROCK"
    )
    for name in (*keys, *others.split()):
        monkeypatch.setenv(name, "private-quince")
    with LoopbackLLM(status(400)) as other:
        other.client(model=model).chat(ASK, BELL)
        assert other.requests
        assert "quince" not in f"{other.headers} {other.paths}"
        other.client(model=model, api_key_env="XAI_API_KEY").chat(ASK, BELL)
        assert "quince" in f"{other.headers} {other.paths}"


def test_no_key_goes_with_speech_or_in_place_of_a_missing_one(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "private-quince")
    monkeypatch.setenv("CEREBRAS_API_BASE", server.url)
    server.script(raw(silence()), raw({"text": "Hi"}), say("Yes"))
    server.client().speak("Hi", "alloy")
    server.client().transcribe(Audio(silence()))
    Client(ModelSettings("cerebras/m")).chat(ASK)
    assert len(server.headers) == 3
    assert "quince" not in str(server.headers)


@pytest.mark.parametrize(
    ("model", "address", "sent"),
    [
        ("openai/m", "https://eu.api.openai.com/v1", True),
        ("openai/m", "http://api.openai.com/v1", False),
        ("openai/m", "https://api.openai.com.example.org/v1", False),
        ("openai/m", "https://api.groq.com/openai/v1", False),
        ("groq/m", "https://api.groq.com/openai/v1", True),
        ("azure/m", "https://team.openai.azure.com", True),
        ("azure/m", "https://someone.westus.cloudapp.azure.com", False),
        ("hosted_vllm/m", "http://gpu.example.org:8000/v1", True),
    ],
)
def test_which_addresses_are_a_providers_own(monkeypatch, model, address, sent):
    """Nothing is sent here."""
    monkeypatch.setenv(f"{model.partition('/')[0].upper()}_API_KEY", "its-own-key")
    assert (Provider(ModelSettings(model, address)).connection()["api_key"] == "its-own-key") == sent


@pytest.mark.parametrize(
    ("model", "address", "fix"),
    [
        ("hosted_vllm/m", None, "Add --api-base"),
        ("litellm_proxy/m", None, "Add --api-base"),
        ("vertex_ai/m", "https://example.org", "VERTEX_AI_API_BASE"),
    ],
)
def test_a_connection_that_would_misplace_a_key_is_refused(model, address, fix):
    with pytest.raises(JobStopped, match=fix):
        Provider(ModelSettings(model, address)).connection()


@pytest.mark.parametrize("model", ["alias", "azure/alias", "litellm_proxy/alias"])
def test_a_reasoning_model_under_an_alias_is_asked_as_it_wants(server, model):
    def respond(body):
        if "max_tokens" in body:
            return refusing("'max_tokens' is not supported here. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            return refusing("Unsupported value: 'temperature' does not support 0.0.")
        return say("Yes")

    server.respond = respond
    client = server.client(model=model, retries=0)
    assert [client.chat(ASK, trial=trial).text for trial in range(2)] == ["Yes", "Yes"]
    assert len(server.requests) == 4
    assert server.requests[-1]["max_completion_tokens"] == 2048


def test_a_temperature_out_of_range_is_not_dropped(server):
    server.respond = refusing("Invalid 'temperature': it is above the maximum of 2.")
    assert server.client(temperature=5).chat(ASK).kind == "refused"
    assert len(server.requests) == 1


def test_a_server_may_know_a_model_by_its_whole_name(server):
    unknown = status(404, "The model `x` does not exist.")
    server.respond = lambda body: say("Yes") if body["model"] in ("openai/oss", "groq/oss") else unknown
    assert server.client(model="openai/oss").chat(ASK).text == "Yes"
    with pytest.raises(JobStopped, match="write --model openai/groq/oss"):
        server.client(model="groq/oss").chat(ASK)
    assert server.client(model="openai/groq/oss").chat(ASK).text == "Yes"
    with pytest.raises(JobStopped, match="was not found"):
        server.client(model="openai/other").chat(ASK)


@pytest.mark.parametrize(
    ("detail", "outcome"),
    [
        ({"retryDelay": "41s"}, [41]),
        ({"retryDelay": "0.5s"}, [0.5]),
        ({"retryDelay": "3600s"}, "60 minutes"),
        ({"violations": [{"quotaId": "RequestsPerDayPerProject"}], "retryDelay": "9s"}, "for the day"),
    ],
)
def test_geminis_delay_is_kept(server, monkeypatch, detail, outcome):
    pauses = []
    monkeypatch.setattr("callaudit.llm.job.Pace.pause", lambda _, seconds: pauses.append(seconds))
    server.script(refusing("Over quota.", 429, details=[detail]), gemini("STOP", "Yes"))
    if isinstance(outcome, str):
        with pytest.raises(JobStopped, match=outcome):
            server.client(model=GEMINI).chat(ASK)
    else:
        assert server.client(model=GEMINI).chat(ASK).text == "Yes"
        assert pauses == outcome


def test_reasoning_goes_back_to_servers_that_take_it(server):
    rung = (Call(name="ring"),)
    own = [*ASK, OwnMessage(role="assistant", calls=rung, reasoning="It is noon.")]
    gold = [*ASK, Message(role="assistant", calls=rung)]

    def demanding(body):
        missing = "reasoning_content" not in body["messages"][1]
        return refusing("The reasoning_content must be passed back.") if missing else say("Yes")

    server.respond = demanding
    client = server.client(model="deepseek/deepseek-reasoner")
    assert client.chat(own, BELL).text == "Yes"
    assert server.requests[0]["messages"][1]["reasoning_content"] == "It is noon."
    assert client.chat(gold, BELL).text == "Yes"

    unsupported = refusing("property 'reasoning_content' is unsupported")
    server.respond = lambda body: unsupported if "reasoning_content" in str(body) else say("Yes")
    assert server.client().chat(own, BELL).text == "Yes"


def test_a_value_of_any_type_is_no_object_for_gemini(server):
    server.respond = gemini("STOP")
    properties = {"one": {"type": "any"}, "many": {"type": "array"}, "tone": {"enum": ["low", "high"]}}
    server.client(model=GEMINI).chat(ASK, [Tool(name="ring", parameters={"properties": properties})])
    sent = server.requests[0]["tools"][0]["function_declarations"][0]["parameters"]["properties"]
    for schema in (sent["one"], sent["many"]["items"]):
        assert "type" not in schema
        assert {"string", "number", "boolean", "array", "object"} == {one["type"] for one in schema["anyOf"]}
    assert sent["tone"] == {"type": "string", "enum": ["low", "high"]}


def test_ollama_is_offered_its_tools_natively(server):
    rung = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"function": {"name": "ring", "arguments": {}}}],
    }
    server.respond = raw({"message": rung, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 3})
    assert server.client(model="ollama/qwen3").chat(ASK, BELL).calls == (Call(name="ring"),)
    [sent] = [
        body for path, body in zip(server.paths, server.requests, strict=True) if path.endswith("/chat")
    ]
    sent = json.loads(sent["upload"]) if "upload" in sent else sent  # it has no content type
    assert (sent["model"], sent["tools"][0]["function"]["name"]) == ("qwen3", "ring")
    assert "format" not in sent
