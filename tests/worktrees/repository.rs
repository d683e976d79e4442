//! The repositories that these tests start from.

use crate::support::shell::{Shell, assert_has};
use crate::support::standalone::Standalone;

const SETTINGS: &str = "
[user]
name = test
email = test@example.org
[init]
defaultBranch = main
[protocol \"file\"]
allow = always
[alias]
save = !git add -A && git commit -q --allow-empty -m
";

pub const AGENT: &str = "--agent command -- sh \"$SUPPORT/agent.sh\"";

/// A daemon and the repository `~/app`, with the committed files `a` and `src/b`. It ignores
/// `results`, `.env`, `target`, `node_modules`, `build` and `*.log`.
pub fn repository() -> Standalone {
    let stib = Standalone::new();
    stib.write("~/.gitconfig", SETTINGS);
    stib.run(
        "git init -q && mkdir src && echo a >a && echo b >src/b &&
         printf '%s\\n' results .env target node_modules build '*.log' >.gitignore && git save first",
    );
    stib
}

/// As [`repository`], with the submodule `libs/lib`, which has the submodule `deep`.
pub fn with_submodules() -> Standalone {
    let stib = repository();
    stib.run(
        "set -e
         git init -q ~/deep; cd ~/deep; echo deep >file; git save first
         git init -q ~/lib; cd ~/lib; echo lib >file; echo '*.log' >.gitignore
         git submodule -q add ~/deep deep; git save first
         cd ~/app; git submodule -q add ~/lib libs/lib; git submodule -q update --init --recursive
         git save submodule",
    );
    stib
}

/// A card with a worktree of its own, which has had no turn.
pub struct Card {
    pub id: i64,
    pub path: String,
    pub branch: String,
    /// A shell in the worktree, which stops at the first failure.
    pub inside: Shell,
}

#[track_caller]
pub fn card(stib: &Shell) -> Card {
    let id = stib.stib(&format!("run --worktree {AGENT}"))["id"].as_i64();
    card_with_id(stib, id.unwrap())
}

#[track_caller]
pub fn card_with_id(stib: &Shell, id: i64) -> Card {
    let worktree = &stib.card(id)["worktree"];
    let path = worktree["path"].as_str().unwrap().to_owned();
    Card {
        id,
        inside: stib.with_prelude(&format!("set -e; cd '{path}'")),
        branch: worktree["branch"].as_str().unwrap().into(),
        path,
    }
}

impl Card {
    /// Checks that deleting the card is refused with `loss` in the message, and that the card
    /// stays.
    #[track_caller]
    pub fn assert_kept_for(&self, stib: &Shell, loss: &str) -> String {
        let message = stib.refused(&format!("cards delete {}", self.id), "WORKTREE_DIRTY");
        assert_has(&message, loss);
        stib.card(self.id);
        message
    }

    #[track_caller]
    pub fn assert_deleted(&self, stib: &Shell, options: &str) {
        let deleted = stib.stib(&format!("cards delete {} {options}", self.id));
        assert_eq!(deleted["worktreeKept"], false);
        stib.run(&format!("! test -e '{}'", self.path));
    }
}

/// Checks that Stib has left no worktree or branch in the repository, and no worktree folder of its
/// own.
#[track_caller]
pub fn assert_nothing_left(stib: &Shell) {
    let left = stib.run(
        "git worktree list --porcelain | grep stib/; git branch --list 'stib/*'
         ls \"$(git rev-parse --git-common-dir)/worktrees\" 2>/dev/null | grep -E '[0-9a-f]{6}$'
         cd ~/.local/share/stib; ls -d worktrees/*/* unfinished-worktrees/* .tmp* 2>/dev/null; true",
    );
    assert_eq!(left, "");
}

/// A hash of every file in the repository, its git directory included, and in Stib's worktrees.
pub fn fingerprint(stib: &Shell) -> String {
    stib.run("find ~/app ~/.local/share/stib -type f -print0 | sort -z | xargs -0 cksum | cksum")
}
