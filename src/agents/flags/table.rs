//! The flags of each agent's tested release, and what becomes of each under Stib.

use super::Rule::{Headless, Passed, Refused, Stibs, Unwanted, self};
use super::Takes::{Many, Maybe, Nothing, One, self};

/// Flags that are treated alike. A flag's other names follow it after `|`.
pub(super) type Table = &'static [(Takes, Rule, &'static str)];

const CONVERSATION: Rule = Refused(
    "Stib begins each card's conversation, and resumes that one. For a session of your own, see `stib setup`",
);
const UNSAVED: Rule = Refused("a conversation that is not saved cannot be resumed. Leave it out");
pub(super) const PROTOCOL: Rule = Refused("Stib sets how it talks to the agent. Leave it out");
const ELSEWHERE: Rule =
    Refused("the agent has to work in the process that Stib starts. Leave it out");
const NO_TURN: Rule = Refused("the agent would exit without a turn. Run that in your shell");
const WORKTREE: &str = "Stib would not know of that worktree. Use `stib run --worktree`";

pub(super) const CLAUDE: Table = &[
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
    (Nothing, Stibs(None), "--print|-p"),
    (
        One,
        Stibs(Some("stream-json")),
        "--input-format --output-format",
    ),
    (One, Stibs(Some("stdio")), "--permission-prompt-tool"),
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
    (Maybe, Unwanted(WORKTREE), "--worktree|-w"),
];

/// Codex's app-server takes its settings from `--config`, and ignores the flags of a session. So
/// Stib turns the flags that are passed here into settings of the thread.
pub(super) const CODEX: Table = &[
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

pub(super) const PI: Table = &[
    (
        Nothing,
        Passed,
        "--approve|-a --no-approve|-na --no-builtin-tools|-nbt --no-context-files|-nc \
         --no-extensions|-ne --no-mcp --no-prompt-templates|-np --no-skills|-ns --no-themes \
         --no-tools|-nt --offline --verbose",
    ),
    (
        One,
        Passed,
        "--agent-dir --api-key --append-system-prompt --exclude-tools|-xt --extension|-e --model \
         --models --name|-n --prompt-template --provider --session-dir --skill --system-prompt \
         --theme --thinking --tools|-t --tui-mode --use-theme",
    ),
    (One, Stibs(Some("rpc")), "--mode"),
    (Nothing, PROTOCOL, "--print|-p"),
    (Nothing, CONVERSATION, "--continue|-c --resume|-r"),
    (One, CONVERSATION, "--session --session-id --fork"),
    (Nothing, UNSAVED, "--no-session"),
    (Nothing, NO_TURN, "--help|-h --version|-v"),
    (Maybe, NO_TURN, "--export --list-models"),
];
