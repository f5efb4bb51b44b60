// Makes calls through the TypeScript SDK, which validates all that it receives: node client.mjs '[COMMAND, CALLS]'
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [[command, ...args], calls] = JSON.parse(process.argv[2]);
const client = new Client({ name: "typescript", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const answers = [];
for (const [name, given] of calls) {
  const result = await client.callTool({ name, arguments: given });
  if (result.isError) throw new Error(result.content[0].text);
  answers.push(result.structuredContent);
}
const [{ uri }] = (await client.listResources()).resources;
const resource = JSON.parse((await client.readResource({ uri })).contents[0].text);
await client.close();
console.log(JSON.stringify({ tools, answers, resource }));
