"""Each framework's packages and agent. Its tracing is set up by the code in the manual, so that code is tested too."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support import ROOT

AGENTS = Path(__file__).parent / "agents"
# Without the last, a resolver may take the newest SDK and with it an instrumentation package that is years old.
_OPENTELEMETRY = [
    "opentelemetry-sdk",
    "opentelemetry-exporter-otlp-proto-http",
    "opentelemetry-instrumentation>=0.60b0",
]
_LANGCHAIN = "langchain==1.7.1 langgraph==1.3.6 langchain-anthropic==1.9.3 anthropic==2.25.0"
_NO_TELEMETRY = {
    "AGNO_TELEMETRY": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MASTRA_TELEMETRY_DISABLED": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


@dataclass(frozen=True)
class Setup:
    heading: str
    agent: str
    packages: str
    # Whether the tool's exception ends the run, or is handed to the model.
    crashes: bool = False
    own_provider: bool = False
    reports_cache: bool = True
    conversation: str | None = None


SETUPS = [
    Setup(
        "CrewAI",
        "with_crewai.py",
        "crewai==1.15.44 openinference-instrumentation-crewai==1.1.21 openinference-instrumentation-openai==0.1.81",
    ),
    Setup("Google ADK", "with_adk.py", "google-adk==2.17.1", crashes=True, conversation="chat-7"),
    Setup(
        "LlamaIndex",
        "with_llamaindex.py",
        "llama-index-core==0.14.26 llama-index-llms-openai==0.9.1 openinference-instrumentation-llama-index==4.6.1",
    ),
    Setup(
        "smolagents",
        "with_smolagents.py",
        "smolagents[openai]==1.26.0 openinference-instrumentation-smolagents==0.1.43",
        reports_cache=False,
    ),
    Setup(
        "Microsoft Agent Framework",
        "with_agent_framework.py",
        "agent-framework-core==1.26.0 agent-framework-openai==1.18.2",
    ),
    Setup(
        "Agno",
        "with_agno.py",
        "agno==3.1.10 openai==3.76.1 openinference-instrumentation-agno==1.0.15",
        conversation="chat-7",
    ),
    Setup(
        "AutoGen",
        "with_autogen.py",
        "autogen-agentchat==0.7.5 autogen-ext[openai]==0.7.5 openinference-instrumentation-autogen-agentchat==0.1.22",
        reports_cache=False,
    ),
    Setup("LiteLLM", "with_litellm.py", "litellm==1.114.2"),
    Setup(
        "LangGraph",
        "with_langchain.py",
        f"{_LANGCHAIN} openinference-instrumentation-langchain==0.1.90",
        crashes=True,
        conversation="chat-7",
    ),
    Setup(
        "LangSmith", "with_langchain.py", f"{_LANGCHAIN} langsmith[otel]==0.18.3", crashes=True, conversation="chat-7"
    ),
    Setup(
        "MLflow",
        "with_langchain.py",
        f"{_LANGCHAIN} mlflow-tracing==3.18.2 sqlparse",
        crashes=True,
        own_provider=True,
        conversation="chat-7",
    ),
    Setup(
        "Langfuse SDK",
        "with_langchain.py",
        f"{_LANGCHAIN} langfuse==5.3.0",
        crashes=True,
        own_provider=True,
        conversation="chat-7",
    ),
    Setup(
        "Mastra",
        "with_mastra.mjs",
        "@mastra/core@1.85.0 @mastra/observability@1.23.1 @mastra/otel-exporter@1.5.1 @ai-sdk/openai@4.0.133 zod@4 "
        "@opentelemetry/exporter-trace-otlp-proto",
        own_provider=True,
    ),
]


def install(setup, folder):
    """Installs the framework into the folder, and returns the program that runs its scripts."""
    packages = setup.packages.split()
    if setup.agent.endswith(".mjs"):
        _run(["npm", "install", "--prefix", folder, "--no-audit", "--no-fund", *packages], cwd=folder)
        return "node"
    uv = [sys.executable, "-m", "uv", "--no-config"]
    _run([*uv, "venv", "--python", sys.executable, folder / "env"], cwd=folder)
    _run([*uv, "pip", "install", "--python", folder / "env", *packages, *_OPENTELEMETRY], cwd=folder)
    return folder / "env/bin/python"


def run_agent(setup, program, folder, *, model_url, graphmind_url):
    sections = [setup.heading] if setup.own_provider else ["Python", setup.heading]
    script = folder / setup.agent
    script.write_text("\n".join([*map(documented, sections), (AGENTS / setup.agent).read_text()]))
    environment = _NO_TELEMETRY | {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "PYTHONPATH": str(AGENTS),
        "MODEL_URL": model_url,
        "GOOGLE_API_KEY": "none",
        # Whatever these two still send to their own service goes to a server that ignores it.
        "LANGSMITH_ENDPOINT": graphmind_url,
        "LANGFUSE_BASE_URL": graphmind_url,
        "OTEL_EXPORTER_OTLP_ENDPOINT": graphmind_url,
        "OTEL_SERVICE_NAME": "support-agent",
    }
    _run([program, script], cwd=folder, env=environment)


def documented(heading):
    """Returns the first block of code under a heading of the manual."""
    page = "".join((ROOT / each / "frameworks.md").read_text("utf-8") for each in ("docs", "docs/reference"))
    return re.search(rf"^#+ {heading}\n.*?```\w+\n(.*?)```", page, re.S | re.M)[1]


def _run(command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
