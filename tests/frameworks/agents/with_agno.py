from agno.agent import Agent
from agno.models.openai import OpenAIChat
from shop import INSTRUCTIONS, MODEL_URL, QUESTION, issue_refund, search_orders

model = OpenAIChat(id="gpt-4o-mini", base_url=f"{MODEL_URL}/v1", api_key="none")
tools = [search_orders, issue_refund]
agent = Agent(name="support", model=model, instructions=INSTRUCTIONS, tools=tools, telemetry=False)
agent.run(QUESTION, session_id="chat-7")
