/** The watches that belong to one Pi session, and end with it. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { ReportQueue } from "./courier.ts";
import { Feed } from "./stib.ts";
import type { Input, Progress, Settled } from "./types.ts";
import { Widget } from "./widget.ts";

export const ENTRY_TYPE = "github-actions-watch";
const SETTLED_EVENT = "github-actions-watch:settled";
const MAX_ACTIVE_WATCHES = 3;
const SETTLED_KEPT = 20;

interface Watch {
  feed: Feed;
  progress: Progress;
  shownNotices: Set<string>;
  /** The watch was told to stop, so the model gets no report from it. */
  isStopping: boolean;
}

export class Session {
  /** The settled watches, newest first. */
  readonly settled: Settled[] = [];
  private readonly watches = new Map<string, Watch>();
  /** Every running feed, including those that block a turn or are still checking their target. */
  private readonly feeds = new Set<Feed>();
  private readonly widget = new Widget();
  private readonly reports: ReportQueue;
  /** Once the session is closed, any use of a context throws, and in a callback that would crash Pi. */
  private isClosed = false;

  constructor(private readonly pi: ExtensionAPI) {
    this.reports = new ReportQueue(pi);
  }

  get active(): Progress[] {
    return [...this.watches.values()].map((watch) => watch.progress);
  }

  async block(
    input: Input,
    context: ExtensionContext,
    signal: AbortSignal | undefined,
    onProgress: (progress: Progress) => void,
  ): Promise<Settled> {
    const feed = this.spawn(input, context);
    feed.onProgress = onProgress;
    const [, settled] = await abortable(feed, signal, Promise.all([feed.started, feed.ended]));
    if (!settled) throw new Error("The watch ended before it had started");
    return settled;
  }

  /** Starts a background watch. `signal` can abort it only until its target is resolved. */
  async start(
    input: Input,
    context: ExtensionContext,
    signal: AbortSignal | undefined,
  ): Promise<{ progress: Progress; existing: boolean }> {
    const feed = this.spawn(input, context);
    const first = await abortable(feed, signal, feed.started);
    signal?.throwIfAborted();
    const duplicate = this.active.find((other) => other.targetKey === first.targetKey);
    if (duplicate || this.watches.size >= MAX_ACTIVE_WATCHES || this.isClosed) {
      feed.stop();
      if (duplicate) return { progress: duplicate, existing: true };
      throw new Error(
        `ACTIONS_WATCH_LIMIT_REACHED: this session has ${MAX_ACTIVE_WATCHES} active watches. Stop one with github_actions_watch_stop`,
      );
    }
    const watch: Watch = { feed, progress: first, shownNotices: new Set(), isStopping: false };
    this.watches.set(first.watchId, watch);
    feed.onProgress = (progress) => this.advance(watch, progress, context);
    this.advance(watch, feed.latest ?? first, context);
    void feed.ended.then((settled) => settled && this.settle(watch, settled, context));
    return { progress: first, existing: false };
  }

  async stop(watchIds: string[]): Promise<Settled[]> {
    const watches = watchIds.flatMap((id) => this.watches.get(id) ?? []);
    for (const watch of watches) {
      watch.isStopping = true;
      watch.feed.stop();
    }
    const endings = await Promise.all(watches.map((watch) => watch.feed.ended));
    return endings.filter((settled) => settled !== undefined);
  }

  /** Stops every watch without a report, and returns once no process is left. */
  async close(context: ExtensionContext): Promise<void> {
    this.isClosed = true;
    this.reports.close();
    if (this.watches.size > 0) this.widget.show([], context);
    this.watches.clear();
    for (const feed of this.feeds) {
      feed.onProgress = () => {};
      feed.stop();
    }
    await Promise.all([...this.feeds].map((feed) => feed.ended));
  }

  private spawn(input: Input, context: ExtensionContext): Feed {
    const feed = new Feed(input, context.cwd);
    this.feeds.add(feed);
    void feed.ended.then(() => this.feeds.delete(feed));
    return feed;
  }

  private advance(watch: Watch, progress: Progress, context: ExtensionContext): void {
    watch.progress = progress;
    this.draw(context);
    for (const notice of progress.notices.filter(({ key }) => !watch.shownNotices.has(key))) {
      watch.shownNotices.add(notice.key);
      if (context.hasUI) context.ui.notify(notice.text, "warning");
    }
  }

  private draw(context: ExtensionContext): void {
    const panels = this.active.map(({ panels }) => panels[this.watches.size - 1] ?? panels[0]);
    this.widget.show(panels, context);
  }

  private settle(watch: Watch, settled: Settled, context: ExtensionContext): void {
    if (this.isClosed) return;
    const { record, collapsed, expanded } = settled;
    this.watches.delete(record.watchId);
    this.settled.unshift(settled);
    this.settled.splice(SETTLED_KEPT);
    this.draw(context);
    this.pi.appendEntry(ENTRY_TYPE, { record, collapsed, expanded });
    this.pi.events.emit(SETTLED_EVENT, record);
    if (watch.isStopping || record.terminalState === "cancelled" || !context.hasUI) return;
    this.reports.send(settled, context);
    context.ui.notify(record.summary, record.details?.outcome === "success" ? "info" : "warning");
  }
}

async function abortable<T>(feed: Feed, signal: AbortSignal | undefined, result: Promise<T>): Promise<T> {
  const stop = (): void => feed.stop();
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);
  try {
    return await result;
  } finally {
    signal?.removeEventListener("abort", stop);
  }
}
