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
