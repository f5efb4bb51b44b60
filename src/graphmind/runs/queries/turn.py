"""What is kept of a chat's turn for the brief and for recall."""

from graphmind.redaction import mask_text
from graphmind.runs.filters import REAL
from graphmind.runs.model import Status, label_values
from graphmind.runs.rows import RunRow
from graphmind.runs.store.turns import Turn
from graphmind.text import unicode
from graphmind.text.wording import shortened

_LONGEST = 16_000


def turn_of(run: RunRow, status: Status, question: str, answer: str) -> Turn | None:
    """Returns None unless the run is a chat's turn. A model gets the texts unasked, so they are always masked."""
    if not (run.chat and run.project and run.conversation and run.source in REAL):
        return None
    return Turn(
        run=run.number,
        revision=run.revision,
        project=run.project,
        chat=run.chat,
        conversation=run.conversation,
        started=run.started,
        branch=_kept("".join(label_values(run.meta.labels.get("branch", []))[:1])),
        run_id=run.id,
        # A transcript that only stops does not show that the user interrupted the turn.
        status="running" if run.status == "running" else status,
        title=_kept(run.meta.title),
        files=mask_text("\n".join(run.meta.files)),
        recap=_kept(run.meta.recap),
        prompt=_kept("\n\n".join([question, *run.meta.remarks])),
        answer=_kept(answer),
    )


def _kept(text: str) -> str:
    """Of a long text it keeps both ends, since a pasted log has the user's own words before it or after it."""
    return unicode.repair(shortened(mask_text(text), _LONGEST, "\n\n…\n\n").replace("\0", "\ufffd"))
