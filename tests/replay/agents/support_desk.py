"""A service on FastAPI, Strands and Bedrock. Run as a script, it serves six users at once and ends."""

import os
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import uvicorn
from fastapi import FastAPI
from strands import Agent, tool
from strands.models import BedrockModel

import graphmind

app, tickets = FastAPI(), {}


@tool
def create_ticket(subject: str) -> str:
    """Opens a ticket, and returns its id."""
    tickets[id := f"TCK-{uuid.uuid4().hex[:12]}"] = [subject]
    return id


@tool
def add_note(ticket: str, order: str) -> str:
    """Notes an order's number in a ticket."""
    tickets[ticket].append(int(order.lstrip("#") if os.getenv("FIXED") else order))
    return "noted"


@tool
def send_mail(ticket: str) -> str:
    """Tells the customer the ticket's id."""
    return httpx.post("https://mail.example/messages", json={"ticket": ticket}).text


@app.post("/ask")
async def ask(user: str, question: str):
    with graphmind.run("Support", user=user):
        model = BedrockModel(model_id="amazon.nova-lite-v1:0", region_name="us-east-1")
        agent = Agent(model=model, tools=[create_ticket, add_note, send_mail], callback_handler=None)
        return str(await agent.invoke_async(question))


if __name__ == "__main__":
    server = uvicorn.Server(uvicorn.Config(app, port=8000, log_level="error"))
    threading.Thread(target=server.run, daemon=True).start()
    client = httpx.Client(transport=httpx.HTTPTransport(retries=8), timeout=100)

    def visit(number):
        given = {"user": f"u{number}", "question": f"Where is order {'#' * (number == 4)}{number}"}
        client.post("http://127.0.0.1:8000/ask", params=given).raise_for_status()

    list(ThreadPoolExecutor(6).map(visit, range(6)))
