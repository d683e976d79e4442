/** Queues reports for the model until Pi is idle. Pi's own queue is not used, since Escape empties it. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Settled } from "./types.ts";

const MESSAGE_TYPE = "github-actions-watch-settled";
/** How often to check whether Pi is idle. No event says so: Pi may be compacting, or changing branch. */
const RETRY_MS = 200;

export class ReportQueue {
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

  /** Sends one report at a time. A second would wait in Pi's own queue, behind the first one's turn. */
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
