export type { BreakerOptions } from "./breaker.js";
export { type ClientOptions, type FallbackAnswer, MCPClient } from "./client.js";
export type { components } from "./schema.js";
export * from "./types.js";
