import type { RecordingInfo } from "../../profile/recording-info.ts";
import { counted } from "../../util/text.ts";
import type { ParseContext } from "./form.ts";
import type { TextSample, TextSink, TextSummary } from "./printed.ts";
import { TextInfo } from "./text-info.ts";

const SHOWN_LENGTH = 120;

/** Passes on all that a parser finds, and keeps what is needed to say how the reading went. */
export class ReadingSummary implements TextSink {
  readonly context: ParseContext;
  private samples = 0;
  private chains = 0;
  private sawFrame = false;
  readonly mapping: TextSink["mapping"] = (record) => this.sink?.mapping(record);
  readonly comm: TextSink["comm"] = (...fields) => this.sink?.comm(...fields);
  readonly fork: TextSink["fork"] = (...fields) => this.sink?.fork(...fields);

  constructor(
    info: RecordingInfo,
    private readonly sink: TextSink | undefined,
  ) {
    const summary: TextSummary = { unreadLines: 0 };
    const unread = (text: string, number: number): void => {
      summary.unreadLines++;
      summary.firstUnread ??= { number, text: text.trim().slice(0, SHOWN_LENGTH) };
    };
    this.context = { events: new TextInfo(info), sink: this, summary, unread };
  }

  sample(sample: TextSample): void {
    if (this.samples++ === 0) this.context.events.info.format = sample.form;
    if (sample.hasChain) this.chains++;
    this.sawFrame ||= sample.frames.length > 0;
    this.sink?.sample(sample);
  }

  /** Chains that were asked for count even if all are empty. The last one may have lost its blank line. */
  get hasStacks(): boolean {
    return this.sawFrame || (this.chains > 0 && this.chains >= this.samples - 1);
  }

  /** Why there are none. */
  likelyReason(start: string): string {
    if (this.samples > 0) return ` in ${counted(this.samples, "sample")} (record with -g, and print the ip field)`;
    if (this.context.summary.hasBareReport) return " in this report (record with -g)";
    return start.includes("\0") ? " (this is binary data, or UTF-16 and not UTF-8)" : "";
  }
}
