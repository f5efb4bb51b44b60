// An agent of the Vercel AI SDK whose tool fails.
import { openai } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText } from "ai";

const inputSchema = jsonSchema({ type: "object", properties: {} });
const tools = {
  search_orders: { inputSchema, execute: async () => "Found." },
  issue_refund: {
    inputSchema,
    execute: async ({ amount }) => {
      throw new RangeError(`refund limit exceeded: ${amount} > 500`);
    },
  },
};
const request = { tools, prompt: "Refund my order.", stopWhen: stepCountIs(5) };
await generateText({ ...request, model: openai.chat("gpt-4o-mini") });
await streamText({ ...request, model: openai.chat("gpt-4o-mini") }).text;
