/** Three tools that watch GitHub Actions. `stib` polls and chooses the lines; this file draws them. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type Component, Container, Text } from "@earendil-works/pi-tui";
import { Type } from "typebox";
import { cardLines, Ticker } from "../actions/draw.ts";
import { ENTRY_TYPE, Session } from "../actions/session.ts";
import { status, stop, type WatchDetails, watch } from "../actions/tools.ts";
import type { Card } from "../actions/types.ts";

const watchParameters = Type.Object({
  repo: Type.Optional(Type.String({ description: "OWNER/REPO. Default: the checkout's GitHub remotes" })),
  branch: Type.Optional(
    Type.String({ description: "Watch this branch's commit on GitHub. Default: the checkout's HEAD" }),
  ),
  run: Type.Optional(Type.String({ description: "Watch one run alone, by its id or URL" })),
  tail: Type.Optional(
    Type.Integer({ minimum: 0, description: "Log lines after a failure's cause. Default 15, at most 200" }),
  ),
  background: Type.Optional(
    Type.Boolean({ description: "Default true. With false, the call blocks until the verdict" }),
  ),
  durable: Type.Optional(
    Type.Boolean({
      description: "Give the watch to Stib's daemon, so that it outlives Pi and resumes this session",
    }),
  ),
});
const watchId = Type.Optional(Type.String({ description: "The id that github_actions_watch returned" }));

interface CallState {
  /** The content of the call's one component. Each result replaces it, so that no row is ever added. */
  shown?: Component;
  ticker?: Ticker;
}

function drawn(render: Component["render"]): Component {
  return { render, invalidate: () => {} };
}

export default function githubActions(pi: ExtensionAPI): void {
  let session = new Session(pi);
  const tickers = new Set<Ticker>();

  pi.on("session_shutdown", async (_, context) => {
    for (const ticker of tickers) ticker.stop();
    tickers.clear();
    const closing = session;
    session = new Session(pi);
    await closing.close(context);
  });

  pi.registerEntryRenderer<Card>(ENTRY_TYPE, ({ data }, view, theme) =>
    data ? drawn((width) => cardLines(data, view, width, theme)) : undefined,
  );

  pi.registerTool<typeof watchParameters, WatchDetails, CallState>({
    name: "github_actions_watch",
    label: "Watch GitHub Actions",
    description:
      "Watch the GitHub Actions runs of a commit, or one run, and get the verdict with the log lines that " +
      "explain a failure. Use it after a push, instead of polling with gh. By default it returns at once, " +
      "and one message brings the verdict later. At most three watches are active at a time.",
    promptSnippet: "Watch GitHub Actions after a push, and get the verdict with the failing log lines",
    parameters: watchParameters,
    renderShell: "self",
    execute: (_, input, signal, onUpdate, context) => watch(input, { session, context, signal }, onUpdate),
    renderCall: (_, theme, { state }) => {
      state.shown ??= new Text(theme.fg("dim", "Finding the GitHub Actions runs to watch"), 1, 0);
      return drawn((width) => state.shown?.render(width) ?? []);
    },
    renderResult: ({ content, details }, { isPartial }, theme, view) => {
      const { state } = view;
      const card = details?.card;
      const text = content.map((part) => (part.type === "text" ? part.text : "")).join("\n");
      state.shown = card
        ? drawn((width) => cardLines(card, view, width, theme))
        : new Text(
            view.isError ? theme.fg("error", text) : theme.fg("muted", text.split("\n", 1).join("")),
            1,
            0,
          );
      state.ticker ??= new Ticker();
      state.ticker.follow(card && isPartial ? [card.collapsed] : [], view.invalidate);
      if (isPartial) tickers.add(state.ticker);
      else tickers.delete(state.ticker);
      return new Container();
    },
  });

  pi.registerTool({
    name: "github_actions_watch_status",
    label: "GitHub Actions watch status",
    description:
      "List the active and the lately settled GitHub Actions watches, or one of them. Do not poll with it.",
    parameters: Type.Object({ watch_id: watchId }),
    execute: (_, input, signal, _onUpdate, context) => status(input.watch_id, { session, context, signal }),
  });

  pi.registerTool({
    name: "github_actions_watch_stop",
    label: "Stop a GitHub Actions watch",
    description: "Stop one GitHub Actions watch, or all. No message follows, and the runs on GitHub go on.",
    parameters: Type.Object({
      watch_id: watchId,
      all: Type.Optional(Type.Boolean({ description: "Stop every watch" })),
    }),
    execute: (_, input, signal, _onUpdate, context) =>
      stop(input.watch_id, input.all ?? false, { session, context, signal }),
  });
}
