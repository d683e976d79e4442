/** Reports this session's state to Stib, and wakes the session with follow-ups. Needs no daemon. */

import { execFile } from "node:child_process";
import { type FSWatcher, watch } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/** With this status, `stib hook` has put a message for the model on stderr. */
const WAKE_STATUS = 2;
/** Leaves Stib enough time to end a process that still works on the session. */
const HOOK_TIMEOUT_MS = 20_000;

interface Answer {
  code: number | string | null | undefined;
  stdout: string;
  stderr: string;
}

/** An event as Claude Code gives it to a hook. */
type HookInput = { hook_event_name: string } & Record<string, unknown>;

function runHook(input: HookInput): Promise<Answer> {
  return new Promise((resolve) => {
    const child = execFile("stib", ["hook", "pi"], { timeout: HOOK_TIMEOUT_MS }, (failure, stdout, stderr) =>
      resolve({ code: failure ? failure.code : 0, stdout, stderr }),
    );
    child.stdin?.on("error", () => {}).end(JSON.stringify(input));
  });
}

export default function session(pi: ExtensionAPI): void {
  // A Pi that Stib has started reports through its RPC mode instead.
  if (process.env.STIB_WORKER) return;

  let file: string | undefined;
  let briefing: string | undefined;
  let wakeWatcher: FSWatcher | undefined;
  let isTyped = false;
  let ending: HookInput = { hook_event_name: "Stop" };
  let queue: Promise<unknown> = Promise.resolve();

  /**
   * Runs the hook for one event. Events are queued to keep their order, since Pi does not await every
   * handler.
   */
  function sendEvent(input: HookInput): Promise<Answer | undefined> {
    const session_id = file;
    const sent = queue.then(() => (session_id ? runHook({ ...input, session_id }) : undefined));
    queue = sent;
    return sent;
  }

  /**
   * Fetches a follow-up after Stib has touched the wake file. Stib repeats that until the message is taken.
   */
  async function fetchFollowUp(file_path: string, context: ExtensionContext): Promise<void> {
    if (!wakeWatcher || !context.isIdle()) return;
    const answer = await sendEvent({ hook_event_name: "FileChanged", file_path });
    if (wakeWatcher && answer?.code === WAKE_STATUS)
      pi.sendUserMessage(answer.stderr, { deliverAs: "followUp" });
  }

  pi.on("session_start", async (_, context) => {
    file = context.sessionManager.getSessionFile();
    const isResumed = context.sessionManager.getEntries().some((entry) => entry.type === "message");
    const answer = await sendEvent({
      hook_event_name: "SessionStart",
      source: isResumed ? "resume" : "startup",
      cwd: context.cwd,
      argv: process.argv.slice(1),
    });
    if (!answer || answer.code === "ENOENT") {
      file = undefined;
    } else if (answer.code !== 0) {
      context.ui.notify(`Stib cannot wake this session. ${answer.stderr.trim()}`, "warning");
    } else {
      const { watchPaths, additionalContext } = JSON.parse(answer.stdout).hookSpecificOutput;
      briefing = additionalContext;
      wakeWatcher = watch(watchPaths[0], () => void fetchFollowUp(watchPaths[0], context)).unref();
    }
  });

  pi.on("input", (event) => {
    isTyped = event.source !== "extension";
  });

  pi.on("before_agent_start", async (event) => {
    if (briefing) event.systemPromptOptions.sections.stib = briefing;
    const prompt = event.messageType === "user" ? event.prompt : "";
    await sendEvent({
      hook_event_name: "UserPromptSubmit",
      prompt,
      source: prompt && isTyped ? "user" : "system",
    });
  });

  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    const last_assistant_message = message.content
      .map((part) => (part.type === "text" ? part.text : ""))
      .join("");
    ending =
      message.stopReason === "error"
        ? { hook_event_name: "StopFailure", error: message.errorMessage }
        : { hook_event_name: "Stop", last_assistant_message };
  });

  pi.on("agent_settled", async ({ aborted }) => {
    await sendEvent(aborted ? { hook_event_name: "Interrupt" } : ending);
    ending = { hook_event_name: "Stop" };
  });

  // Between turns, a dialog is one that the person has opened.
  pi.on("ui_prompt_start", async ({ title }, context) => {
    if (!context.isIdle())
      await sendEvent({ hook_event_name: "Elicitation", message: title ?? "Pi shows a dialog" });
  });

  pi.on("ui_prompt_end", async () => {
    await sendEvent({ hook_event_name: "ElicitationResult" });
  });

  pi.on("session_shutdown", async () => {
    wakeWatcher?.close();
    wakeWatcher = undefined;
    await sendEvent({ hook_event_name: "SessionEnd" });
    file = undefined;
  });
}
