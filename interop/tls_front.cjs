// Fronts a loopback server as Google fronts its own: TLS, HTTP/2 only, and gzip.
// Usage: node tls_front.cjs KEY CERTIFICATE UPSTREAM_URL
const fs = require("node:fs");
const http2 = require("node:http2");
const { buffer } = require("node:stream/consumers");
const zlib = require("node:zlib");

const [key, cert, upstream] = process.argv.slice(2);
const tls = { key: fs.readFileSync(key), cert: fs.readFileSync(cert) };
const server = http2.createSecureServer(tls, async (request, response) => {
  const headers = Object.entries(request.headers).filter(([name]) => !name.startsWith(":"));
  const upstreamResponse = await fetch(upstream, { method: "POST", headers, body: await buffer(request) });
  if (!request.headers["user-agent"].includes("gzip")) throw new Error("Google would not compress for this user agent");
  response.writeHead(upstreamResponse.status, { "content-type": upstreamResponse.headers.get("content-type"), "content-encoding": "gzip" });
  response.end(zlib.gzipSync(await upstreamResponse.bytes()));
});
server.listen(0, "127.0.0.1", () => console.log(`https://127.0.0.1:${server.address().port}/mcp`));
