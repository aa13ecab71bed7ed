/** Sorts a function's calls by whether they meet a condition. */
import { InputError, type Warn } from "../../util/errors.ts";
import { type ValueType, valueOfBits } from "../probe/model.ts";
import type { Target } from "../probe/target.ts";
import type { Argument, Call } from "./calls.ts";
import { collectCalls, type Run } from "./collect.ts";
import { type Condition, parseCondition, type Value, type Vocabulary } from "./condition.ts";
import { UsualMoves } from "./forks.ts";
import type { Watch } from "./watch.ts";

export interface Findings {
  /** In the order that they began. */
  matching: Call[];
  /** The calls that did not meet the condition, and the steps that they took. */
  others: number;
  usual: UsualMoves;
  /** Calls for which a value that the condition needs was not seen. */
  undecided: number;
}

export function typedValue(argument: Argument | undefined, type: ValueType | undefined): Value {
  return argument && type && (argument.text ?? valueOfBits(argument.bits, type));
}

export function resultOf({ result }: Call, watch: Watch): Value {
  return result === undefined ? undefined : typedValue({ bits: result }, watch.result);
}

function vocabularyOf({ points, parameters, result }: Watch): Vocabulary {
  const readable = points.flatMap((point) => point.parameters);
  const variables: Vocabulary["variables"] = new Map(
    readable.map(({ name, type }) => [name, type.kind === "string" ? "string" : "integer"]),
  );
  if (result) variables.set("ret", "integer");
  return {
    variables,
    constants: new Map([result, ...parameters.values()].flatMap((type) => [...(type?.enumerators ?? [])])),
  };
}

function conditionOf(text: string, watch: Watch): Condition {
  const vocabulary = vocabularyOf(watch);
  if (!vocabulary.variables.has("ret") && /\bret\b/.test(text.replace(/"(\\.|[^"\\])*"/g, ""))) {
    throw new InputError(
      `the debug information gives ${watch.name} no integer or pointer result, so there is no ret to test`,
    );
  }
  if (watch.result && watch.result.kind !== "signed" && /\bret\s*(<\s*0\b|[=!]=\s*-)/.test(text)) {
    throw new InputError(
      `${watch.name} returns ${watch.result.name}, which is never negative; compare ret with a value of that type, such as 0x${"ff".repeat(watch.result.size)} for -1`,
    );
  }
  return parseCondition(text, vocabulary);
}

/** With no condition, every call matches. */
export async function inquire(
  target: Target,
  watch: Watch,
  when: string | undefined,
  run: Run,
  warn: Warn,
): Promise<Findings> {
  const condition = conditionOf(when ?? "true", watch);
  const findings: Findings = { matching: [], others: 0, usual: new UsualMoves(), undecided: 0 };
  const sort = (call: Call): void => {
    const holds = condition.holds((name) => {
      if (name === "ret" && watch.result) return resultOf(call, watch);
      const type = watch.parameters.get(name);
      const value = typedValue(call.arguments.get(name), type);
      // Text that could not be read is not known to differ from anything.
      return type?.kind === "string" && typeof value === "bigint" && value !== 0n ? undefined : value;
    });
    if (holds === undefined) findings.undecided++;
    else if (holds) findings.matching.push(call);
    else {
      findings.others++;
      findings.usual.add(call);
    }
  };
  await collectCalls(target, watch, run, sort, warn);
  findings.matching.sort((a, b) => a.number - b.number);
  return findings;
}
