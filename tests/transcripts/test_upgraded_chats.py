"""Chats that release 1.1 itself stored work with all that came since."""

from contextlib import closing
from pathlib import Path

import pytest

from graphmind.runs.filters import parse_filter
from tests import first_release
from tests.release.data_folder import SHOP, chats_with_lessons, lessons
from tests.support import cli
from tests.transcripts.history import ClaudeChat, History, write_lines

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def upgraded(db, tmp_path):
    for id, lines in chats_with_lessons():
        write_lines(Path(f"chats/{id}.jsonl"), lines)
    chat = ClaudeChat(start=900).user("Show the settings").bash("cat .env", f"Found {TOKEN}")
    chat.bash("sed -i s/a/b/ rates.py").bash(f"rm {SHOP}/old.py", "Not allowed", fails=True)
    chat.model("Done").write(Path("chats"))
    # With masking off, the token stands for any credential that 1.1 did not know.
    variables = {"GRAPHMIND_DB": db, "GRAPHMIND_REDACT": "0"}
    cli("import", "chats", env=first_release.unpack(tmp_path / "1.1", "7da6c87") | variables)
    with closing(History(db)) as history:
        yield history


def files(history):
    return {row.key: row.runs for row in history.runs.run_stats("file").rows}


def test_old_chats_have_their_files_and_lessons_and_an_import_masks_and_completes_them(upgraded):
    def payloads():
        return str([(call.input, call.output) for call in upgraded.executions()])

    assert files(upgraded) == {"src/tax.py": 3}
    assert upgraded.runs.list_chats(parse_filter(where=["file=tax.py"])).total == 3
    assert [lesson["kind"] for lesson in lessons()] == ["failure", "correction"]
    assert TOKEN in payloads()
    calls = len(upgraded.executions())

    upgraded.add(Path("chats"))
    assert TOKEN not in payloads()
    assert upgraded.runs.search_runs(TOKEN).matches == []
    assert len(upgraded.executions()) == calls
    assert files(upgraded) == {"src/tax.py": 3, "rates.py": 1}
    assert upgraded.runs.list_chats().chats[1].title == "VAT, part 2"
