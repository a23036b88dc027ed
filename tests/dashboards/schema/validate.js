// Prints, as JSON, where each dashboard file named on the command line breaks Grafana's schema.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import Ajv from "ajv";
import { createGenerator } from "ts-json-schema-generator";

const generator = createGenerator({
  path: fileURLToPath(new URL("types.ts", import.meta.url)),
  tsconfig: fileURLToPath(new URL("tsconfig.json", import.meta.url)),
  expose: "none",
  jsDoc: "none",
  skipTypeCheck: true,
});
const ajv = new Ajv({ strict: false, allErrors: true });
const validators = {};

function problems(type, value, where) {
  const validate = (validators[type] ??= ajv.compile(generator.createSchema(type)));
  if (validate(value)) {
    return [];
  }
  return validate.errors.map(
    (error) => `${where}${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`,
  );
}

// The dashboard's schema leaves a panel's options and custom field settings open.
function panelProblems(panel) {
  const plugin = panel.type.replace("-", "");
  const custom = panel.fieldConfig.defaults.custom;
  return [
    ...problems(`${plugin}Options`, panel.options, `${panel.title}: options`),
    ...(custom ? problems(`${plugin}Custom`, custom, `${panel.title}: custom`) : []),
  ];
}

const report = {};
for (const path of process.argv.slice(2)) {
  const dashboard = JSON.parse(readFileSync(path, "utf8"));
  report[path] = [
    ...problems("dashboard", dashboard, ""),
    ...dashboard.panels.filter((panel) => panel.type !== "row").flatMap(panelProblems),
  ];
}
console.log(JSON.stringify(report));
