/**
 * Runs a task one at a time, so that an old answer never lands on a newer one. All calls made during a run are
 * served by a single further run.
 * @param {() => Promise<void>} task
 */
export function serial(task) {
  let last = Promise.resolve();
  let waiting = false;
  const run = () => {
    waiting = false;
    return task();
  };
  return () => {
    if (!waiting) last = last.then(run, run);
    waiting = true;
    return last;
  };
}
