/**
 * Gathers an entry's exports, and the types that they mention, into one declaration file. It works on syntax alone,
 * which takes a fraction of the compiler's time, and it fails if an internal class would leak.
 */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";

// Importing it would first scan its nine megabytes for export names.
const ts = createRequire(import.meta.url)("typescript");

const parse = (path) => ts.createSourceFile(path, readFileSync(path, "utf8"), ts.ScriptTarget.Latest, true);
const nameOf = (statement) => (statement.declarationList?.declarations[0] ?? statement).name?.text;
const isExported = (statement) => statement.modifiers?.some(({ kind }) => kind === ts.SyntaxKind.ExportKeyword);

/** `unions` holds the members of the types that only running the code can spell out. */
export function declarationsOf(entry, unions) {
  const file = parse(resolve(entry));
  const exported = file.statements.flatMap((statement) => {
    if (ts.isExportDeclaration(statement)) return statement.exportClause.elements.map(({ name }) => name.text);
    return isExported(statement) ? [nameOf(statement)] : [];
  });
  const found = new Map();
  const add = (statement) => {
    const name = nameOf(statement);
    const earlier = found.get(name);
    if (name in unions) return;
    if (earlier && earlier.getText() !== statement.getText()) throw new Error(`two public types are called ${name}`);
    if (earlier) return;
    if (ts.isClassDeclaration(statement) && !exported.includes(name)) throw new Error(`${name} is internal`);
    found.set(name, statement);
    for (const mentioned of namesIn(statement)) {
      const declaration = lookUp(statement.getSourceFile(), mentioned);
      if (declaration) add(declaration);
    }
  };
  for (const name of exported) add(lookUp(file, name));
  const source = [...found.values()].map((statement) => statement.getFullText().replace(/^export /m, ""));
  for (const [name, members] of Object.entries(unions))
    source.push(`type ${name} = ${members.map((member) => JSON.stringify(member)).join(" | ")};`);
  source.push(`export { ${exported.join(", ")} };`);
  return ts.transpileDeclaration(source.join("\n"), {}).outputText;
}

/** Undefined for a name that the language provides. */
function lookUp(file, name) {
  for (const statement of file.statements) {
    if (nameOf(statement) === name) return statement;
    if (statement.importClause?.namedBindings?.elements?.some((element) => element.name.text === name))
      return lookUp(parse(resolve(dirname(file.fileName), statement.moduleSpecifier.text)), name);
  }
  return undefined;
}

function namesIn(node, names = []) {
  if (ts.isTypeReferenceNode(node)) names.push(node.typeName.getText());
  if (ts.isTypeQueryNode(node)) names.push(node.exprName.getText());
  if (ts.isExpressionWithTypeArguments(node)) names.push(node.expression.getText());
  if (!ts.isBlock(node)) ts.forEachChild(node, (child) => void namesIn(child, names));
  return names;
}
