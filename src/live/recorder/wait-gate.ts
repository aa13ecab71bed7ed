/**
 * Keeps the samples of switches and wake-ups within a budget, by turning their events off and on. A new period would not
 * reach the threads that exist, and a sample that is dropped later has slowed the program already.
 */

/** Each costs the program some microseconds, and several times that to unwind. */
const SAMPLES_PER_MS = 3;
/** Once they are thinned anyway, fewer serve as well. */
const THINNED_PER_MS = 1;
const BURST = 1500;
/** The events stay on for about this many samples on a CPU before the draining thread is woken to look. */
export const SAMPLES_PER_TURN = 48;
/** Turning reaches every thread's event on every CPU. A millisecond of that counts as this many samples. */
const SAMPLES_PER_TURNING_MS = 50;

export class WaitGate {
  isOpen = true;
  private balance = BURST;
  private paidAt = performance.now();

  constructor(private readonly turn: (isOn: boolean) => void) {}

  /** Even a closed gate lets samples through after an exec, which enables a command's events again. */
  spend(samples: number): void {
    this.balance -= samples;
    if (samples > 0 && this.balance < 0) this.set(false);
  }

  /** The threshold varies, so that the turns keep step with no timer of the program's. */
  reopenIfDue(): void {
    const now = performance.now();
    this.balance = Math.min(
      this.balance + (this.isOpen ? SAMPLES_PER_MS : THINNED_PER_MS) * (now - this.paidAt),
      BURST,
    );
    this.paidAt = now;
    if (!this.isOpen && this.balance > Math.random() * SAMPLES_PER_TURN) this.set(true);
  }

  private set(isOpen: boolean): void {
    const start = performance.now();
    this.turn(isOpen);
    this.isOpen = isOpen;
    this.balance -= SAMPLES_PER_TURNING_MS * (performance.now() - start);
  }
}
