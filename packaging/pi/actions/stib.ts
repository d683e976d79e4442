/** Runs `stib`: as a feed that follows one watch, or as a single call about a watch in the daemon. */

import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Input, Printed, Progress, Settled } from "./types.ts";

const STDERR_CHARS = 2000;
const REPLY_BYTES = 64 * 1024 * 1024;

export const ACTIONS_OPTIONS = ["repo", "branch", "run", "tail"] as const;

/** The `=` form keeps a value that starts with a dash from being read as an option. */
export function options<Name extends string>(
  input: { [name in Name]?: string | number },
  names: readonly Name[],
): string[] {
  return names
    .map((name) => [name, String(input[name] ?? "").trim()])
    .filter(([, value]) => value !== "")
    .map(([name, value]) => `--${name}=${value}`);
}

function parse<Data>(line: string): Printed<Data> {
  try {
    return JSON.parse(line) ?? {};
  } catch {
    return {};
  }
}

function cannotStart(error: Error): string {
  return `cannot run stib (${error.message}). Install Stib, and put it on PATH`;
}

export class Feed {
  /** Rejects if the target is refused. */
  readonly started: Promise<Progress>;
  /** Resolves once the process has exited, with `undefined` if the watch never started. */
  readonly ended: Promise<Settled | undefined>;
  onProgress: (progress: Progress) => void = () => {};
  latest: Progress | undefined;
  private readonly child: ChildProcessWithoutNullStreams;

  constructor(input: Input, directory: string) {
    const startedAt = new Date().toISOString();
    const start = Promise.withResolvers<Progress>();
    let settled: Settled | undefined;
    let failure: string | undefined;
    let stderr = "";
    this.child = spawn("stib", ["--json", "actions", "feed", ...options(input, ACTIONS_OPTIONS)], {
      cwd: directory,
    });
    this.child.on("error", (error) => {
      failure = cannotStart(error);
    });
    // Closing the stdin of a process that has just ended is no failure.
    this.child.stdin.on("error", () => {});
    this.child.stderr.on("data", (chunk: Buffer) => {
      stderr = (stderr + chunk.toString()).slice(-STDERR_CHARS);
    });
    createInterface({ input: this.child.stdout }).on("line", (line) => {
      const { data, error } = parse<Progress | Settled>(line);
      if (error) {
        failure = `${error.code}: ${error.message}`;
      } else if (data?.type === "settled") {
        settled = data;
      } else if (data?.type === "progress") {
        this.latest = data;
        start.resolve(data);
        this.onProgress(data);
      }
    });
    this.started = start.promise;
    this.ended = new Promise((resolve) => {
      this.child.on("close", (code, signal) => {
        const why = failure ?? `stib ended with ${signal ?? `status ${code}`}. ${stderr}`.trim();
        start.reject(new Error(why));
        resolve(settled ?? (this.latest && crashResult(this.latest, input, startedAt, why)));
      });
    });
  }

  /** Closes stdin, which makes Stib end its `gh` and settle the watch as cancelled. */
  stop(): void {
    this.child.stdin.end();
  }
}

/** The result for a `stib` process that died, and so could not write its own. */
function crashResult(last: Progress, input: Input, startedAt: string, error: string): Settled {
  const { watchId, targetKey } = last;
  return {
    type: "settled",
    record: {
      eventVersion: 1,
      watchId,
      targetKey,
      terminalState: "error",
      summary: `${last.description}: watch failed`,
      input,
      startedAt,
      settledAt: new Date().toISOString(),
      error,
    },
    report: `The GitHub Actions watch ${watchId} failed, which says nothing about the runs themselves: ${error}`,
    collapsed: { ...last.panels[0], rows: [], footer: "watch failed", tone: "bad" },
  };
}

/** Whether Stib started this Pi, for a card. */
export function isOnCard(): boolean {
  return Boolean(process.env.STIB_CARD);
}

/** Runs a verb of `stib` for this session's card. The first watch creates that card. */
export function askDaemon<Data>(
  words: string[],
  context: ExtensionContext,
  signal: AbortSignal | undefined,
): Promise<{ data: Data; notes: string }> {
  const env = { ...process.env };
  if (!isOnCard()) {
    const file = context.sessionManager.getSessionFile();
    if (!file) {
      throw new Error(
        "This session is not saved, so it cannot be resumed. Start Pi without --no-session, or watch a commit with background: false",
      );
    }
    env.STIB_SESSION = `pi:${file}`;
  }
  const settings = { cwd: context.cwd, env, signal, maxBuffer: REPLY_BYTES };
  return new Promise((resolve, reject) => {
    execFile("stib", ["--json", ...words], settings, (failure, stdout, stderr) => {
      const { data, error } = parse<Data>(stdout);
      if (data) {
        resolve({ data, notes: stderr.trim() });
      } else if (error) {
        reject(new Error(`${error.code}: ${error.message}`));
      } else {
        reject(failure?.code === "ENOENT" ? new Error(cannotStart(failure)) : (failure ?? new Error(stderr)));
      }
    });
  });
}
