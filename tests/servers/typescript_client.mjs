// Makes requests with the official TypeScript client, and prints their results as JSON.
// Its argument is {url, token, mode, requests: [[method of Client, params], ...]}.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const { url, token, mode, requests } = JSON.parse(process.argv[2]);
const capabilities = { elicitation: {}, sampling: {} };
const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Bäcker" } }));
client.setRequestHandler("sampling/createMessage", () => ({
  role: "assistant",
  model: "m",
  content: { type: "text", text: "sampled" },
}));
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

const results = [];
for (const [method, params] of requests) {
  const progress = [];
  const result = await client[method](params, { onprogress: (each) => progress.push(each.progress) });
  results.push({ ...result, progress });
}
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), results }));
await client.close();
