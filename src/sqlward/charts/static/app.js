// The MCP App: JSON-RPC with the host over postMessage. It follows viewer.js in one module.

const INITIALIZE_ID = 1;
const viewer = new ChartViewer(document.getElementById("chart"));

function send(message) {
  window.parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
}

function followHost({ theme } = {}) {
  if (!theme) return;
  document.documentElement.style.colorScheme = theme;
  viewer.setDark(theme === "dark");
}

function showResult(result) {
  const text = (result.content ?? []).filter((block) => block.type === "text").map((block) => block.text);
  viewer.show(result._meta?.["sqlward/chart"] ?? { summary: text.join("\n") }).then(reportSize);
}

function reportSize() {
  send({ method: "ui/notifications/size-changed", params: { height: document.documentElement.offsetHeight } });
}

const NOTIFICATIONS = new Map([
  ["ui/notifications/tool-result", showResult],
  ["ui/notifications/tool-cancelled", () => viewer.show({ summary: "The call was cancelled." })],
  ["ui/notifications/host-context-changed", followHost],
]);

window.addEventListener("message", ({ source, data }) => {
  if (source !== window.parent || data?.jsonrpc !== "2.0") return;
  const { id, method, params, result } = data;
  if (method === undefined) {
    if (id !== INITIALIZE_ID || !result) return;
    followHost(result.hostContext);
    send({ method: "ui/notifications/initialized", params: {} });
    new ResizeObserver(reportSize).observe(document.documentElement);
  } else if (id === undefined) {
    NOTIFICATIONS.get(method)?.(params);
  } else if (method === "ping" || method === "ui/resource-teardown") {
    send({ id, result: {} });
  } else {
    send({ id, error: { code: -32601, message: "Method not found" } });
  }
});

viewer.show({ summary: "Drawing the chart…" });
send({
  id: INITIALIZE_ID,
  method: "ui/initialize",
  params: {
    protocolVersion: "2026-01-26",
    appInfo: { name: "sqlward chart", version: "1" },
    appCapabilities: { availableDisplayModes: ["inline"] },
  },
});
