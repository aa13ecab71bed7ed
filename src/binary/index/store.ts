import { createHash, randomUUID } from "node:crypto";
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { OWNER_ONLY } from "../../util/atomic-file.ts";
import { namesIn, unlessFileProblem } from "../../util/files.ts";

export const STORE_BYTES = 256 << 20;
/** What a file counts for at least, which bounds how many there are to look through. */
const LEAST_BYTES = 128 << 10;
const PRIVATE_FOLDER = 0o700;
const OPEN_TO_OTHERS = 0o077;
const CHECKSUM_BYTES = 20;

/** A folder of values that can be worked out again, so nothing that goes wrong with it is an error. */
export class Store {
  constructor(
    private readonly folder: string,
    private readonly budget = STORE_BYTES,
  ) {}

  /** Undefined unless this user stored it under this key, and it is as it was written. */
  read(key: string): unknown {
    const path = this.pathOf(key);
    const bytes = unlessFileProblem(() => this.readOwn(path));
    const body = bytes?.subarray(CHECKSUM_BYTES);
    if (!bytes || !body || !checksumOf(key, body).equals(bytes.subarray(0, CHECKSUM_BYTES))) return undefined;
    unlessFileProblem(() => utimesSync(path, new Date(), new Date()));
    return deserialize(body);
  }

  write(key: string, value: unknown): void {
    const path = this.pathOf(key);
    const temporary = `${path}.${randomUUID()}`;
    unlessFileProblem(() => {
      if (!this.makeFolder()) return;
      const body = serialize(value);
      if (body.length > this.mostForOne) return;
      this.makeRoom(path, body.length + CHECKSUM_BYTES);
      try {
        writeFileSync(temporary, checksumOf(key, body), { flag: "wx", mode: OWNER_ONLY });
        writeFileSync(temporary, body, { flag: "a" });
        renameSync(temporary, path);
      } finally {
        rmSync(temporary, { force: true });
      }
    });
  }

  private get mostForOne(): number {
    return this.budget / 4;
  }

  private pathOf(key: string): string {
    return join(this.folder, createHash("sha1").update(key).digest("hex"));
  }

  private readOwn(path: string): Buffer | undefined {
    const descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const stats = fstatSync(descriptor);
      const fits = stats.isFile() && stats.size <= this.mostForOne + CHECKSUM_BYTES;
      return fits && isPrivate(stats) ? readFileSync(descriptor) : undefined;
    } finally {
      closeSync(descriptor);
    }
  }

  /** False if it is not this user's alone. Under `sudo -E`, root must leave nothing in another's home. */
  private makeFolder(): boolean {
    let existing = this.folder;
    while (!statSync(existing, { throwIfNoEntry: false })) existing = dirname(existing);
    if (![0, process.geteuid?.()].includes(statSync(existing).uid)) return false;
    mkdirSync(this.folder, { recursive: true, mode: PRIVATE_FOLDER });
    return isPrivate(lstatSync(this.folder));
  }

  /** The least recently used go first. */
  private makeRoom(newest: string, bytes: number): void {
    const others = namesIn(this.folder)
      .map((name) => join(this.folder, name))
      .filter((path) => path !== newest)
      .flatMap((path) => {
        const stats = lstatSync(path, { throwIfNoEntry: false });
        return stats?.isFile() ? { path, size: stats.size, usedAt: stats.mtimeMs } : [];
      })
      .sort((a, b) => b.usedAt - a.usedAt);
    let room = this.budget - Math.max(bytes, LEAST_BYTES);
    for (const { path, size } of others) {
      room -= Math.max(size, LEAST_BYTES);
      if (room < 0) rmSync(path, { force: true });
    }
  }
}

function isPrivate({ uid, mode }: { uid: number; mode: number }): boolean {
  return uid === process.geteuid?.() && (mode & OPEN_TO_OTHERS) === 0;
}

/** It covers the key, so that one file cannot pass for another. */
function checksumOf(key: string, body: Uint8Array): Buffer {
  return createHash("sha1").update(key).update(body).digest();
}
