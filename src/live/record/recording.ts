/** What the two ways of recording have in common: through the draining thread, and to a file of perf's own. */
import type { AnalyzeOptions } from "../../judge/analyze.ts";
import type { Results } from "../../judge/results.ts";
import type { Profile } from "../../profile/profile.ts";
import { InputError, type Warn } from "../../util/errors.ts";
import type { Command, RunEnd } from "../recorder/protocol.ts";
import type { DrainingThread } from "./draining.ts";
import type { Prepared } from "./prepare.ts";

export interface Recording extends Pick<Prepared, "plan" | "host" | "events" | "readRuntime" | "isRateOpen"> {
  file: string;
  /** For each of the command's descriptors, which of ours it is a copy of. */
  descriptors: Command["descriptors"];
  /** `record` gave a runtime its settings, so the files that those make it write are not the user's. */
  isConfigured?: boolean;
  keepsStackCopies?: boolean;
  /** Also measure how fast the CPUs are meanwhile. */
  gaugesSpeed?: boolean;
  /** One that was started early. */
  thread?: DrainingThread;
  onSamples?(samples: number): void;
}

export interface Ending extends RunEnd {
  /** This process was asked to stop. */
  interrupted: boolean;
}

export type ReadingOptions = AnalyzeOptions & { onWarning: Warn };

/** What a way of recording calls at these moments. */
export interface Moments {
  /** With the command's pid, or perf's. */
  started(pid: number | undefined): void;
  /** Nothing more is recorded, and the recording has not been read to its end yet. */
  stopped(): Promise<void>;
}

export interface Outcome {
  /** Their `file` is finished, and the binaries behind them are still open. */
  results: Results;
  profile: Profile;
  ending: Ending;
}

export interface Recorded extends Outcome {
  close(): void;
}

/** perf ended without a recording, and has said why. */
export class NothingRecorded extends InputError {}
