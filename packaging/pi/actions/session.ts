/** The watches that belong to one Pi session, and end with it. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Courier } from "./courier.ts";
import { Feed } from "./stib.ts";
import type { Input, Progress, Settled } from "./types.ts";
import { Widget } from "./widget.ts";

export const ENTRY_TYPE = "github-actions-watch";
const SETTLED_EVENT = "github-actions-watch:settled";
const ACTIVE_LIMIT = 3;
const SETTLED_KEPT = 20;

interface Watch {
  feed: Feed;
  progress: Progress;
  toldNotices: Set<string>;
  /** The watch was told to stop, so the model expects nothing more of it. */
  isStopping: boolean;
}

export class Session {
  /** Newest first. */
  readonly settled: Settled[] = [];
  private readonly watches = new Map<string, Watch>();
  /** Also those that block a turn, and those that are still checking their target. */
  private readonly feeds = new Set<Feed>();
  private readonly widget = new Widget();
  private readonly courier: Courier;
  /** From then on Pi throws at any use of a context, which in a callback would end it. */
  private isClosed = false;

  constructor(private readonly pi: ExtensionAPI) {
    this.courier = new Courier(pi);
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

  /** `signal` counts only until the target is resolved. After that the watch is on its own. */
  async start(
    input: Input,
    context: ExtensionContext,
    signal: AbortSignal | undefined,
  ): Promise<{ progress: Progress; existing: boolean }> {
    const feed = this.spawn(input, context);
    const first = await abortable(feed, signal, feed.started);
    signal?.throwIfAborted();
    const twin = this.active.find((other) => other.targetKey === first.targetKey);
    if (twin || this.watches.size >= ACTIVE_LIMIT || this.isClosed) {
      feed.stop();
      if (twin) return { progress: twin, existing: true };
      throw new Error(
        `ACTIONS_WATCH_LIMIT_REACHED: this session has ${ACTIVE_LIMIT} active watches. Stop one with github_actions_watch_stop`,
      );
    }
    const watch: Watch = { feed, progress: first, toldNotices: new Set(), isStopping: false };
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

  /** Ends everything in silence, and returns once no process is left. */
  async close(context: ExtensionContext): Promise<void> {
    this.isClosed = true;
    this.courier.close();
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
    for (const notice of progress.notices.filter(({ key }) => !watch.toldNotices.has(key))) {
      watch.toldNotices.add(notice.key);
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
    this.courier.send(settled, context);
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
