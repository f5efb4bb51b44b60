"""What happened in a conversation, and what did it cost?"""

from graphmind.runs import answers
from graphmind.runs.filters import parse_filter
from graphmind.runs.queries.context import MAX_LIMIT, Context
from graphmind.runs.queries.listing import list_runs
from graphmind.runs.queries.stats import run_stats
from graphmind.runs.queries.transcript import transcript
from graphmind.runs.transcript.entries import Transcript


class WholeConversation(answers.Answer):
    # Oldest first.
    runs: list[answers.RunSummary]
    totals: answers.Figures
    transcript: Transcript


def conversation(context: Context, conversation_id: str) -> WholeConversation:
    whole = transcript(context, conversation_id=conversation_id)
    run_filter = parse_filter(conversation_id=conversation_id)
    latest_first = [
        run
        for offset in range(0, len(whole.runs), MAX_LIMIT)
        for run in list_runs(context, run_filter, limit=MAX_LIMIT, offset=offset).runs
    ]
    return WholeConversation(latest_first[::-1], run_stats(context, "app", run_filter).total, whole)
