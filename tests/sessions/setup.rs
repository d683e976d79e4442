//! `stib setup` and `--undo`, which need no agent.

use serde_json::Value;

use crate::support::agents::user::text;
use crate::support::shell::{Shell, assert_has};
use crate::support::standalone::Standalone;

const AGENTS: [&str; 3] = ["claude", "codex", "pi"];
const OWN_SETTINGS: &str = r#"{
    // Mine, in my own order.
    "theme": "dark",
    "permissions": {
        "allow": [
            "Bash(stib status:*)", // also one of Stib's
            "Bash(make:*)"
        ],
        "deny": []
    }
}
"#;

/// A listing of the agents' settings folders, with each entry's type and mode and each file's
/// content.
fn settings_listing(shell: &Shell) -> String {
    shell.run(
        "cd; mkdir -p .claude .codex .pi/agent dotfiles; find .claude .codex .pi dotfiles -printf '%p %y %m\n' | sort; \
         find .claude .codex .pi dotfiles -type f | sort | xargs -r tail -v -n +1; echo .",
    )
}

fn changed(shell: &Shell, arguments: &str) -> usize {
    shell.stib(&format!("setup {arguments}"))["changed"]
        .as_array()
        .unwrap()
        .len()
}

#[track_caller]
fn assert_reversible(shell: &Shell, once_set_up: impl Fn()) {
    let before = settings_listing(shell);
    for agent in AGENTS {
        assert_ne!(changed(shell, agent), 0);
    }
    once_set_up();
    let set_up = settings_listing(shell);
    for agent in AGENTS {
        assert_eq!(changed(shell, &agent.to_uppercase()), 0);
    }
    assert_eq!(settings_listing(shell), set_up);
    for agent in AGENTS {
        assert_ne!(changed(shell, &format!("{agent} --undo")), 0);
        assert_eq!(changed(shell, &format!("{agent} --undo")), 0);
    }
    assert_eq!(settings_listing(shell), before);
}

