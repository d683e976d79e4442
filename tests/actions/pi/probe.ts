// A Pi extension for the tests. It records each session start in ~/starts, and each settled event in
// ~/events, together with the session entries that came before the event.
import { appendFileSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

export default function probe(pi: ExtensionAPI): void {
  let context: ExtensionContext | undefined;
  const note = (file: string, value: unknown): void =>
    appendFileSync(`${process.env.HOME}/${file}`, `${JSON.stringify(value)}\n`);
  pi.on("session_start", (event, started) => {
    context = started;
    note("starts", event.reason);
  });
  pi.events.on("github-actions-watch:settled", (record) => {
    const entries = context?.sessionManager.getEntries() ?? [];
    const before = entries.flatMap((entry) => ("customType" in entry ? [entry.customType] : []));
    note("events", { record, before });
  });
}
