// Writes the types of a running server's OpenAPI document: npm run generate -- http://127.0.0.1:8000 [FILE]
import { writeFile } from "node:fs/promises";
import openapiTS, { astToString, COMMENT_HEADER } from "openapi-typescript";

const [baseUrl, file = new URL("../src/schema.ts", import.meta.url)] = process.argv.slice(2);
const { openapi, info, components } = await (await fetch(`${baseUrl}/openapi.json`)).json();

const schemas = {};
function keep(name) {
  if (name in schemas) return;
  schemas[name] = components.schemas[name];
  for (const [, used] of JSON.stringify(schemas[name]).matchAll(/#\/components\/schemas\/(\w+)/g)) keep(used);
}
["SearchRequest", "SearchResponse", "AskRequest", "ErrorResponse"].forEach(keep);

const types = await openapiTS({ openapi, info, components: { schemas } }, { defaultNonNullable: false, silent: true });
await writeFile(file, COMMENT_HEADER + astToString(types));
