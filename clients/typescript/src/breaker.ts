export interface BreakerOptions {
  /** Failed reads in a row that open it; or, below 1, their share of the last ten. Default: 5. */
  failureThreshold?: number;
  /** How long it stays open before one read may probe. Default: 30,000. */
  timeoutMs?: number;
}

const RECENT = 10;
const FEWEST_FOR_A_SHARE = 5;

export class Breaker {
  readonly #threshold: number;
  readonly #timeoutMs: number;
  #recent: boolean[] = [];
  #inARow = 0;
  #openUntil: number | undefined;

  constructor({ failureThreshold = 5, timeoutMs = 30_000 }: BreakerOptions = {}) {
    if (!(failureThreshold > 0 && timeoutMs >= 0)) {
      throw new RangeError("circuitBreaker needs a failureThreshold above 0 and a timeoutMs of 0 or more.");
    }
    this.#threshold = failureThreshold;
    this.#timeoutMs = timeoutMs;
  }

  /** Milliseconds until a read may go; 0 lets this one through. */
  admit(): number {
    if (this.#openUntil === undefined) return 0;
    const wait = this.#openUntil - performance.now();
    if (wait > 0) return wait;
    this.#open(); // the others go on waiting while this one probes
    return 0;
  }

  record(failed: boolean): void {
    if (this.#openUntil !== undefined && !failed) {
      this.#openUntil = undefined;
      this.#recent = [];
    }
    this.#inARow = failed ? this.#inARow + 1 : 0;
    this.#recent = [...this.#recent.slice(1 - RECENT), failed];
    if (failed && (this.#openUntil !== undefined || this.#isOverThreshold())) this.#open();
  }

  #isOverThreshold(): boolean {
    if (this.#threshold >= 1) return this.#inARow >= this.#threshold;
    const count = this.#recent.length;
    return count >= FEWEST_FOR_A_SHARE && this.#recent.filter(Boolean).length / count >= this.#threshold;
  }

  #open(): void {
    this.#openUntil = performance.now() + this.#timeoutMs;
  }
}
