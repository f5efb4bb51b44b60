"""Records a Pydantic AI agent through its own instrumentation. Needs `pydantic-ai-slim`, and no key."""

from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

import graphmind

graphmind.configure(app="forecaster", tracing=True)
Agent.instrument_all()

# TestModel calls each tool once. Any other model goes here.
agent = Agent(TestModel(), name="weather")


# The framework would report this tool anyway; the decorator lets a breakpoint hold it.
@agent.tool_plain
@graphmind.tool
def get_forecast(city: str) -> str:
    return f"Sunny in {city}"


with graphmind.run("forecast") as run:
    run.set_output(agent.run_sync("Will it rain?").output)

print(run.run_id)
