/** A call's arguments and result: as a condition sees them, and as they are shown. */
import { InputError } from "../../../util/errors.ts";
import { counted, grouped, printable, printableJson } from "../../../util/text.ts";
import { errnoName } from "../kernel/errno.ts";
import { type ValueType, valueOfBits } from "../probe/model.ts";
import { shortened } from "../source-text.ts";
import type { Argument } from "./calls.ts";
import { parseCondition, type Value, type Vocabulary } from "./condition.ts";

export interface Signature {
  name: string;
  parameters: Map<string, ValueType>;
  /** Absent when there is no result that a probe can read. */
  result?: ValueType;
}

export interface CallValues {
  number: number;
  arguments: Map<string, Argument>;
  result?: bigint;
}

const [MAX_TEXT, MAX_NUMBERS] = [60, 8];

function typedValue(argument: Argument | undefined, type: ValueType | undefined): Value {
  return argument && type && (argument.text ?? valueOfBits(argument.bits, type));
}

export function resultOf({ result }: CallValues, signature: Signature): Value {
  return result === undefined ? undefined : typedValue({ bits: result }, signature.result);
}

function refuseImpossible(text: string, { name, result }: Signature, variables: Vocabulary["variables"]): void {
  if (!variables.has("ret") && /\bret\b/.test(text.replace(/"(\\.|[^"\\])*"/g, "")))
    throw new InputError(
      `the debug information gives ${name} no integer or pointer result, so there is no ret to test`,
    );
  if (result && result.kind !== "signed" && !result.holdsErrors && /\bret\s*(<\s*0\b|[=!]=\s*-)/.test(text)) {
    throw new InputError(
      `${name} returns ${result.name}, which is never negative; compare ret with a value of that type, such as 0x${"ff".repeat(result.size)} for -1`,
    );
  }
}

/** The test gives undefined for a call in which a value that it needs was not seen. */
export function testOf(
  text: string,
  signature: Signature,
  readable = signature.parameters,
): (call: CallValues) => boolean | undefined {
  const { parameters, result } = signature;
  const variables: Vocabulary["variables"] = new Map(
    [...readable].map(([name, type]) => [name, type.kind === "string" ? "string" : "integer"]),
  );
  if (result) variables.set("ret", "integer");
  refuseImpossible(text, signature, variables);
  const constants = new Map([result, ...parameters.values()].flatMap((type) => [...(type?.enumerators ?? [])]));
  const condition = parseCondition(text, { variables, constants });
  return (call) =>
    condition.holds((name) => {
      if (name === "ret" && result) return resultOf(call, signature);
      const type = parameters.get(name);
      const value = typedValue(call.arguments.get(name), type);
      // Text that could not be read is not known to differ from anything.
      return type?.kind === "string" && typeof value === "bigint" && value !== 0n ? undefined : value;
    });
}

function isPointer(type: ValueType | undefined): boolean {
  return type?.kind === "pointer" || type?.kind === "string";
}

export function jsonValue(value: Value, type: ValueType | undefined): string | number | null {
  if (typeof value !== "bigint") return value ?? null;
  if (isPointer(type) && value >= 0n) return `0x${value.toString(16)}`;
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

export function jsonArguments(call: CallValues, { parameters }: Signature): object {
  return Object.fromEntries(
    [...parameters].map(([name, type]) => [name, jsonValue(typedValue(call.arguments.get(name), type), type)]),
  );
}

export function shownValue(value: Value, type: ValueType | undefined): string {
  if (value === undefined) return "?";
  if (typeof value === "string") return printableJson(shortened(value, MAX_TEXT));
  if (isPointer(type) && value >= 0n) return value === 0n ? "NULL" : `0x${value.toString(16)}`;
  if (type?.holdsErrors && errnoName(value)) return `${value} (${errnoName(value)})`;
  return printable([...(type?.enumerators ?? [])].find(([, own]) => own === value)?.[0] ?? String(value));
}

/** `handle(id=3, name="request")`. */
export function shownCall(call: CallValues, { name, parameters }: Signature): string {
  const args = [...parameters].map(
    ([name, type]) => `${printable(name)}=${shownValue(typedValue(call.arguments.get(name), type), type)}`,
  );
  return `${printable(name.replace(/(?<=\w|>)\([^()]*\)[^()]*$/, ""))}(${args.join(", ")})`;
}

export function callNumbers(calls: CallValues[]): string {
  const numbers = calls.slice(0, MAX_NUMBERS).map((call) => String(call.number));
  const last = calls.length > MAX_NUMBERS ? `${grouped(calls.length - MAX_NUMBERS)} more` : numbers.pop();
  return numbers.length ? `calls ${numbers.join(", ")} and ${last}` : `call ${last}`;
}

export function headline(name: string, matching: number, total: number, when: string | undefined): string {
  if (total === 0) return `${printable(name)} was not called`;
  const calls = `${counted(total, "call")} to ${printable(name)}`;
  return when === undefined ? calls : `${grouped(matching)} of ${calls} met \`${printable(when)}\``;
}
