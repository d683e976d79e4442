//! The flags of Codex's tested release, and what becomes of each under Stib.

use crate::agents::flags::table::Rule::{self, Passed, Refused, RefusedIfNew};
use crate::agents::flags::table::Takes::{Nothing, One};
use crate::agents::flags::table::{
    CONVERSATION, Conflict, ELSEWHERE, FlagTable, Group, NO_TURN, UNSAVED, WORKTREE,
};

pub const FLAGS: FlagTable = FlagTable {
    program_names: &["codex"],
    groups: GROUPS,
    // The app-server would ignore an unknown flag, or refuse it.
    unknown_rule: RefusedIfNew(
        "Stib cannot pass it to Codex's app-server. Check its spelling, or give its setting as `-c KEY=VALUE`",
    ),
    conflicts: &[Conflict {
        flag: "--add-dir",
        other_flag: "--sandbox",
        other_value: "read-only",
        reason: "a read-only sandbox writes nowhere. Use `--sandbox workspace-write`",
    }],
    // Codex keeps a thread's sandbox and approval policy itself.
    kept_for_resume: &[],
    ..FlagTable::EMPTY
};

/// Codex's app-server takes its settings from `--config`, and ignores the flags of a session. So
/// Stib turns the flags that are passed here into settings of the thread.
const GROUPS: &[Group] = &[
    (
        Nothing,
        Passed,
        "--approve-for-me --dangerously-bypass-approvals-and-sandbox|--yolo --no-alt-screen \
         --no-daemon --search --strict-config",
    ),
    (
        One,
        Passed,
        "--add-dir --ask-for-approval|-a --config|-c --disable --enable --model|-m --sandbox|-s",
    ),
    (
        One,
        Refused("a card works in the folder where it is started. Run `stib run` in that folder"),
        "--cd|-C",
    ),
    (
        One,
        Refused("Codex's app-server takes no profile. Give its settings as `-c KEY=VALUE`"),
        "--profile|-p",
    ),
    (
        Nothing,
        Refused("Codex no longer has it. Use `--sandbox workspace-write`"),
        "--full-auto",
    ),
    (Nothing, LOCAL_MODEL, "--oss"),
    (One, LOCAL_MODEL, "--local-provider"),
    // This flag's files count as stray words, since the `-i` of `docker run -i IMAGE` takes no
    // value.
    (
        Nothing,
        Refused("Stib's messages are text. Name the image's file in the prompt"),
        "--image|-i",
    ),
    (
        Nothing,
        Refused("Codex's app-server ignores it. Trust the hooks once in Codex's terminal"),
        "--dangerously-bypass-hook-trust",
    ),
    (Nothing, Refused(WORKTREE), "--worktree"),
    (Nothing, CONVERSATION, "--last"),
    (Nothing, UNSAVED, "--ephemeral"),
    (Nothing, ELSEWHERE, "--cloud"),
    (One, ELSEWHERE, "--env --remote --remote-auth-token-env"),
    (Nothing, NO_TURN, "--help|-h --version|-V"),
];
const LOCAL_MODEL: Rule = Refused(
    "Codex's app-server ignores it. Use `-c model_provider=ollama` (or lmstudio) and `--model`",
);
