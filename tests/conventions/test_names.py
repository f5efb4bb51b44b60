"""Which parts of a name are generated ids."""

import pytest

from graphmind.text.names import without_ids


@pytest.mark.parametrize(
    ("name", "stable"),
    [
        ("run.6f8d2449-1c1e-4b0a-9d55-0e1f2a3b4c5d", "run.{id}"),
        ("GET /api/tasks/60494115-AAAA-4b0a-9d55-0e1f2a3b4c5d/logs", "GET /api/tasks/{id}/logs"),
        ("Crew_6f8d2449-1c1e-4b0a-9d55-0e1f2a3b4c5d.kickoff", "Crew_{id}.kickoff"),
        ("custom:job-4bf92f3577b34da6a3ce929d0e0e4736", "custom:job-{id}"),
        ("worker-6f8d2449", "worker-{id}"),
        ("task 01ARZ3NDEKTSV4RRFFQ69G5FAV", "task {id}"),
        ("poll run_Zx81kQp0aLm3Vt7YwB2c", "poll run_{id}"),
        ("batch 1790000001000", "batch {id}"),
        ("sync 2026-03-01T10:15:00.250Z", "sync {id}"),
        ("GET /orders/104233", "GET /orders/{id}"),
        ("GET /users/42/orders", "GET /users/{id}/orders"),
        ("ticket #4821", "ticket #{id}"),
        ("order-48213", "order-{id}"),
        ("<Agent at 0x7f38aa01bc10>", "<Agent at {id}>"),
    ],
)
def test_a_generated_id_is_replaced(name, stable):
    assert without_ids(name) == stable


@pytest.mark.parametrize(
    "name",
    [
        "llm:claude-sonnet-4-5-20250929",
        "llm:gpt-4o-2024-08-06",
        "llm:meta-llama/Llama-3.1-405B-Instruct",
        "tool:convertBase64ToUtf8String",
        "tool:sha256",
        "POST /v1/messages",
        "step 2",
        "deadbeef",
    ],
)
def test_a_name_that_means_something_stays(name):
    assert without_ids(name) == name
