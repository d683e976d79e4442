/** A tool that watches a pull request. The watch belongs to Stib's daemon, since it outlasts a session. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { askDaemon, options } from "../actions/stib.ts";

const parameters = Type.Object({
  pull_request: Type.Optional(
    Type.String({ description: "Its number, URL or branch. Default: that of the checkout's branch" }),
  ),
  repo: Type.Optional(Type.String({ description: "OWNER/REPO. Default: the checkout's GitHub remotes" })),
  until: Type.Optional(
    Type.String({ description: 'When the watch ends: "merged", the default, or "ready"' }),
  ),
  tail: Type.Optional(
    Type.Integer({ minimum: 0, description: "Log lines after a failure's cause. Default 15, at most 200" }),
  ),
});

interface Armed {
  id: number;
  armed: boolean;
  existing: boolean;
  /** The reply as the command words it for an agent. */
  text: string;
}

export default function pullRequests(pi: ExtensionAPI): void {
  pi.registerTool({
    name: "github_pr_watch",
    label: "Watch a pull request",
    description:
      "Watch a pull request up to its merge. It returns at once with where the pull request stands. " +
      "Failed checks, reviews and conflicts then resume this session, also after new pushes and after Pi has exited.",
    promptSnippet:
      "Watch a pull request once it is open, and be woken by failed checks, reviews and conflicts",
    parameters,
    async execute(_, { pull_request, ...input }, signal, _onUpdate, context) {
      const flags = options(input, ["repo", "until", "tail"]);
      const target = pull_request?.trim() ? ["--", pull_request] : [];
      const { data, notes } = await askDaemon<Armed>(["pr", "watch", ...flags, ...target], context, signal);
      const { id, armed, existing, text } = data;
      return {
        content: [{ type: "text", text: [text, notes].filter(Boolean).join("\n") }],
        details: { id, armed, existing },
      };
    },
  });
}
