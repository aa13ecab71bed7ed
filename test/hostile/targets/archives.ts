/** Our archives and perf's, and every kind of compression around an input. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { ROOT, run, stackproof } from "../../support/tools.ts";
import { mutateBytes, mutateJson } from "../mutate.ts";
import { anywhere, save, target } from "./target.ts";

/** Without a checksum, damage also reaches whatever reads the contents. */
const UNCHECKED = { xz: ["--check=none"], zstd: ["--no-check"] };
const BLOCK = 512;
const [SIZE_AT, CHECKSUM_AT, TYPE_AT] = [124, 148, 156];
/** The name, the size, the type and the link's target. */
const HEADER_FIELDS = [
  [0, 64],
  [SIZE_AT, 12],
  [TYPE_AT, 1],
  [TYPE_AT + 1, 64],
  [0, BLOCK],
];

/** `others` are targets whose files an archive must also carry. */
export function archiveTargets(folder, subjects, others) {
  const tar = save(folder, "released.tar", gunzipSync(readFileSync(join(ROOT, "test/fixtures/archive-v1.tar.gz"))));
  const released = { input: tar, uses: "/elf", functions: ["main"] };
  const ours = others.map(({ input, flags, functions }, index) => {
    stackproof(folder, ["archive", input, ...flags, "--with-recording", "-o", `archive-${index}.tar`]);
    return { input: join(folder, `archive-${index}.tar`), functions };
  });
  const perfs = join(folder, "perf-archive.tar");
  run("tar", ["-cf", perfs, "--sort=name", "-C", join(folder, "aarch64/cache"), ".build-id", "app"]);
  const beside = { ...released, input: join(folder, "aarch64/framed-fp.data"), flags: ["--archive", perfs] };
  const packed = (subject, tool, index) => {
    const contents = run(tool, ["-c", ...(UNCHECKED[tool] ?? []), subject.input], { encoding: "buffer" });
    return { ...subject, input: save(folder, `packed/${index}.${tool}`, contents) };
  };
  const compressed = [released, subjects["gcc-fp"]].flatMap((subject, index) =>
    ["gzip", "xz", "zstd"].map((tool) => packed(subject, tool, index)),
  );
  return [
    ...[released, ...ours].flatMap((subject) => [
      target("archive's manifest", subject, subject.input, inEntries(changeManifest)),
      target("archive's entries", subject, subject.input, inEntries(changeEntry)),
    ]),
    target("archive's entries", beside, perfs, inEntries(changeEntry)),
    ...[...compressed, packed(released, "bzip2", 0)].flatMap((subject) => anywhere("compressed input", subject)),
  ];
}

function changeManifest(entries, random) {
  const manifest = entries.find(({ header }) => header.includes("manifest.json"));
  manifest.body = mutateJson(manifest.body, random);
  manifest.header.write(manifest.body.length.toString(8).padStart(11, "0"), SIZE_AT);
}

function changeEntry(entries, random) {
  const [entry, other] = [random.pick(entries), random.pick(entries)];
  random.pick([
    () => mutateBytes(entry.header, [random.pick(HEADER_FIELDS)], random).copy(entry.header),
    () => entry.header.write(random.pick([..."01256xgLK"]), TYPE_AT),
    () => other.header.copy(entry.header, random.pick([0, TYPE_AT + 1]), 0, 100),
    () => entries.splice(entries.indexOf(entry), 1, ...random.pick([[], [entry, entry], [other]])),
    () => entry.body.length > 0 && mutateBytes(entry.body, [[0, entry.body.length]], random).copy(entry.body),
  ])();
}

/** The headers get their checksums again, or nothing would pass the first of them. */
const inEntries = (change) => (original, random) => {
  const [bytes, entries] = [Buffer.from(original), []];
  for (let at = 0; bytes[at]; ) {
    const size = Number.parseInt(bytes.toString("latin1", at + SIZE_AT, at + SIZE_AT + 11), 8);
    entries.push({ header: bytes.subarray(at, at + BLOCK), body: bytes.subarray(at + BLOCK, at + BLOCK + size) });
    at += BLOCK + wholeBlocks(size);
  }
  change(entries, random);
  const blocks = entries.flatMap(({ header, body }) => {
    const sum = header.fill(" ", CHECKSUM_AT, TYPE_AT).reduce((total, byte) => total + byte);
    header.write(`${sum.toString(8).padStart(6, "0")}\0`, CHECKSUM_AT);
    return [header, Buffer.concat([body], wholeBlocks(body.length))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]);
};

const wholeBlocks = (size) => Math.ceil(size / BLOCK) * BLOCK;
