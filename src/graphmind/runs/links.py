"""Addresses of runs and nodes in the viewer."""

from urllib.parse import quote


class Links:
    def __init__(self, base: str) -> None:
        self.base = base

    def run(self, run_id: str) -> str:
        return f"{self.base}/#/run/{_component(run_id)}"

    def conversation(self, conversation_id: str) -> str:
        return f"{self.base}/#/conversation/{_component(conversation_id)}"

    def chats(self) -> str:
        return f"{self.base}/#/chats"

    def node(self, run_id: str, node_id: str) -> str:
        return f"{self.run(run_id)}/node/{_component(node_id)}"

    def execution(self, run_id: str, node_id: str, instance_id: str) -> str:
        return f"{self.node(run_id, node_id)}?execution={_component(instance_id)}"


def _component(text: str) -> str:
    """Returns what JavaScript's encodeURIComponent gives."""
    return quote(text, safe="!'()*")
