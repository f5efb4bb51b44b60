import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from shop import INSTRUCTIONS, MODEL_URL, QUESTION, issue_refund, search_orders

client = OpenAIChatCompletionClient(model="gpt-4o-mini", base_url=f"{MODEL_URL}/v1", api_key="none")
tools = [search_orders, issue_refund]
agent = AssistantAgent("support", client, system_message=INSTRUCTIONS, tools=tools, max_tool_iterations=5)
asyncio.run(RoundRobinGroupChat([agent], max_turns=1).run(task=QUESTION))
