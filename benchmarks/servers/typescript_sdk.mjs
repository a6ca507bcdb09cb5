// The official TypeScript SDK with one tool, on the port given.
// A session keeps its server, which is faster than the new one that each stateless request gets.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

const inputSchema = z.object({ a: z.number(), b: z.number() });

function makeServer() {
  const server = new McpServer({ name: "typescript-sdk", version: "1" });
  server.registerTool("add", { description: "Add two numbers.", inputSchema }, ({ a, b }) => ({
    content: [{ type: "text", text: String(a + b) }],
    structuredContent: { result: a + b },
  }));
  return server;
}

const stateless = toNodeHandler(createMcpHandler(makeServer, { responseMode: "json" }));
const session = new NodeStreamableHTTPServerTransport({
  sessionIdGenerator: randomUUID,
  enableJsonResponse: true,
});
await makeServer().connect(session);

createServer(async (request, response) => {
  const body = await json(request);
  if (request.headers["mcp-method"]) await stateless(request, response, body);
  else await session.handleRequest(request, response, body);
}).listen(Number(process.argv[2]), "127.0.0.1");
