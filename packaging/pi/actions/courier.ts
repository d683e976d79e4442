/** Gives reports to the model. Each waits until Pi is idle, since Escape empties Pi's own queue. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Settled } from "./types.ts";

const MESSAGE_TYPE = "github-actions-watch-settled";
/** No one event says that Pi is idle again: it may also be compacting, or changing branch. */
const RETRY_MS = 200;

export class Courier {
  private held: Settled[] = [];
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly pi: ExtensionAPI) {}

  send(settled: Settled, context: ExtensionContext): void {
    this.held.push(settled);
    if (!this.timer) this.deliver(context);
  }

  close(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.held = [];
  }

  /** One at a time, or the second would be queued behind the turn that the first starts. */
  private deliver(context: ExtensionContext): void {
    this.timer = undefined;
    if (this.held.length === 0) return;
    this.timer = setTimeout(() => this.deliver(context), RETRY_MS).unref();
    const next = context.isIdle() ? this.held.shift() : undefined;
    if (next) {
      this.pi.sendMessage(
        { customType: MESSAGE_TYPE, content: next.report, display: false, details: next.record },
        { deliverAs: "followUp", triggerTurn: true },
      );
    }
  }
}
