/** Fits the rows that Stib has chosen to Pi's screen and theme. */

import type { KeybindingHints, Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import type { Card, Panel, Row, Tone } from "./types.ts";

const FRAME_MS = 125;
const MAX_WIDTH = 100;
const MIN_WIDTH = 12;
/** With fewer columns than this, a row's clock would leave too little room for its name. */
const MIN_NAME_WIDTH = 8;
const COLOURS: Record<Tone, ThemeColor> = {
  plain: "text",
  dim: "dim",
  active: "accent",
  good: "success",
  bad: "error",
  notable: "warning",
};

/** Repaints while something spins, and never keeps Pi from exiting. */
export class Ticker {
  private timer: NodeJS.Timeout | undefined;

  follow(panels: Panel[], repaint: () => void): void {
    if (panels.some((panel) => panel.rows.some((row) => row.mark.length > 1))) {
      this.timer ??= setInterval(repaint, FRAME_MS).unref();
    } else {
      this.stop();
    }
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
  }
}

function clock(milliseconds: number): string {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const minutes = Math.floor(seconds / 60);
  const padded = (number: number): string => String(number % 60).padStart(2, "0");
  if (minutes === 0) return ` ${seconds}s`;
  return minutes < 60
    ? ` ${minutes}m ${padded(seconds)}s`
    : ` ${Math.floor(minutes / 60)}h ${padded(minutes)}m`;
}

function prefix(row: Row, now: number): string {
  const mark = row.mark[Math.floor(now / FRAME_MS) % row.mark.length];
  return "  ".repeat(row.depth) + (mark ? `${mark} ` : "");
}

/** Draws a panel's rows, each exactly `width` columns wide. */
function rowLines(panel: Panel, width: number, theme: Theme): string[] {
  const now = Date.now();
  const fit = (text: string, room: number): string =>
    truncateToWidth(text, room, panel.symbols.ellipsis, true);
  return panel.rows.flatMap((row) => {
    const start = theme.fg(COLOURS[row.tone], prefix(row, now));
    const room = Math.max(1, width - visibleWidth(start));
    const toned = row.mark.length > 0 ? row.text : theme.fg(COLOURS[row.tone], row.text);
    const text =
      (row.isHeading ? theme.bold(toned) : toned) + (row.detail && theme.fg("dim", `  ${row.detail}`));
    if (row.wraps) {
      return wrapTextWithAnsi(text, room).map((line) => start + fit(line, room));
    }
    const elapsed = row.tookMs ?? (row.sinceMs === null ? null : now - row.sinceMs);
    const time = elapsed === null || room < 2 * MIN_NAME_WIDTH ? "" : clock(elapsed);
    return [start + fit(text, room - time.length) + theme.fg("dim", time)];
  });
}

function framed(panel: Panel, width: number, theme: Theme): string[] {
  if (width < MIN_WIDTH) return [truncateToWidth(panel.footer, width, "")];
  const [topLeft, topRight, bottomLeft, bottomRight, dash, bar] = panel.symbols.border;
  const border = (text: string): string => theme.fg(COLOURS[panel.tone], text);
  const edge = (left: string, words: string, right: string): string => {
    const label =
      visibleWidth(words) > 0 ? ` ${truncateToWidth(words, width - 6, panel.symbols.ellipsis)} ` : "";
    return border(left + dash) + label + border(dash.repeat(width - 3 - visibleWidth(label)) + right);
  };
  return [
    edge(topLeft, theme.bold(panel.title), topRight),
    ...rowLines(panel, width - 4, theme).map((line) => `${border(bar)} ${line} ${border(bar)}`),
    edge(bottomLeft, panel.footer, bottomRight),
  ];
}

export function cardLines(
  card: Card,
  view: KeybindingHints & { expanded: boolean },
  width: number,
  theme: Theme,
): string[] {
  const { collapsed, expanded = collapsed } = card;
  const hasMore = expanded.rows.length > collapsed.rows.length;
  const hint = hasMore ? `  ${view.keyHint("app.tools.expand", "to expand")}` : "";
  const panel = view.expanded ? expanded : { ...collapsed, footer: collapsed.footer + hint };
  return framed(panel, Math.min(width, MAX_WIDTH), theme);
}

export function widgetLines(panels: Panel[], width: number, theme: Theme): string[] {
  const inner = Math.max(1, Math.min(width, MAX_WIDTH) - 4);
  return panels.flatMap((panel) =>
    [
      ` ${theme.fg(COLOURS[panel.tone], theme.bold(panel.title))}  ${theme.fg("dim", panel.footer)}`,
      ...rowLines(panel, inner, theme).map((line) => `   ${line}`),
    ].map((line) => truncateToWidth(line, width, panel.symbols.ellipsis)),
  );
}

/** Plain text for a client that does its own drawing: no colours and no animation. */
export function plainLines(panels: Panel[]): string[] {
  return panels.flatMap((panel) => [
    panel.title,
    ...panel.rows.map((row) => `  ${prefix(row, 0)}${row.text}  ${row.detail}`.trimEnd()),
  ]);
}

export function footerText(panels: Panel[]): string | undefined {
  const [first] = panels;
  if (!first) return undefined;
  const failing = panels.filter((panel) => panel.tone === "bad").length;
  const parts =
    panels.length === 1
      ? ["1 watch", first.footer]
      : [`${panels.length} watches`, failing > 0 ? `${failing} failing` : ""];
  return `${first.symbols.logo} ${parts.filter(Boolean).join(": ")}`;
}
