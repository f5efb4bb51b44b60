from tests.replay.driving import SHOP, agent
from tests.support import blocks, check_examples


def test_the_readmes_way_from_a_failure_to_a_lesson_prints_what_it_shows(model, monkeypatch):
    failing, *after_the_fix = blocks("../README.md", "console")
    agent(SHOP)
    monkeypatch.setenv("BROKEN", "1")
    check_examples(failing, code=1)
    monkeypatch.delenv("BROKEN")
    check_examples(*after_the_fix)
    assert len(model.seen) == 3, "only the first run and the call past its end reach the model"
