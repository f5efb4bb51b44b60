// Every framework spells a conversation its own way. This reads them all into one shape.

import { isNested, opened } from "../common/json.js";

/**
 * @typedef {"text" | "reasoning" | "image" | "call" | "result" | "data"} PartType
 * @typedef {{type: PartType, value: any, name?: string, id?: string}} Part
 * @typedef {{role: string, parts: Part[], finish?: string}} Message
 * @typedef {Record<string, any>} Fields
 */

const ROLES = new Map(
  Object.entries({
    system: "system",
    developer: "system",
    user: "user",
    human: "user",
    assistant: "assistant",
    ai: "assistant",
    model: "assistant",
    tool: "tool",
    function: "tool",
  }),
);
const LISTS = ["messages", "contents", "input", "output", "prompt", "choices", "candidates", "generations", "message"];
const INSTRUCTIONS = ["system", "instructions", "systemPrompt", "system_instruction", "systemInstruction"];
const CALL = /^(\w+[-_])?(tool|function)[-_](call|use)$/;
const RESULT = /^(\w+[-_])?(tool|function)[-_](result|return|call[-_](response|output))$/;

/**
 * The messages that a payload holds, and the fields beside them; nothing if it is not a conversation.
 * @param {unknown} payload @returns {{messages: Message[], rest: Fields} | undefined}
 */
export function readConversation(payload) {
  if (!isNested(payload)) return undefined;
  const direct = readMessages(payload);
  if (direct) return { messages: direct, rest: {} };
  for (const key of LISTS) {
    const instructions = INSTRUCTIONS.find((name) => payload[name]);
    const isPrompt = typeof payload[key] === "string" && key !== "output" && (instructions || payload.model);
    const messages = readMessages(isPrompt ? { role: "user", content: payload[key] } : payload[key]);
    if (!messages) continue;
    if (instructions) messages.unshift({ role: "system", parts: readParts(payload[instructions]) });
    return {
      messages,
      rest: Object.fromEntries(Object.entries(payload).filter(([name]) => name !== key && name !== instructions)),
    };
  }
  return undefined;
}

/** @param {unknown} value */
function readMessages(value) {
  // LangChain wraps a conversation in a batch of one.
  const batch = Array.isArray(value) && value.length === 1 && Array.isArray(value[0]) && isNested(value[0][0]);
  /** @type {Message[]} */
  const messages = [];
  for (const item of batch ? value[0] : Array.isArray(value) ? value : [value]) {
    const message = readMessage(item);
    if (!message) return undefined;
    messages.push(message);
  }
  nameResults(messages.flatMap((message) => message.parts));
  return messages.some(({ role }) => ROLES.has(role)) ? messages : undefined;
}

/** @param {unknown} item @returns {Message | undefined} */
function readMessage(item) {
  if (!isNested(item)) return undefined;
  if (Array.isArray(item))
    return item.length === 2 && ROLES.has(item[0]) ? readMessage({ role: item[0], content: item[1] }) : undefined;
  // Items of the Responses API, which have no role.
  const bare = item.role ? "" : (text(item.type) ?? "");
  if (CALL.test(bare) || bare === "reasoning") return { role: "assistant", parts: [readPart(item)] };
  if (RESULT.test(bare)) return { role: "tool", parts: [readPart(item)] };

  const wrapped = item.role
    ? undefined
    : [item.message, item.kwargs, item.data, item.content?.parts && item.content].find(isNested);
  const fields = { ...item, ...(wrapped?.kwargs ?? wrapped), ...(wrapped?.parts && { content: undefined }) };
  const className = Array.isArray(item.id)
    ? text(item.id.at(-1))
        ?.replace(/Message.*/, "")
        .toLowerCase()
    : undefined;
  const role =
    typeof fields.role === "string" ? (ROLES.get(fields.role) ?? fields.role) : ROLES.get(className ?? fields.type);
  const content = fields.parts ?? fields.content ?? fields.contents ?? fields.refusal;
  const calls = [fields.tool_calls ?? fields.toolCalls ?? fields.function_call ?? []].flat().filter(isNested);
  if (!role || !(content !== undefined || "content" in fields || calls.length)) return undefined;

  let parts = readParts(content);
  if (role === "tool" && !parts.some((part) => part.type === "result")) parts = [readResult({ ...fields, content })];
  if (typeof fields.reasoning_content === "string")
    parts.unshift({ type: "reasoning", value: fields.reasoning_content });
  // Some list a call both in the content and beside it.
  const listed = new Set(parts.filter((part) => part.type === "call").map((part) => part.id));
  parts = parts.concat(calls.map(readCall).filter((call) => !listed.has(call.id)));
  const onlyResults = parts.length > 0 && parts.every((part) => part.type === "result");
  return {
    role: onlyResults ? "tool" : role,
    parts,
    finish: text(fields.finish_reason ?? fields.stop_reason ?? fields.finishReason),
  };
}

