"""All the questions about runs, as the methods of one object."""

from graphmind.runs.queries import (
    chats,
    comparison,
    conversation,
    errors,
    listing,
    node,
    run,
    search,
    stats,
    timeline,
    transcript,
)
from graphmind.runs.queries.context import QueryContext


class Runs(QueryContext):
    """Each question is a function that takes the context first, and so serves as a method here."""

    list_runs = listing.list_runs
    list_chats = chats.list_chats
    runs_named = listing.runs_named
    apps = listing.apps
    stored_app = listing.stored_app
    hidden_runs = listing.hidden_runs
    labels = listing.labels
    revision = listing.revision
    run_stats = stats.run_stats
    failure_name = stats.failure_name
    get_run = run.get_run
    get_node = node.get_node
    find_errors = errors.find_errors
    errors_of = errors.errors_of
    known_of_execution = errors.known_of_execution
    search_runs = search.search_runs
    compare_runs = comparison.compare_runs
    work_of_turn = conversation.work_of_turn
    conversation = conversation.conversation
    conversation_named = transcript.conversation_named
    transcript = transcript.transcript
    timeline = timeline.timeline
    prune = listing.prune
    instances = node.instances
