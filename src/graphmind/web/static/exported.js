// The page of an exported run, which carries its data with it.

import { h } from "./common/dom.js";
import { parse } from "./common/json.js";
import { listenForKeys } from "./common/keys.js";
import { switchTheme, themeButton } from "./common/theme.js";
import { runView } from "./run/view.js";

/** @type {{timeline: Timeline, instances: Instance[]}} */
const { timeline, instances } = parse(document.getElementById("recording")?.textContent ?? "");
const byId = new Map(instances.map((instance) => [instance.instanceId, instance]));
const view = runView({ loadInstance: async (id) => byId.get(id), actions: themeButton });

document.body.append(h("main", "", view.element));
view.show(timeline);
addEventListener("hashchange", view.moved);
listenForKeys(() => ({ ...view.keys, t: switchTheme }));
