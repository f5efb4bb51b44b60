/** A timeline's executions, parents first. @param {Timeline} timeline */
export function readExecutions({ nodes, steps, subjects = {} }) {
  const about = new Map(Object.entries(subjects));
  /** @type {Execution[]} */
  const executions = [];
  for (const [id, node, above, start, length, status, failureArose, tokens, paused, injected, ...later] of steps) {
    const [atLeast, attempt, releasedUndecided, declined] = later;
    const parent = executions[above];
    if (parent) parent.hasChildren = true;
    const depth = parent ? parent.depth + 1 : 0;
    executions.push({
      ...{ id, node: nodes[node], parent, depth, hasChildren: false, subject: about.get(id) ?? "" },
      ...{ start, length, paused, atLeast, tokens },
      ...{ status, failureArose, injected, attempt, releasedUndecided, declined },
    });
  }
  return executions;
}

/** A node's executions in the order that they began. @param {Execution[]} executions @param {string | undefined} nodeId */
export const executionsOf = (executions, nodeId) =>
  executions.filter((execution) => execution.node.nodeId === nodeId).sort((a, b) => a.start - b.start);

/** Why a call was not run. */
export const DECLINED = { refused: "you or your rules said no", cancelled: "another call failed" };

/**
 * How a status is drawn: an error that was only passed on is fainter than its source.
 * @param {Status} status
 * @param {unknown} arose
 */
export const tone = (status, arose) => (arose ? "error" : status === "error" ? "passed" : status);
