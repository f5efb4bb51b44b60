"""What a call through the proxy costs."""

import pytest

from tests.conventions.test_billing import RESPONSES, chat
from tests.replay.driving import record

PATHS = {"message": "/messages", "response": "/responses", "chat.completion": "/chat/completions"}
ASKED_FOR_PRIORITY = [(chat(), 0.8), (chat(service_tier="default"), 0.4)]


def test_a_call_is_priced_by_its_response_and_then_by_its_request(model, history):
    cases = [(response, {}, dollars) for response, dollars in RESPONSES.values() if "modelVersion" not in response]
    cases += [(response, {"service_tier": "priority"}, dollars) for response, dollars in ASKED_FOR_PRIORITY]
    lines = []
    for response, asked, _ in cases:
        model.script.append(lambda handler, response=response: handler.reply(200, response))
        path = PATHS.get(response.get("type") or response.get("object"), "/images/edits")
        lines.append(f"post({path!r}, { ({'model': response['model'], 'messages': []} | asked)!r}).read()")
    record("\n".join(lines))
    run, costs = history.run(), [dollars for *_, dollars in cases]
    assert run["costUsd"] == pytest.approx(sum(filter(None, costs)))
    assert run["unpricedCalls"] == costs.count(None)


def test_bedrock_names_its_tier_in_the_body_or_in_a_header(model, history):
    answer = {"stopReason": "end_turn", "usage": {"inputTokens": 100_000, "outputTokens": 10_000}}
    replies = [
        ("invoke", answer, {"X-Amzn-Bedrock-Service-Tier": "default"}),
        ("invoke", answer, {"X-Amzn-Bedrock-Service-Tier": "flex"}),
        ("converse", answer | {"serviceTier": {"type": "priority"}}, {}),
    ]
    for _, body, headers in replies:
        model.script.append(lambda handler, body=body, headers=headers: handler.reply(200, body, headers))
    record("\n".join(f"post('/model/amazon.nova-pro-v1:0/{path}', {{'messages': []}}).read()" for path, *_ in replies))
    run = history.run()
    assert (run["costUsd"], run["unpricedCalls"]) == (pytest.approx(0.08 + 0.032), 2)
