//! The flags of Claude Code's tested release, and what becomes of each under Stib.

use crate::agents::flags::table::Rule::{Headless, Passed, RefusedIfNew, SetByStib};
use crate::agents::flags::table::Takes::{Many, Maybe, Nothing, One};
use crate::agents::flags::table::{
    CONVERSATION, ELSEWHERE, FlagTable, Group, NO_TURN, PROTOCOL, UNSAVED, WORKTREE,
};

pub const FLAGS: FlagTable = FlagTable {
    program_names: &["claude", "claude-code"],
    groups: GROUPS,
    kept_for_resume: &[
        (
            0,
            "--restricted --strict-mcp-config --disable-slash-commands",
        ),
        (1, "--model --effort --agent --settings --setting-sources"),
        (
            usize::MAX,
            "--add-dir --tools --allowedTools --allowed-tools --disallowedTools --disallowed-tools",
        ),
    ],
    ..FlagTable::EMPTY
};

const GROUPS: &[Group] = &[
    (
        Nothing,
        Passed,
        "--allow-dangerously-skip-permissions --ax-screen-reader --bare --brief --chrome \
         --dangerously-skip-permissions --disable-slash-commands \
         --exclude-dynamic-system-prompt-sections --ide --no-chrome --restricted --safe-mode \
         --strict-mcp-config --verbose",
    ),
    (
        One,
        Passed,
        "--advisor --agent --agents --append-system-prompt --append-system-prompt-file \
         --autocompact --debug-file --effort --fallback-model --max-thinking-tokens --model \
         --name|-n --permission-mode --plugin-dir --plugin-url --setting-sources --settings \
         --system-prompt --system-prompt-file --system-prompt-snapshot --thinking",
    ),
    (Maybe, Passed, "--debug|-d --prompt-suggestions"),
    (
        Many,
        Passed,
        "--add-dir --allowedTools|--allowed-tools --betas --disallowedTools|--disallowed-tools \
         --file --mcp-config --tools",
    ),
    (
        Nothing,
        Headless,
        "--allow-account-switch --forward-subagent-text --include-hook-events \
         --include-partial-messages --replay-user-messages",
    ),
    (
        One,
        Headless,
        "--json-schema --max-budget-usd --max-turns --permission-prompts",
    ),
    (Nothing, SetByStib(None), "--print|-p"),
    (
        One,
        SetByStib(Some("stream-json")),
        "--input-format --output-format",
    ),
    (One, SetByStib(Some("stdio")), "--permission-prompt-tool"),
    (One, PROTOCOL, "--sdk-url"),
    (Nothing, CONVERSATION, "--continue|-c --fork-session"),
    (Maybe, CONVERSATION, "--resume|-r --from-pr --teleport"),
    (One, CONVERSATION, "--session-id --resume-session-at"),
    (Nothing, UNSAVED, "--no-session-persistence"),
    (Nothing, ELSEWHERE, "--background|--bg --desktop --tmux"),
    (
        Maybe,
        ELSEWHERE,
        "--cloud|--remote --environment --remote-control|--rc --remote-control-session-name-prefix",
    ),
    (Nothing, NO_TURN, "--help|-h --version|-v --init-only"),
    (One, NO_TURN, "--rewind-files"),
    (Maybe, RefusedIfNew(WORKTREE), "--worktree|-w"),
];
