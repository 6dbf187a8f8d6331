// The TypeScript SDK's client as the gateway's caller: `caller.cjs TOKEN URL...`. It prints what it saw at each.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { SSEClientTransport } = require("@modelcontextprotocol/sdk/client/sse.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function visit(token, url) {
  const Transport = url.endsWith("/sse") ? SSEClientTransport : StreamableHTTPClientTransport;
  const client = new Client({ name: "caller", version: "1" });
  await client.connect(new Transport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));
  const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
  const progress = [];
  const seen = {
    tools: (await client.listTools()).tools.map((tool) => tool.name),
    sum: await call("add", { a: "2", b: "3.5" }),
    refused: await call("add", { a: "two", b: 3 }),
    // The client checks this against the output schema that it was given.
    weather: await call("get-structured-content", { location: "chicago" }),
    image: (await call("get-tiny-image", {})).content.map((block) => block.type),
    hidden: await call("get-env", {}).catch((error) => error.code),
    progress,
  };
  const stop = new AbortController();
  const onprogress = (step) => progress.push(step.progress) && stop.abort();
  const long = { duration: "60", steps: "600" };
  seen.long = await call("trigger-long-running-operation", long, { onprogress, signal: stop.signal }).catch(() => "stopped");
  seen.echo = await call("echo", { message: 42 });
  return seen;
}

const [token, ...urls] = process.argv.slice(2);
// It stays connected until it is ended, so that its last notification is not cut off.
Promise.all(urls.map((url) => visit(token, url))).then((seen) => console.log(JSON.stringify(seen)));
