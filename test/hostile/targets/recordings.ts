/** The other shapes that a perf.data takes. Those that need privileges or a newer perf are written by hand. */

import { mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { deflateSync, gunzipSync, inflateSync } from "node:zlib";
import { decodeProfile, encodeProfile } from "../../../src/profile/encoding.ts";
import * as writer from "../../support/perf-data-writer.ts";
import { perf, ROOT, stackproof } from "../../support/tools.ts";
import { buildProgram, recordingOf, times } from "../handmade.ts";
import { mutateBytes, mutateText } from "../mutate.ts";
import { FUNCTIONS, recorded } from "./native.ts";
import { anywhere, inRecording, inRegions, save, target } from "./target.ts";

const { Field, Marker, TestEvent, USUAL_FIELDS, u32, u64 } = writer;
const [SAMPLE_ID_ALL, CONTEXT_SWITCH, SWITCH, OUT, PREEMPTED] = [1 << 18, 1 << 26, 14, 1 << 13, 1 << 14];
const [TRACING_DATA, EVENT_DESCRIPTIONS] = [1, 12];
const NOTES_FOOTER_BYTES = 24;

export function recordingTargets(folder, subjects) {
  const gcc = subjects["gcc-fp"];
  const piped = ["record", "-q", "-e", "cpu-clock:u", "-F", "999", "-g", "-o", "-", gcc.uses];
  const pipe = save(folder, "pipe.data", perf(folder, piped, { encoding: "buffer" }));
  const threads = recorded(folder, "threads", gcc.uses, ["-g", "--threads"]);
  const version1 = gunzipSync(readFileSync(join(ROOT, "test/fixtures/fixed-v1.data.gz")));
  const released = { input: save(folder, "version-1.data", version1), functions: ["render_row"] };
  const parts = readdirSync(threads.input).map((name) => join(threads.input, name));
  return [
    anywhere("perf.data -z", recorded(folder, "z", gcc.uses, ["-g", "-z"])),
    anywhere("perf.data pipe", { ...gcc, input: pipe }),
    parts.filter((path) => statSync(path).size > 0).map((path) => anywhere("perf.data directory", threads, path)),
    ["gcc-fp", "gcc-dwarf"].map((name) => fixedTargets(folder, name, subjects[name])),
    target("notes of version 1", released, released.input, mutateNotes),
    handmadeTargets(join(folder, "handmade")),
  ].flat(Infinity);
}

function fixedTargets(folder, name, subject) {
  const input = join(folder, `${name}.fixed`);
  stackproof(folder, ["fix", subject.input, "-o", input]);
  const fixed = { ...subject, input };
  const footer = [readFileSync(input).length - NOTES_FOOTER_BYTES, 8];
  const size = readFileSync(input).readUInt32LE(footer[0]);
  return [
    inRecording(fixed, "fixed recording"),
    inRegions("fixed recording", fixed, input, [footer]),
    inRegions("stored profile", fixed, input, [[footer[0] - size, size]]),
    target("stored profile's contents", fixed, input, mutateProfile),
  ];
}

/** Damages one piece before it is packed, so that its checksum holds. */
function mutateProfile(bytes, random) {
  const footer = bytes.subarray(-NOTES_FOOTER_BYTES);
  const start = bytes.length - footer.length - footer.readUInt32LE();
  const profile = decodeProfile(bytes.subarray(start, -footer.length), "", (piece) => inflateSync(piece), String);
  let left = random.below(encodeProfile(profile, (piece) => piece).length - 1);
  const pack = (piece) => {
    if (left-- !== 0 || piece.length === 0) return deflateSync(piece);
    const copy = Buffer.from(piece);
    return deflateSync(
      /^[[{]["[{]/.test(copy.toString()) ? mutateText(copy, random) : mutateBytes(copy, [[0, copy.length]], random),
    );
  };
  const content = Buffer.concat(encodeProfile(profile, pack));
  return Buffer.concat([bytes.subarray(0, start), content, u32(content.length), footer.subarray(4)]);
}

/** The footer gives the table's size, so it is kept true. */
function mutateNotes(bytes, random) {
  const footer = bytes.subarray(-NOTES_FOOTER_BYTES);
  const start = bytes.length - footer.length - footer.readUInt32LE();
  const table = mutateText(bytes.subarray(start, -footer.length), random);
  return Buffer.concat([bytes.subarray(0, start), table, u32(table.length), footer.subarray(4)]);
}

function handmadeTargets(folder) {
  mkdirSync(folder);
  const { path, start, after } = buildProgram(folder);
  const chain = [start("leaf"), after("recurse", "leaf"), after("step", "recurse"), after("main", "step")];
  const where = { ip: chain[0], chain: [Marker.user, ...chain] };
  const subject = (name, { records, ...options }) => {
    const input = save(folder, `${name}.data`, recordingOf(path, records.flat(Infinity), options));
    return { input, uses: path, functions: FUNCTIONS };
  };
  const [waits, tracepoints] = [switches(where), scheduler(where)];
  const unusual = subject("unusual", unusualFields(where));
  return [
    inRecording(subject("switches", waits), "blocked time"),
    inRecording(subject("off-cpu", offCpu(where)), "blocked time"),
    inRecording(subject("scheduler", tracepoints), "tracepoints"),
    inRecording(unusual, "perf.data unusual fields"),
    anywhere("perf.data -z", subject("z", { ...waits, records: writer.compressed(waits.records.flat(), 83, 200) })),
  ];
}

function switches(where) {
  const event = new TestEvent({ config: 3, flags: SAMPLE_ID_ALL | CONTEXT_SWITCH });
  const records = times(12, (turn) => {
    const [tid, time] = [7 + (turn % 3), 1000 * (turn + 1)];
    return [
      event.sample({ ...where, tid, time }),
      event.record(SWITCH, OUT | (turn % 4 ? 0 : PREEMPTED), { tid, time: time + 1 }),
      event.record(SWITCH, 0, { tid, time: time + 700 }),
    ];
  });
  return { events: [event], records: [...records, [event.exit({ tid: 8, time: 20_000 })]] };
}

function offCpu({ chain }) {
  const event = new TestEvent({ config: 10, fields: (USUAL_FIELDS & ~Field.chain) | Field.raw });
  const raw = (turn) => Buffer.concat([u32(7, 7 + turn), u64(5e8, chain.length, ...chain, 0), u32(0)]);
  const described = [u32(1, event.attrSize), event.attr(), u32(1), writer.featureString("offcpu-time"), u64(event.id)];
  return {
    events: [event],
    records: times(6, (turn) => event.sample({ time: turn + 1, raw: raw(turn) })),
    features: { [EVENT_DESCRIPTIONS]: Buffer.concat(described) },
  };
}

function scheduler(where) {
  const field = writer.tracepointField;
  const formats = [
    `name: sched_switch\nID: 5\nformat:\n${field("pid_t prev_pid", 0, 4)}${field("int prev_state", 4, 4)}${field("pid_t next_pid", 8, 4)}`,
    `name: sched_waking\nID: 6\nformat:\n${field("pid_t pid", 0, 4)}${field("__data_loc char[] comm", 4, 4, 0)}${field("u8 cpus[2]", 8, 2, 0)}`,
  ];
  const fields = USUAL_FIELDS | Field.raw | Field.identifier;
  const events = [5, 6].map((config) => new TestEvent({ type: 2, config, id: config, fields }));
  const records = times(8, (turn) => {
    const [tid, next, time] = [7 + (turn % 2), 8 - (turn % 2), 1000 * (turn + 1)];
    return [
      events[0].sample({ ...where, tid, time, raw: u32(tid, turn % 3 ? 1 : 256, next) }),
      events[1].sample({ ...where, tid: next, time: time + 500, raw: u32(tid, (3 << 16) | 8, 0x6261) }),
    ];
  });
  return { events, records, features: { [TRACING_DATA]: writer.tracingData("sched", formats) } };
}

/** Counters, branches and a user chain that the kernel defers to a later record. */
function unusualFields({ ip, chain }) {
  const fields = Object.values(Field).reduce((all, field) => all | field) & ~(Field.registers | Field.stack);
  const events = [1, 2].map(
    (id) => new TestEvent({ id, fields, readFormat: id === 1 ? 31 : 7, branchFormat: 1 << 17 }),
  );
  const records = times(8, (turn) => {
    const [event, time] = [events[turn % 2], 100 * (turn + 1)];
    return [
      event.sample({ ip, chain, time, branches: 2 }),
      event.sample({ ip, chain: [Marker.deferred, turn], time: time + 1 }),
      event.deferredChain(turn, chain.slice(1), { time: time + 2 }),
      turn % 3 ? [] : writer.finishedRound(),
    ];
  });
  return { events, records };
}
