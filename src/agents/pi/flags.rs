//! The flags of Pi's tested release, and what becomes of each under Stib.

use crate::agents::flags::table::Rule::{Passed, SetByStib};
use crate::agents::flags::table::Takes::{Maybe, Nothing, One};
use crate::agents::flags::table::{CONVERSATION, FlagTable, Group, NO_TURN, PROTOCOL, UNSAVED};

pub const FLAGS: FlagTable = FlagTable {
    program_names: &["pi", "pi-coding-agent"],
    groups: GROUPS,
    unknown_takes: Maybe,
    attached_value_refusal: Some("Pi takes no `=`. Give the value as a word of its own"),
    kept_for_resume: &[
        (
            0,
            "--no-tools -nt --no-builtin-tools -nbt --no-extensions -ne --no-mcp --no-approve -na --offline",
        ),
        (
            1,
            "--tools -t --exclude-tools -xt --extension -e --agent-dir",
        ),
    ],
    ..FlagTable::EMPTY
};

const GROUPS: &[Group] = &[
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
    (One, SetByStib(Some("rpc")), "--mode"),
    (Nothing, PROTOCOL, "--print|-p"),
    (Nothing, CONVERSATION, "--continue|-c --resume|-r"),
    (One, CONVERSATION, "--session --session-id --fork"),
    (Nothing, UNSAVED, "--no-session"),
    (Nothing, NO_TURN, "--help|-h --version|-v"),
    (Maybe, NO_TURN, "--export --list-models"),
];
