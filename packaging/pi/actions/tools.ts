/** The implementations of the watch, status and stop tools. */

import type { AgentToolResult, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Session } from "./session.ts";
import { ACTIONS_OPTIONS, askDaemon, isOnCard, options } from "./stib.ts";
import type { Card, Input, SettledRecord } from "./types.ts";

/** The id of a watch in the daemon is a number. */
const DURABLE_ID = /^(actions-)?\d+$/;
const END_TURN =
  "Do not poll or wait: go on with other work, or end your turn. You will get one message with the verdict.";
const CANNOT_DELIVER =
  "Pi exits after this turn in print and JSON mode, so the verdict cannot be delivered later. " +
  "Call again with background: false to block, or with durable: true to be resumed.";

export interface WatchDetails {
  watchId: string;
  card?: Card;
  record?: SettledRecord;
  existing?: boolean;
  durable?: boolean;
}

interface Listing {
  active: { watchId: string; summary: string; description: string }[];
  settled: SettledRecord[];
  /** The report of a settled watch, when the daemon was asked for that watch by its id. */
  report?: string;
}

/** The context of one tool call. */
export interface Call {
  session: Session;
  context: ExtensionContext;
  signal: AbortSignal | undefined;
}

function result<Details>(lines: string[], details: Details): AgentToolResult<Details> {
  return { content: [{ type: "text", text: lines.filter(Boolean).join("\n") }], details };
}

export async function watch(
  { background = true, durable, ...input }: Input & { background?: boolean; durable?: boolean },
  { session, context, signal }: Call,
  onUpdate: ((partial: AgentToolResult<WatchDetails>) => void) | undefined,
): Promise<AgentToolResult<WatchDetails>> {
  if (durable && !background) {
    throw new Error("A durable watch runs in the background. Leave out either durable or background");
  }
  if (!background) {
    const { report, record, collapsed, expanded } = await session.block(input, context, signal, (progress) =>
      onUpdate?.(
        result([progress.summary], { watchId: progress.watchId, card: { collapsed: progress.panels[0] } }),
      ),
    );
    return result([report], { watchId: record.watchId, record, card: { collapsed, expanded } });
  }
  // Stib ends a card's Pi once its turn is over, and a session's watch would go with it.
  if (durable || isOnCard()) {
    type Armed = { watchId: string; description: string; existing: boolean };
    const { data, notes } = await askDaemon<Armed>(
      ["actions", "watch", ...options(input, ACTIONS_OPTIONS)],
      context,
      signal,
    );
    const { watchId, description, existing } = data;
    const headline = `${watchId} is ${existing ? "already " : ""}watching ${description}, and outlives Pi.`;
    return result([headline, END_TURN, notes], { watchId, existing, durable: true });
  }
  const { progress, existing } = await session.start(input, context, signal);
  const headline = `${progress.watchId} is ${existing ? "already " : ""}watching ${progress.description}.`;
  return result([headline, context.hasUI ? END_TURN : CANNOT_DELIVER], {
    watchId: progress.watchId,
    existing,
  });
}

export async function status(typedId: string | undefined, call: Call): Promise<AgentToolResult<Listing>> {
  const id = knownId(typedId, call.session);
  const matchesId = ({ watchId }: { watchId: string }): boolean => !id || watchId === id;
  const kept = await askForDurable("status", id, [], call);
  const active = call.session.active.filter(matchesId);
  const settled = call.session.settled.filter(({ record }) => matchesId(record));
  const listing: Listing = {
    active: [
      ...active.map(({ watchId, description, summary }) => ({ watchId, description, summary })),
      ...kept.active,
    ],
    settled: [...settled.map(({ record }) => record), ...kept.settled],
  };
  const report = id ? (settled[0]?.report ?? kept.report) : undefined;
  return result(
    report ? [report] : describe(listing, "No watch is active, and none has lately settled."),
    listing,
  );
}

export async function stop(
  typedId: string | undefined,
  all: boolean,
  call: Call,
): Promise<AgentToolResult<Listing>> {
  const id = knownId(typedId, call.session);
  if (Boolean(id) === all) {
    throw new Error("Give either watch_id or all: true. github_actions_watch_status lists the watches");
  }
  const stopped = await call.session.stop(id ? [id] : call.session.active.map(({ watchId }) => watchId));
  const kept = await askForDurable("stop", id, ["--all"], call);
  const listing: Listing = { active: [], settled: [...stopped.map(({ record }) => record), ...kept.settled] };
  return result(describe(listing, id ? `${id} had already settled.` : "No watch was active."), listing);
}

function knownId(typed: string | undefined, session: Session): string | undefined {
  const id = typed?.trim().toLowerCase() || undefined;
  const own = [...session.active, ...session.settled.map(({ record }) => record)];
  if (id && !DURABLE_ID.test(id) && !own.some(({ watchId }) => watchId === id)) {
    throw new Error(
      `ACTIONS_WATCH_NOT_FOUND: this session has no watch ${id}. github_actions_watch_status lists them`,
    );
  }
  return id;
}

/** Asks the daemon about durable watches, unless this session has armed none and so needs no daemon. */
async function askForDurable(
  verb: string,
  id: string | undefined,
  forAll: string[],
  call: Call,
): Promise<Listing> {
  const hasArmed = (): boolean =>
    call.context.sessionManager.getEntries().some((entry) => {
      const isResult = entry.type === "message" && entry.message.role === "toolResult";
      return isResult && (entry.message as { details?: Partial<WatchDetails> }).details?.durable;
    });
  if (id ? !DURABLE_ID.test(id) : !isOnCard() && !hasArmed()) return { active: [], settled: [] };
  const words = ["actions", verb, ...(id ? [id] : forAll)];
  return (await askDaemon<Listing>(words, call.context, call.signal)).data;
}

function describe({ active, settled }: Listing, ifEmpty: string): string[] {
  const lines = [
    ...active.map(({ watchId, description, summary }) => `${watchId} active: ${description}: ${summary}`),
    ...settled.map(({ watchId, terminalState, summary }) => `${watchId} ${terminalState}: ${summary}`),
  ];
  return lines.length > 0 ? lines : [ifEmpty];
}