#[test]
fn undo_leaves_nothing_behind_in_an_empty_home() {
    let stib = Standalone::new();
    assert_reversible(&stib, || {
        let rules = stib.run("cat ~/.claude/settings.json ~/.codex/rules/stib.rules");
        assert_has(&rules, "Bash(stib monitor watch-card:*)");
        assert_has(&rules, r#"["stib","actions","watch"]"#);
        let arming = rules
            .lines()
            .filter(|rule| rule.contains("add") && !rule.contains("--help"));
        assert_eq!(arming.collect::<Vec<_>>(), [""; 0]);
    });
}

#[test]
fn setup_keeps_a_persons_settings_comments_links_and_line_ends() {
    let stib = Standalone::new();
    for (bom, line_end) in [("", "\n"), ("\u{feff}", "\r\n")] {
        let own = format!("{bom}{}", OWN_SETTINGS.replace('\n', line_end));
        stib.write("~/dotfiles/claude.json", &own);
        stib.write("~/.claude/skills/stib/SKILL.md", "My own notes");
        stib.write(
            "~/.codex/AGENTS.md",
            &format!("Be brief.{}", &line_end[1..]),
        );
        stib.write("~/.pi/agent/extensions/mine.ts", "// mine");
        stib.run("chmod 600 ~/dotfiles/claude.json; ln -sf ../dotfiles/claude.json ~/.claude/settings.json");
        assert_reversible(&stib, || {
            let settings = stib.run("cat ~/dotfiles/claude.json");
            assert_has(&settings, "// Mine, in my own order.");
            assert_has(&settings, "excludedCommands");
            assert_eq!(settings.matches("Bash(stib status:*)").count(), 1);
            assert!(stib.run("cat ~/.codex/AGENTS.md").starts_with("Be brief."));
        });
    }
}

#[test]
fn undo_keeps_what_the_person_has_added_since() {
    let stib = Standalone::new();
    stib.run("stib setup claude; stib setup codex");
    stib.run(r#"sed -i 's/"allow": \[/&"Bash(make:*)",/' ~/.claude/settings.json; echo Later. >>~/.codex/AGENTS.md"#);
    stib.run("stib setup claude --undo; stib setup codex --undo");
    assert_eq!(
        stib.run("cat ~/.claude/settings.json ~/.codex/AGENTS.md | tr -d ' \n'"),
        r#"{"permissions":{"allow":["Bash(make:*)"]}}Later."#
    );
}

#[test]
fn settings_that_cannot_be_read_are_left_alone() {
    let stib = Standalone::new();
    for (settings, cause) in [
        ("{\n\"a\": \n", "line"),
        (r#"{"permissions": {"allow": 1}}"#, "allow is not a list"),
    ] {
        stib.write("~/.claude/settings.json", settings);
        let before = settings_listing(&stib);
        let message = stib.refused("setup claude", "CONFIG_INVALID");
        assert_has(&message, ".claude/settings.json");
        assert_has(&message, cause);
        assert_eq!(settings_listing(&stib), before);
    }
}

#[test]
fn setup_follows_the_agents_own_choice_of_folder_and_gives_pi_no_second_copy() {
    let stib = Standalone::new();
    let moved =
        stib.with_prelude("export CLAUDE_CONFIG_DIR=~/c CODEX_HOME=~/x PI_CODING_AGENT_DIR=~/p");
    moved.run("stib setup claude; stib setup codex; stib setup pi");
    stib.run("cd; test -e c/settings.json -a -e x/AGENTS.md -a -e p/extensions/stib/package.json -a ! -e .claude");

    stib.run("cp -r ~/p/extensions/stib ~/package");
    stib.write("~/p/settings.json", r#"{"packages": ["../package"]}"#);
    assert_eq!(moved.stib("setup pi")["installed"], true);
    stib.run("! test -e ~/p/extensions");
}

/// Makes `path` a link into a read-only folder, as Nix does.
fn move_to_store(shell: &Shell, path: &str) {
    shell.run(&format!(
        "cd; mkdir -p store; chmod u+w store; kept=$(mktemp -u ~/store/XXXXXX); \
         cp -rL {path} $kept; rm -r {path}; ln -s $kept {path}; chmod -R a-w store"
    ));
}

/// Runs `stib setup`, and returns the changes that it leaves to the person: each file's path from
/// `~`, and the text.
fn by_hand(shell: &Shell, arguments: &str) -> Vec<(String, String)> {
    let home = shell.run("echo ~");
    let left = shell.stib(&format!("setup {arguments}"))["byHand"].take();
    let part = |change: &Value, key| text(&change[key]).replace(&format!("{home}/."), "~/.");
    let changes = left.as_array().unwrap().iter();
    changes
        .map(|change| (part(change, "file"), part(change, "text")))
        .collect()
}

#[test]
fn what_a_read_only_file_lacks_is_printed_and_the_rest_is_installed() {
    let stib = Standalone::new();
    for (agent, file, own, installed) in [
        (
            "claude",
            "~/.claude/settings.json",
            "{}",
            "~/.claude/skills/stib/hooks/hooks.json",
        ),
        (
            "codex",
            "~/.codex/AGENTS.md",
            "Be brief.",
            "~/.codex/rules/stib.rules",
        ),
    ] {
        stib.write(file, own);
        move_to_store(&stib, file);
        let [(named, addition)] = &by_hand(&stib, agent)[..] else {
            panic!("not one change for {agent}");
        };
        assert_eq!(
            (named.as_str(), stib.run(&format!("cat {file}"))),
            (file, own.into())
        );
        assert_has(addition, "stib job start");
        assert_has(&stib.run(&format!("stib setup {agent}")), addition);
        stib.run(&format!("test -e {installed}"));

        stib.write(file, addition);
        move_to_store(&stib, file);
        assert_eq!(by_hand(&stib, agent), []);
        let [(named, removal)] = &by_hand(&stib, &format!("{agent} --undo"))[..] else {
            panic!("not one removal for {agent}");
        };
        assert_eq!(named, file);
        assert_eq!(removal.lines().last(), addition.lines().last());
        assert_eq!(
            stib.run(&format!("! test -e {installed} && cat {file}")),
            *addition
        );
    }
    stib.run("chmod -R u+w ~/store");
}

#[test]
fn for_a_read_only_folder_setup_leaves_a_copy_to_link() {
    let stib = Standalone::new();
    for (agent, folder) in [
        ("claude", "~/.claude/skills"),
        ("pi", "~/.pi/agent/extensions"),
    ] {
        stib.run(&format!("mkdir -p {folder}"));
        move_to_store(&stib, folder);
        let left = [(format!("{folder}/stib"), String::new())];
        assert_eq!(by_hand(&stib, agent), left);
        let copy = format!(".local/share/stib/agents/{agent}");
        assert_has(&stib.run(&format!("stib setup {agent}")), &copy);

        stib.run(&format!(
            "rm {folder}; mkdir {folder}; cp -r ~/{copy} {folder}/stib"
        ));
        move_to_store(&stib, folder);
        assert_eq!(by_hand(&stib, agent), []);
        assert_eq!(by_hand(&stib, &format!("{agent} --undo")), left);
    }
    stib.run("chmod -R u+w ~/store; ! test -e ~/.claude/settings.json");
}
