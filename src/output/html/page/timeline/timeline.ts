/** The time axis with its lanes. Dragging across it selects the samples that every figure on the page counts. */

import type { Profile, TimeRange } from "../../../../profile/profile.ts";
import { timeRangeText } from "../../../../profile/time.ts";
import { laneKey, STATES } from "../../../../query/lanes.ts";
import { button, el, fill, keyed, refill, setPressed, swatch, withAttributes } from "../dom.ts";
import type { ReportStore } from "../report/selection.ts";
import { rangeIn } from "../report/selection.ts";
import { NO_PLACE } from "../store.ts";
import type { ShownLane } from "./lanes.ts";
import { paintLanes, shownLanes } from "./lanes.ts";

const MOST_TICKS = 8;
/** A shorter drag is a click, which clears the range. */
const LEAST_DRAG_PIXELS = 3;
/** With more threads than this in several processes, the lanes open on processes. */
const MANY_THREADS = 16;

export class Timeline {
  readonly element: HTMLElement;
  private readonly canvas = el("canvas", "");
  private readonly band = el("div", "band");
  private readonly track = el("div", "track", this.canvas, this.band);
  private readonly labels = el("div", "labels");
  private readonly ticks = el("div", "ticks muted");
  private readonly legend = el("ul", "legend");
  private readonly input = withAttributes(el("input", "control range"), {
    "aria-label": "Time range",
    placeholder: "Drag, or type 1.5-2",
    spellcheck: false,
  });
  private lanes: ShownLane[] = [];
  private span: TimeRange;

  constructor(
    private readonly store: ReportStore,
    profile: Profile,
    axis: TimeRange,
  ) {
    this.span = axis;
    const present = [...new Set(profile.traces.thread)].map((row) => profile.threads[row]);
    const [threads, processes] = (["thread", "process"] as const).map(
      (by) => new Set(present.map((each) => laneKey(each, by))).size,
    );
    const [usual, other] =
      processes > 1 && threads > MANY_THREADS ? (["process", "thread"] as const) : (["thread", "process"] as const);
    const grouping = button("control", () => store.toggle("lanes", other));
    grouping.hidden = processes < 2 || processes === threads;
    const zoom = button("control", () => store.set({ span: this.canZoom ? store.shown.time : "" }));
    const clear = button("control", () => store.set({ time: "", span: "" }), "All time");
    const head = el("div", "toolbar", this.input, zoom, clear, this.legend, grouping);
    this.element = el("section", "card timeline", head, this.ticks, el("div", "lanes", this.labels, this.track));

    store.watch(["lanes", "span"], ({ lanes: by, span, data }) => {
      this.span = rangeIn(data, profile, span) ?? axis;
      fill(grouping, by === other ? `By ${usual}` : `By ${other}`);
      const { lanes, hasWaits } = shownLanes(profile, by === other ? other : usual, this.span);
      this.lanes = lanes;
      fill(
        this.legend,
        STATES.slice(0, hasWaits ? undefined : 1).map((state) => el("li", "", swatch(state), state)),
      );
      fill(this.ticks, this.tickMarks());
      this.repaint();
    });
    store.watch(["lanes", "span", "thread"], ({ thread }) =>
      refill(
        this.labels,
        this.lanes.map((lane) => this.labelOf(lane, thread)),
      ),
    );
    store.watch(["time", "span"], ({ range, time, span }) => {
      this.showBand(range);
      this.input.value = time;
      this.input.setAttribute("aria-invalid", String(time !== "" && !range));
      fill(zoom, this.canZoom || !span ? "Zoom in" : "Zoom out").disabled = !this.canZoom && !span;
      clear.disabled = !time && !span;
    });
    store.watch(["theme"], () => this.repaint());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.repaint());
    this.input.addEventListener("change", () => store.set({ time: this.input.value.trim() }));
    this.listenForDrags();
  }

  private get canZoom(): boolean {
    const { range, time, span } = this.store.shown;
    return range !== undefined && time !== span;
  }

  /** By then the element is in the page, and has its theme. */
  private repaint(): void {
    requestAnimationFrame(() => paintLanes(this.canvas, this.lanes));
  }

  private labelOf({ label, choice }: ShownLane, chosen: string): HTMLElement {
    if (choice === undefined) return el("span", "muted", label);
    const element = keyed(
      choice,
      button("", () => this.store.toggle("thread", choice, NO_PLACE), label),
    );
    setPressed(element, choice === chosen && chosen !== "");
    return withAttributes(element, { title: `Count only ${label}` });
  }

  private listenForDrags(): void {
    const { track } = this;
    const timeAt = (x: number): number => {
      const [{ left, width }, { from, to }] = [track.getBoundingClientRect(), this.span];
      return from + Math.min(Math.max((x - left) / width, 0), 1) * (to - from);
    };
    let start = 0;
    const rangeTo = (x: number): TimeRange | undefined =>
      Math.abs(x - start) < LEAST_DRAG_PIXELS
        ? undefined
        : { from: timeAt(Math.min(start, x)), to: timeAt(Math.max(start, x)) };
    track.addEventListener("pointerdown", ({ pointerId, clientX, button }) => {
      if (button !== 0) return;
      start = clientX;
      track.setPointerCapture(pointerId);
    });
    track.addEventListener("pointermove", ({ pointerId, clientX }) => {
      if (!track.hasPointerCapture(pointerId)) return;
      this.showBand(rangeTo(clientX));
      this.input.value = this.textOf(rangeTo(clientX));
    });
    track.addEventListener("pointerup", ({ pointerId, clientX }) => {
      if (track.hasPointerCapture(pointerId)) this.store.set({ time: this.textOf(rangeTo(clientX)) });
    });
    track.addEventListener("pointercancel", () => this.showBand(this.store.shown.range));
  }

  private textOf(range: TimeRange | undefined): string {
    const { timeShift } = this.store.shown.data;
    return range ? timeRangeText({ from: range.from + timeShift, to: range.to + timeShift }) : "";
  }

  private percentAt(time: number): number {
    return (100 * (time - this.span.from)) / (this.span.to - this.span.from);
  }

  private showBand(range: TimeRange | undefined): void {
    this.band.hidden = !range;
    if (range)
      Object.assign(this.band.style, {
        left: `${this.percentAt(range.from)}%`,
        right: `${100 - this.percentAt(range.to)}%`,
      });
  }

  /** At round times, in the seconds that `--time` takes. */
  private tickMarks(): HTMLElement[] {
    const { timeShift } = this.store.shown.data;
    const [from, to] = [this.span.from + timeShift, this.span.to + timeShift];
    const power = Math.floor(Math.log10((to - from) / MOST_TICKS));
    const step = [1, 2, 5, 10]
      .map((times) => times * 10 ** power)
      .find((size) => (to - from) / size <= MOST_TICKS) as number;
    const digits = Math.max(9 - Math.floor(Math.log10(step) + 1e-9), 0);
    const marks: HTMLElement[] = [];
    for (let tick = Math.ceil(from / step); this.percentAt(tick * step - timeShift) < 94; tick++) {
      const mark = el("span", "", `${((tick * step) / 1e9).toFixed(digits)} s`);
      mark.style.left = `${this.percentAt(tick * step - timeShift)}%`;
      marks.push(mark);
    }
    return marks;
  }
}
