// The command that runs an agent through this run again, and the runs that did.

import { h } from "../common/dom.js";
import { counted } from "../common/format.js";
import { to } from "../common/routes.js";
import { server } from "../common/server.js";
import { commandBox, section } from "../common/widgets.js";
import { otherRun } from "./other.js";

/** A word as a POSIX shell must be given it. Control characters, which a terminal would obey, are left out. */
const quoted = (/** @type {string} */ word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/(?!\n)\p{Cc}/gu, "").replaceAll("'", "'\\''")}'`;

/** @param {Timeline} timeline @param {RunList | undefined} replays */
export function replaySection({ run, replayable, command = [] }, replays) {
  // An exported page has no database to replay from.
  const options = server.status?.commandOptions;
  if (!replayable || !options || run.status === "running") return false;
  const text = `graphmind replay ${quoted(run.id)} ${options} -- ${command.map(quoted).join(" ") || "YOUR_COMMAND"}`;
  const { runs = [], total = 0 } = replays ?? {};
  const links = runs.map((replay) => otherRun(replay, run, { key: replay.id, href: to.run(replay.id) }));
  return section(
    "Replay",
    h("p", "muted", "Runs your agent with this run's model answers, at no cost. Its own code and tools really run."),
    commandBox("replay command", text),
    total > 0 && h("div", { class: "choices", role: "group", "aria-label": "Replays" }, links),
    total > runs.length &&
      h("a", { href: to.runs({ where: `replayOf=${run.id}` }) }, `Show all ${counted(total, "replay")}`),
  );
}
