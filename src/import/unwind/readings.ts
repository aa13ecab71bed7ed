/** What the recorder read from runtimes' memory, kept until its sample is unwound. */
import { SourceMapFiles } from "../../binary/locate/source-maps.ts";
import { runtimeById } from "../../binary/runtimes/index.ts";
import type { FramePlacer, Occasion } from "../../binary/runtimes/memory/reader.ts";
import type { Runtime } from "../../binary/runtimes/runtime.ts";
import { smallFile } from "../../util/files.ts";
import { remember } from "../../util/memo.ts";
import type { SampleRecord } from "../records.ts";

interface Made extends Occasion {
  kind: "reading";
  source: number;
  runtime: Runtime["id"];
  timeLow: number;
  reading: unknown;
}

/** A source is one runtime in one process. */
export type ReadingNews =
  Made | { kind: "ended"; source: number } | { kind: "unread"; runtime: Runtime["id"]; objection: string };

export interface ReadySource {
  runtime: Runtime;
  placer: FramePlacer<unknown>;
}

const NONE: readonly ReadySource[] = [];

/** The task may have a root of its own, or may have ended. */
function sourceMapsOf(task: number): SourceMapFiles {
  return new SourceMapFiles((path) => smallFile(`/proc/${task}/root${path}`) ?? smallFile(path), "memory");
}

export class Readings {
  /** Why a runtime's memory was not read. */
  readonly objections = new Map<Runtime, string>();
  private readonly sources = new Map<number, ReadySource>();
  /** By thread, and then by time. */
  private readonly waiting = new Map<number, Map<number, [ReadySource, Made][]>>();

  private readonly kept: ReadingNews[] = [];
  /** Whether the last sample that was begun had a reading. */
  wasRead = false;
  /** The most that any of the runtimes asks for. */
  hindsightMs = 0;

  constructor(private readonly keepsAll = false) {}

  /** For unwinding the same samples once more, if all was kept. */
  again(): Readings {
    const readings = new Readings();
    for (const news of this.kept) readings.add(news);
    return readings;
  }

  add(news: ReadingNews): void {
    if (this.keepsAll) this.kept.push(news);
    if (news.kind === "ended") this.sources.delete(news.source);
    else if (news.kind === "unread") this.objections.set(runtimeById(news.runtime), news.objection);
    else {
      const runtime = runtimeById(news.runtime);
      if (!runtime.reading) return;
      const { newPlacer, hindsightMs = 0 } = runtime.reading;
      this.hindsightMs = Math.max(this.hindsightMs, hindsightMs);
      const source = remember(this.sources, news.source, () => ({
        runtime,
        placer: newPlacer(sourceMapsOf(news.tid)),
      }));
      source.placer.receive(news.reading);
      const byTime = remember(this.waiting, news.tid, () => new Map());
      remember(byTime, news.timeLow, () => []).push([source, news]);
    }
  }

  /** The placers that have something to say of a sample, ready to be asked about it. */
  beginSample({ tid, timeLow }: SampleRecord): readonly ReadySource[] {
    const byTime = this.waiting.get(tid);
    const found = byTime?.get(timeLow);
    this.wasRead = found !== undefined;
    if (!byTime || !found) return NONE;
    byTime.delete(timeLow);
    if (byTime.size === 0) this.waiting.delete(tid);
    for (const [{ placer }, made] of found) placer.begin(made.reading, made);
    return found.map(([source]) => source);
  }
}
