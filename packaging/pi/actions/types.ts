/** The types of what `stib actions` prints. Stib has already made all of the text safe for a terminal. */

export type Tone = "plain" | "dim" | "active" | "good" | "bad" | "notable";

export interface Row {
  depth: number;
  /** A symbol, or the frames of a spinner. */
  mark: string[];
  tone: Tone;
  text: string;
  isHeading: boolean;
  detail: string;
  sinceMs: number | null;
  tookMs: number | null;
  wraps: boolean;
}

export interface Panel {
  title: string;
  rows: Row[];
  footer: string;
  tone: Tone;
  symbols: {
    logo: string;
    ellipsis: string;
    /** The four corners in reading order, then the horizontal and the vertical. */
    border: [string, string, string, string, string, string];
  };
}

export interface Input {
  repo?: string;
  branch?: string;
  run?: string;
  tail?: number;
}

export interface Progress {
  type: "progress";
  watchId: string;
  targetKey: string;
  description: string;
  summary: string;
  /** One panel each for when one, two or three watches share the screen. */
  panels: [Panel, ...Panel[]];
  notices: { key: string; text: string }[];
}

export interface SettledRecord {
  eventVersion: number;
  watchId: string;
  targetKey: string;
  terminalState: "completed" | "cancelled" | "error";
  summary: string;
  input: Input;
  startedAt: string;
  settledAt: string;
  details?: { outcome?: string };
  artifactPath?: string;
  error?: string;
}

/** The two sizes of a watch's box in Pi's transcript. An active watch has only the collapsed one. */
export interface Card {
  collapsed: Panel;
  expanded?: Panel;
}

export interface Settled extends Card {
  type: "settled";
  record: SettledRecord;
  /** The text that the model gets. */
  report: string;
}

export interface Printed<Data> {
  data?: Data;
  error?: { code: string; message: string };
}
