// Drives the toolkit with the official TypeScript clients, and prints what they saw as JSON.
// usage: node client.mjs NODE_MODULES sdk|legacy|auto URL|PROGRAM SCRIPT
import { createRequire } from "node:module";
import process from "node:process";

const [modules, kind, target, script] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const entries = kind === "sdk"
  ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
  : ["client", "client/stdio"];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...entries.map((entry) => require(`@modelcontextprotocol/${entry}`)),
);

const client = new Client({ name: "test", version: "1" }, kind === "sdk" ? {} : { versionNegotiation: { mode: kind } });
const requestInit = { headers: { Authorization: `Bearer ${process.env.TOOLKIT_TOKEN}` } };
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target), { requestInit })
    : new StdioClientTransport({ command: target, args: ["mcp"], env: process.env }),
);

const progress = [];
function call(name, input) {
  const options = { onprogress: (update) => progress.push(update.progress) };
  return client.callTool({ name, arguments: input }, ...(kind === "sdk" ? [undefined, options] : [options]));
}

const first = await call("codemode_execute", { script });
const { sessionId } = JSON.parse(first.content[0].text);
const seen = {
  version: client.getNegotiatedProtocolVersion?.(),
  first,
  image: await call("codemode_execute", { script: "picture", sessionId }),
  failed: await call("codemode_execute", { script: "throw new Error('no')", sessionId }),
  search: await call("codemode_search", { query: "git log" }),
  direct: await call("everything_echo", { message: "hi" }),
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  progress,
};
await client.close();
console.log(JSON.stringify(seen));