/** @param {unknown} content @returns {Part[]} */
const readParts = (content) => (content == null || content === "" ? [] : [content].flat().map(readPart));

/** @param {unknown} part @returns {Part} */
function readPart(part) {
  if (typeof part === "string") return { type: "text", value: part };
  if (!isNested(part)) return { type: "data", value: part };
  const type = text(part.type ?? part.part_kind) ?? "";
  const call = part.toolUse ?? part.functionCall ?? part.function_call ?? (CALL.test(type) && part);
  if (isNested(call)) return readCall(call);
  const result = part.toolResult ?? part.functionResponse ?? part.function_response ?? (RESULT.test(type) && part);
  if (isNested(result)) return readResult(result);
  const words = text(part.text ?? part.thinking ?? part.content ?? part.reasoningContent?.reasoningText?.text);
  const thought = /reasoning|thinking/.test(type) || part.thought || part.reasoningContent;
  if (words !== undefined && (thought || /^$|text|prompt/.test(type)))
    return { type: thought ? "reasoning" : "text", value: words };
  const image = imageAddress(part);
  return image ? { type: "image", value: image } : { type: "data", value: part };
}

/** Only an image that the payload itself holds: a recorded address is never fetched. @param {Fields} part */
function imageAddress(part) {
  const blob = part.source ?? part.inline_data ?? part.inlineData ?? part;
  const mediaType = text(blob.media_type ?? blob.mime_type ?? blob.mimeType);
  const inline = `data:${mediaType};base64,${text(blob.data ?? blob.content) ?? ""}`;
  const address = text(part.image_url?.url ?? part.image_url ?? part.image?.url ?? part.image) ?? inline;
  return /^data:image\/(png|jpeg|gif|webp);base64,./.test(address) ? address : undefined;
}

/** @param {Fields} call @returns {Part} */
function readCall(call) {
  const { name, toolName, tool_name, ...fields } = isNested(call.function) ? { ...call, ...call.function } : call;
  const value = opened(fields.arguments ?? fields.args ?? fields.input);
  return { type: "call", name: text(name ?? toolName ?? tool_name), id: callId(call), value };
}

/** @param {Fields} result @returns {Part} */
function readResult(result) {
  let value = result.response ?? result.result ?? result.output ?? result.content;
  if (Array.isArray(value) && value.length === 1 && /^(text|json|text,type|content,type)$/.test(keysOf(value[0]))) {
    value = value[0].text ?? value[0].json ?? value[0].content;
  }
  if (keysOf(value) === "type,value" && /text|json/.test(text(value.type) ?? "")) value = value.value;
  return {
    type: "result",
    name: text(result.name ?? result.toolName ?? result.tool_name),
    id: callId(result),
    value: opened(value),
  };
}

/** Many results carry only the id of their call. @param {Part[]} parts */
function nameResults(parts) {
  const names = new Map();
  for (const part of parts) {
    if (part.type === "call" && part.id) names.set(part.id, part.name);
    if (part.type === "result") part.name ??= names.get(part.id);
  }
}

/** @param {Fields} of */
const callId = (of) => text(of.tool_call_id ?? of.toolCallId ?? of.toolUseId ?? of.tool_use_id ?? of.call_id ?? of.id);

/** @param {unknown} value */
const keysOf = (value) => (isNested(value) ? Object.keys(value).sort().join() : "");

/** @param {unknown} value */
const text = (value) => (typeof value === "string" ? value : undefined);
