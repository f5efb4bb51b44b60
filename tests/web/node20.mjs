// The conformance suite imports fs.globSync, which Node.js 20 lacks, for a command that these tests do not run.
import fs from "node:fs";
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

if (isMainThread && !fs.globSync) register(import.meta.url);

export function resolve(specifier, context, next) {
  const isSuite = specifier === "fs" && context.parentURL?.includes("/conformance/dist/");
  return next(isSuite ? 'data:text/javascript,export * from "node:fs"; export const globSync = null;' : specifier);
}
