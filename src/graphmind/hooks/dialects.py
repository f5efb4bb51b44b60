"""The moment that each of an assistant's events stands for."""

from graphmind.assistants import ASSISTANTS, assistant

PROMPT = assistant.PROMPT
EVENTS = {name: each.events for name, each in ASSISTANTS.items() if each.hooks}
