// Runs `chatmcp serve --demo` under the official TypeScript SDK's client, over stdio. The server is started from the
// settings that `--print-config` prints. Usage: node host_client.mjs PATH_OF_CHATMCP
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";

// Unlike `import`, `require` finds packages through NODE_PATH.
const require = createRequire(import.meta.url);
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const flags = ["serve", "--demo", "--allow", "send_message", "--print-config"];
const config = JSON.parse(execFileSync(process.argv[2], flags)).mcpServers["google-chat"];

// `choices` are the user's answers in order, after which they decline. With `null`, the host has no elicitation.
async function connectHost(mode, choices) {
  const capabilities = choices ? { elicitation: { form: {} } } : {};
  const client = new Client({ name: "interop", version: "1" }, { capabilities, versionNegotiation: { mode } });
  const questions = [];
  if (choices) {
    client.setRequestHandler("elicitation/create", ({ params }) => {
      const choice = choices[questions.length];
      questions.push(params.message);
      return choice ? { action: "accept", content: { choice } } : { action: "decline" };
    });
  }
  await client.connect(new StdioClientTransport({ ...config, stderr: "ignore" }));
  return { client, questions };
}

async function callTool(client, name, extraArguments) {
  const result = await client.callTool({ name, arguments: { conversationId: "Design", ...extraArguments } });
  return { isError: result.isError, text: result.content[0].text };
}

async function testVersion(version, mode) {
  const { client, questions } = await connectHost(mode, ["YES", "ALLOW_ONCE"]);
  assert.equal(client.getNegotiatedProtocolVersion(), version);
  assert.match(client.getInstructions(), /Google Chat/);
  assert.equal((await client.listTools()).tools.length, 5);

  assert.equal((await callTool(client, "send_message", { messageText: "Approved text" })).isError, false);
  assert.match(questions[0], /Approved text/);
  assert.match(questions[1], /^127\.0\.0\.1 asks/);
  assert.match((await callTool(client, "send_message", { messageText: "Declined text" })).text, /was declined/);

  const { text } = await callTool(client, "list_messages");
  assert.match(text, /Approved text/);
  assert.doesNotMatch(text, /Declined text/);
  await client.close();

  const { client: readOnlyClient } = await connectHost(mode, null);
  assert.equal((await readOnlyClient.listTools()).tools.length, 4);
  await readOnlyClient.close();
  console.log(`ok: chatmcp serve under the TypeScript SDK, MCP ${version}`);
}

await testVersion("2025-11-25", "legacy");
await testVersion("2026-07-28", { pin: "2026-07-28" });
