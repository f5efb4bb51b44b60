/** A timeline's executions, parents first. @param {Timeline} timeline */
export function readSteps({ nodes, steps: packed }) {
  /** @type {Step[]} */
  const steps = [];
  for (const [id, node, above, start, length, status, failureArose, tokens, held, injected] of packed) {
    const parent = steps[above];
    if (parent) parent.hasChildren = true;
    const depth = parent ? parent.depth + 1 : 0;
    steps.push({
      id,
      node: nodes[node],
      parent,
      depth,
      hasChildren: false,
      start,
      length,
      held,
      status,
      failureArose,
      injected,
      tokens,
    });
  }
  return steps;
}

/** A node's executions in the order that they began. @param {Step[]} steps @param {string | undefined} nodeId */
export const stepsOf = (steps, nodeId) =>
  steps.filter((step) => step.node.nodeId === nodeId).sort((a, b) => a.start - b.start);

/**
 * How a status is drawn: an error that was only passed on is fainter than its source.
 * @param {Status} status
 * @param {unknown} arose
 */
export const tone = (status, arose) => (arose ? "error" : status === "error" ? "passed" : status);
