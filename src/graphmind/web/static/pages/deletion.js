// Deleting a run or a chat, which cannot be undone and so asks first.

import { post } from "../common/api.js";
import { h } from "../common/dom.js";
import { counted } from "../common/format.js";
import { formDialog, submitButton } from "../common/forms.js";
import { go, to } from "../common/routes.js";
import { iconButton } from "../common/widgets.js";
import { runName } from "../run/summary.js";

/** @param {Run} run */
export const deleteRun = (run) =>
  deleteButton("run", run.question || runName(run), "This removes all that it recorded.", async () => {
    await post("delete-run", { runId: run.id });
    go(to.runs(), true);
  });

/** @param {Chat} chat */
export const deleteChat = ({ conversationId, title, turns }) =>
  deleteButton("chat", title, `This removes all that was recorded of its ${counted(turns, "turn")}.`, async () => {
    const { deleted, running } = await post("delete-chat", { conversationId });
    if (running)
      throw new Error(`Deleted ${counted(deleted, "turn")}. Left ${counted(running, "turn")}, still being recorded.`);
    go(to.chats(), true);
  });

/** @param {string} what @param {string} name @param {string} consequence @param {() => Promise<void>} remove */
function deleteButton(what, name, consequence, remove) {
  const fields = () => [h("b", "clip", name), h("p", "", `${consequence} It cannot be undone.`)];
  const ask = () => formDialog(`Delete this ${what}?`, fields(), submitButton("Delete", "danger"), remove);
  return iconButton("trash", `Delete the ${what}`, ask, "deletes");
}
