/**
 * Holds open the files of the processes that are being recorded. A container's go with it, and `go run` deletes its
 * program, so by the time that the recording is read their paths lead nowhere.
 */
import { closeSync, constants, openSync, readlinkSync, statSync } from "node:fs";
import { basename } from "node:path";
import { isSystemFile } from "../../binary/locate/distribution.ts";
import { withoutDeleted } from "../../binary/locate/recorded-host.ts";
import type { HeldFile } from "../../binary/locate/search.ts";
import { unlessFileProblem } from "../../util/files.ts";
import { kernelText } from "../../util/proc.ts";
import { innerPid, ProcessTree } from "../../util/processes.ts";

const CODE_MAPPING = /^0*(\w+)-0*(\w+) ..x. \S+ (\S+ \d+) +(\/(?!memfd:|dev\/|SYSV).*)$/gm;
const MAX_FILES = 2000;
const [SHORTEST_WAIT_MS, LONGEST_WAIT_MS] = [20, 1000];
/** In a long recording, looking takes at most one part in this many of a CPU. */
const IDLE_FACTOR = 50;
const READ = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY;

const viewOf = (pid: number | "self"): string =>
  ["ns/mnt", "ns/pid", "root"].map((link) => unlessFileProblem(() => readlinkSync(`/proc/${pid}/${link}`))).join();

export class HeldFiles {
  private readonly tree = new ProcessTree();
  private readonly ownView = viewOf("self");
  private readonly visits = new Map<number, { program?: string; first: number; next: number }>();
  private readonly startedAt = performance.now();
  /** By device and inode. `name` is what readers look for. */
  private readonly files = new Map<string, { name?: string; descriptor: number }>();
  /** Where a contained process would write its perf map, by its pid here. */
  private readonly awaitedMaps = new Map<number, string>();
  private timer?: NodeJS.Timeout;

  /** Make it before the recording starts: the first look at all processes takes the longest. */
  constructor() {
    this.tree.under([]);
  }

  watch(roots: readonly number[]): void {
    const [now, cpu] = [performance.now(), process.cpuUsage()];
    for (const pid of this.tree.under(roots)) {
      const program = unlessFileProblem(() => readlinkSync(`/proc/${pid}/exe`));
      const known = this.visits.get(pid);
      const visit = known && known.program === program ? known : { program, first: now, next: now };
      this.visits.set(pid, visit);
      if (!program || visit.next > now) continue;
      // Most programs map their code as they start.
      visit.next = now + Math.min((now - visit.first) / 2, LONGEST_WAIT_MS);
      this.visit(pid, program);
    }
    this.holdMaps();
    const { user, system } = process.cpuUsage(cpu);
    const affordable = (IDLE_FACTOR * (user + system)) / 1000;
    const wait = Math.max(SHORTEST_WAIT_MS, Math.min(affordable, LONGEST_WAIT_MS, (now - this.startedAt) / 20));
    this.timer = setTimeout(() => this.watch(roots), wait);
  }

  stopWatching(): void {
    clearTimeout(this.timer);
    this.holdMaps();
  }

  /** Those held so far. */
  list(): HeldFile[] {
    return [...this.files.values()].flatMap(({ name, descriptor }) =>
      name ? { name, path: `/proc/self/fd/${descriptor}` } : [],
    );
  }

  close(): void {
    clearTimeout(this.timer);
    for (const { descriptor } of this.files.values()) closeSync(descriptor);
    this.files.clear();
  }

  private visit(pid: number, program: string): void {
    const mappings = [...(kernelText(`/proc/${pid}/maps`) ?? "").matchAll(CODE_MAPPING)];
    if (mappings.length === 0) return;
    const isContained = viewOf(pid) !== this.ownView;
    for (const [, start, end, identity, path] of mappings) {
      if (!isContained && isSystemFile(path)) continue;
      // map_files is the very file, and needs privilege. Whatever the others lead to is verified before it is used.
      const routes = [`/proc/${pid}/map_files/${start}-${end}`, `/proc/${pid}/root${path}`];
      for (const route of path === program ? [`/proc/${pid}/exe`] : routes)
        this.hold(identity, route, basename(withoutDeleted(path)));
    }
    if (isContained) this.awaitMap(pid);
  }

  /** A JVM writes its map as it exits, so the folder is held and not only the file. */
  private awaitMap(pid: number): void {
    const path = `/proc/${pid}/root/tmp`;
    const stats = unlessFileProblem(() => statSync(path));
    const descriptor = stats && this.hold(`folder ${stats.dev} ${stats.ino}`, path, undefined, constants.O_NOFOLLOW);
    if (descriptor !== undefined) this.awaitedMaps.set(pid, `/proc/self/fd/${descriptor}/perf-${innerPid(pid)}.map`);
  }

  private holdMaps(): void {
    // A link in a container would lead to the host's files.
    for (const [pid, path] of this.awaitedMaps) {
      const stats = unlessFileProblem(() => statSync(path, { throwIfNoEntry: false }));
      if (stats) this.hold(`map ${pid} ${stats.dev} ${stats.ino}`, path, `perf-${pid}.map`, constants.O_NOFOLLOW);
    }
  }

  /** With no name, it is a folder. */
  private hold(identity: string, path: string, name: string | undefined, flags = 0): number | undefined {
    if (!this.files.has(identity) && this.files.size < MAX_FILES) {
      unlessFileProblem(() => {
        const stats = statSync(path);
        if (name ? stats.isFile() : stats.isDirectory())
          this.files.set(identity, { name, descriptor: openSync(path, READ | flags) });
      });
    }
    return this.files.get(identity)?.descriptor;
  }
}
