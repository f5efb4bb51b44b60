// Brings a Node.js program's HTTP clients to the proxy, since most ignore its variables. In a replay, every other
// connection to another machine goes there too, to be refused. See proxy/http/tunnel.py for the user name.
"use strict";

const [port, password, ...flags] = (process.env.GRAPHMIND_PROXY ?? "").split(" ");
const loaded = Symbol.for("graphmind.preload");
if (password && !globalThis[loaded]) {
  globalThis[loaded] = true;
  watchConnections(require("net"), require("tls"));
  watchSubprocesses(require("child_process").ChildProcess.prototype);
  if (flags.includes("split")) tellTraces(require("net").Server.prototype);
  tellToolErrors(process.env.GRAPHMIND_PROXY_FOLDER);
  require("module").syncBuiltinESMExports();
}

/** Version 6 of the Vercel AI SDK gives the model only the message of a tool's error, like any other result. */
function tellToolErrors(folder) {
  const onToolCallFinish = ({ success, toolCall, error }) => {
    if (success !== false) return;
    const told = [toolCall.toolName, error?.name ?? "Error", error?.message ?? String(error), error?.stack ?? ""];
    require("fs").appendFileSync(`${folder}/exceptions`, `${JSON.stringify(told)}\n`);
  };
  if (folder) (globalThis.AI_SDK_TELEMETRY_INTEGRATIONS ??= []).push({ onToolCallFinish });
}

function isLocal(host) {
  const name = host.toLowerCase();
  return (
    /^(?:(?:.*\.)?localhost|(?:::ffff:)?127\.[\d.]+|0\.0\.0\.0|::1?)$/.test(name) ||
    name === require("os").hostname().toLowerCase()
  );
}

function isCalledForHttp() {
  const { stackTraceLimit, prepareStackTrace } = Error;
  Object.assign(Error, { stackTraceLimit: 12, prepareStackTrace: undefined });
  const { stack } = new Error();
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  return /undici|_http_|node:https?:|http2|agent-base|agentkeepalive/.test(stack);
}

/** Returns the request that opens the way to a server, or "" if the connection is to be left alone. */
function opening(options, isQuiet) {
  const host = options.host || options.hostname || "localhost";
  const isHere = isLocal(host);
  if (options.path || !options.port || (isHere && String(options.port) === port)) return "";
  const isHttp = isCalledForHttp() || [options.ALPNProtocols].flat().includes("http/1.1");
  if (!isHttp && (isHere || !flags.includes("replay"))) return "";
  const login = Buffer.from(`direct ${isHttp ? "" : "raw"} ${isQuiet ? "quiet" : ""}:${password}`).toString("base64");
  const target = `${host.includes(":") ? `[${host}]` : host}:${options.port}`;
  return `CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\nProxy-Authorization: Basic ${login}\r\n\r\n`;
}

function watchConnections(net, tls) {
  const accepted = Buffer.from("HTTP/1.1 200 OK\r\n\r\n");
  const { connect } = net.Socket.prototype;
  const connectSecurely = tls.connect;
  const proxy = { host: "127.0.0.1", port: Number(port) };

  net.Socket.prototype.connect = function (...given) {
    const [options, listener] = Array.isArray(given[0]) ? given[0] : net._normalizeArgs(given);
    const request = !this.encrypted && opening(options, false);
    if (!request) return connect.apply(this, given);
    const server = { address: options.host || "localhost", port: Number(options.port) };
    // The proxy's answer is the first thing to come, and is not for the program.
    this.push = (data) => {
      delete this.push;
      if (data && accepted.equals(data.subarray(0, accepted.length))) {
        return data.length === accepted.length || this.push(data.subarray(accepted.length));
      }
      const error = new Error(`connect ECONNREFUSED ${server.address}:${server.port}`);
      this.destroy(Object.assign(error, server, { code: "ECONNREFUSED", syscall: "connect" }));
      return false;
    };
    connect.call(this, proxy, listener ?? undefined).write(request);
    return this;
  };

  tls.connect = function (...given) {
    const [first, listener] = net._normalizeArgs(given);
    const options = Object.assign({}, first, ...given.slice(1).filter((each) => typeof each === "object"));
    const request = !options.socket && opening({ ...options, path: options.port ? null : options.path }, true);
    if (!request) return connectSecurely.apply(this, given);
    const socket = connect.call(new net.Socket(), proxy);
    socket.write(request);
    const secure = connectSecurely.call(this, { ...options, socket }, listener ?? undefined);
    return options.timeout ? secure.setTimeout(options.timeout) : secure;
  };
}

/** An MCP client gives its servers only a few variables. */
function watchSubprocesses(prototype) {
  const ours = flags.filter((name) => name in process.env).map((name) => [`${name}=`, process.env[name]]);
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    const pairs = options.envPairs ?? [];
    const missing = ours.filter(([name]) => !pairs.some((pair) => pair.startsWith(name)));
    return spawn.call(this, { ...options, envPairs: [...pairs, ...missing.map((pair) => pair.join(""))] });
  };
}

/** Each trace of a program that listens is a run of its own. See graphmind_preload/callers.py for the header. */
function tellTraces(server) {
  const caller = () => {
    const context = globalThis[Symbol.for("opentelemetry.js.api.1")]?.context?.active();
    const span = context?.getValue(Symbol.for("OpenTelemetry Context Key SPAN"));
    if (!span?.isRecording()) return "";
    const { traceId, spanId } = span.spanContext();
    return `${traceId}/${spanId}/${span.parentSpanContext?.spanId ?? span.parentSpanId ?? spanId}`;
  };
  const { listen } = server;
  server.listen = function (...given) {
    server.listen = listen;
    require("diagnostics_channel").subscribe("undici:request:create", ({ request }) => {
      if (caller()) request.addHeader("Graphmind-Caller", caller());
    });
    const { prototype } = require("http").ClientRequest;
    const { _implicitHeader } = prototype;
    prototype._implicitHeader = function () {
      if (caller()) this.setHeader("Graphmind-Caller", caller());
      return _implicitHeader.call(this);
    };
    return listen.apply(this, given);
  };
}
