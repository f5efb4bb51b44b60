import { h } from "../common/dom.js";
import { server } from "../common/server.js";
import { commandBox, notice } from "../common/widgets.js";

/** What the lists and the overview show while there are no runs. */
export function welcome() {
  const { commandOptions: options, chooseDatabase } = server.status ?? {};
  const ways = [
    ["Try the demo", "A scripted agent that fails once. It needs no key.", `graphmind demo --no-serve ${options}`],
    [
      "Record your coding assistant",
      `Run this in your repository${chooseDatabase ? ", and start the assistant from the same shell" : ""}. ` +
        "For another assistant, name codex or gemini-cli.",
      [chooseDatabase, "graphmind init claude-code"].filter(Boolean).join("\n"),
    ],
    ["Import your past chats", "For Codex, name ~/.codex/sessions.", `graphmind import ~/.claude/projects ${options}`],
    [
      "Record your own agent",
      "Any program that calls OpenAI, Anthropic or Gemini.",
      `graphmind record ${options} -- python agent.py`,
    ],
    [
      "Receive traces",
      "Set this for an agent that already has OpenTelemetry tracing.",
      `OTEL_EXPORTER_OTLP_ENDPOINT=${server.status?.baseUrl}`,
    ],
    [
      "Import a trace",
      "OTLP in any of its forms, or a run exported from here.",
      `graphmind import trace.json ${options}`,
    ],
  ];
  const steps = ways.map(([title, says, command]) =>
    h("li", "", h("b", "", title), h("p", "muted", says), commandBox("command", command)),
  );
  const source = h(
    "p",
    "muted",
    "Runs appear here by themselves, from ",
    h("code", "text", server.status?.database),
    ".",
  );
  return notice("runs", "No runs yet", h("ul", "ways", steps), source);
}
