import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { openInput } from "../../src/import/open.ts";

const whole = (low, high) => (BigInt(high >>> 0) << 32n) | BigInt(low >>> 0);

function copyOf(sample) {
  const { view, event, pid, tid, cpu, period, registerAbi, registersAt, stackCapacity } = sample;
  const bytes = (at, length) => Buffer.from(new Uint8Array(view.buffer, view.byteOffset + (length && at), length));
  return {
    ...{ kind: "sample", event, pid, tid, cpu, period, stackCapacity },
    time: whole(sample.timeLow, sample.timeHigh),
    ip: sample.hasIp ? whole(sample.ipLow, sample.ipHigh) : undefined,
    chain: Array.from({ length: sample.chainLength }, (_, index) => view.getBigInt64(sample.chainAt + 8 * index, true)),
    firstRegister: registerAbi ? view.getBigUint64(registersAt, true) : undefined,
    stack: bytes(sample.stackAt, sample.stackSize),
    raw: bytes(sample.rawAt, sample.rawSize),
  };
}

/** Everything that the reader says about a perf.data. `keep` picks what to keep of each sample. */
export async function readAll(path, keep = copyOf) {
  const warnings = [];
  const records = [];
  const samples = [];
  const input = await openInput(path, (message) => warnings.push(message));
  try {
    if (input.kind !== "perf.data") return { kind: input.kind, warnings, records, samples };
    const infoAtOpen = structuredClone(input.info);
    await input.read({
      mapping: (mapping) => records.push({ kind: "mapping", ...mapping }),
      comm: (pid, tid, name, isExec) => records.push({ kind: "comm", pid, tid, name, isExec }),
      fork: (pid, tid, parentPid) => records.push({ kind: "fork", pid, tid, parentPid }),
      kernelSymbol: (start, size, name) => records.push({ kind: "kernelSymbol", start, size, name }),
      sample: (sample) => {
        samples.push(keep(sample));
        records.push(samples.at(-1));
      },
    });
    return { kind: input.kind, info: input.info, infoAtOpen, warnings, records, samples };
  } finally {
    input.close();
  }
}

export function readBytes(folder, bytes, keep) {
  const path = join(folder, "input");
  writeFileSync(path, bytes);
  return readAll(path, keep);
}
