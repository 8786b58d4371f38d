// Node's fetch ignores proxy variables, so this sends its requests to prefixguard's server.
// A GET to this machine cannot be a model request, and goes its usual way.
const server = process.env.PREFIXGUARD_DETOUR;
const { fetch: realFetch, Request, URL } = globalThis;

if (server && realFetch) {
  globalThis.fetch = async function fetch(input, options) {
    const isRequest = typeof input === "object" && "url" in input;
    const url = new URL(isRequest ? input.url : input);
    const method = (options?.method ?? (isRequest ? input.method : "GET")).toUpperCase();
    const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(url.hostname);
    const isHttp = /^https?:$/.test(url.protocol);
    if (!isHttp || url.href.startsWith(server) || (isLocal && method !== "POST")) {
      return realFetch(input, options);
    }
    const detour = `${server}${url.protocol.slice(0, -1)}/${url.host}${url.pathname}${url.search}`;
    return realFetch(isRequest ? new Request(detour, input) : detour, options);
  };
}
