//! A person's flag for an agent takes effect at the start and at each resume, or is refused at once.

use serde_json::{Value, json};
use stib::agents::Action;
use stib::agents::command_line;
use stib::api::workers::Assignment;
use stib::model::agent::AgentKind::{self, Claude, Codex, Pi};
use stib::model::agent::{Ending, EntryKind};

use crate::agents::real_turn::real_turn_with;
use crate::support::agents::protocol::{ProtocolDriver, assignment};
use crate::support::agents::real::RealAgent;
use crate::support::agents::user::{AgentUser, text};
use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

/// A card whose agent is started by this command line.
fn card(kind: AgentKind, line: &str) -> Assignment {
    let (mut card, mut words) = (assignment(kind, Some("s1")), shlex::split(line).unwrap());
    card.setup.agent.program = words.remove(0);
    card.setup.agent.args = words;
    card
}

fn refusal(kind: AgentKind, line: &str) -> Option<String> {
    command_line(&card(kind, line).setup.agent).refusal()
}

fn thread_settings(line: &str) -> Value {
    let mut driver = ProtocolDriver::prompted(&card(Codex, line), "hello");
    driver.receive(r#"{"id":"initialize","result":{}}"#);
    driver.written().pop().unwrap()["params"].take()
}

#[test]
fn what_cannot_take_effect_is_refused_by_its_name() {
    for (kind, line, word) in [
        (Claude, "claude --resume", "--resume"),
        (Claude, "claude --model opus -c", "-c"),
        (Claude, "claude --session-id=1", "--session-id"),
        (Claude, "claude --output-format json", "--output-format"),
        (Claude, "claude --no-session-persistence", "--no-session"),
        (Claude, "claude -wfix", "-wfix"),
        (Claude, "claude --bg", "--bg"),
        (Claude, "claude --model opus hello", "hello"),
        (Claude, "claude -- --model opus", "`--`"),
        (Claude, "claude --model", "--model"),
        (Claude, "npx -y @anthropic-ai/claude-code@2 -r x", "-r"),
        (Claude, "my-wrapper work --continue", "--continue"),
        (Codex, "codex --cd sub", "--cd"),
        (Codex, "codex -C/tmp", "-C"),
        (Codex, "codex -p work", "-p"),
        (Codex, "codex --full-auto", "--full-auto"),
        (Codex, "codex --oss", "--oss"),
        (Codex, "codex -i a.png", "-i"),
        (Codex, "codex exec", "exec"),
        (Codex, "codex --novelty", "--novelty"),
        (Codex, "codex -s read-only --add-dir /a", "--add-dir"),
        (Pi, "pi -p", "-p"),
        (Pi, "pi --mode json", "--mode"),
        (Pi, "pi --no-session", "--no-session"),
        (Pi, "pi --session-id a", "--session-id"),
        (Pi, "pi --api-key=secret", "--api-key`"),
        (Pi, "pi --plan strict @notes.md", "@notes.md"),
    ] {
        assert_has(
            &refusal(kind, line).unwrap_or_else(|| panic!("{line}")),
            word,
        );
    }
}

#[test]
fn values_newer_flags_and_a_launchers_own_words_are_passed_on_as_they_are() {
    for (kind, line) in [
        (Claude, "claude --allowedTools Edit 'Bash(a b)' --tools ''"),
        (Claude, "claude --append-system-prompt --resume -d api"),
        (Claude, "claude --novelty a b --add-dir claude"),
        (Claude, "sh -c 'exec claude \"$@\"' sh --model opus"),
        (Claude, "docker run -w /app --name claude image claude"),
        (Claude, "mise exec node -- claude --model opus"),
        (Codex, "codex -c a=b --enable x --search --no-alt-screen"),
        (Codex, "docker run --rm -i image -m gpt"),
        (Codex, "my-wrapper --its-own"),
        (Pi, "pi -nt -xt bash --plan --model a/b"),
    ] {
        assert_eq!(refusal(kind, line), None);
        let card = card(kind, line);
        let driver = ProtocolDriver::prompted(&card, "hello");
        assert!(
            driver.arguments().starts_with(&card.setup.agent.args),
            "{line}"
        );
    }
}

#[test]
fn stib_run_refuses_with_the_reason_and_makes_no_card() {
    let stib = Standalone::new();
    stib.run("mkdir ~/bin; ln -s /bin/false ~/bin/codex");
    let profile = "[profiles.work]\nagent = 'codex'\nargs = ['--profile', 'work']";
    stib.write("~/.config/stib/config.toml", profile);
    for (agent, reason) in [
        ("codex -- --cd sub", "Run `stib run` in that folder"),
        ("work", "the `args` of your profile work"),
    ] {
        let ran = stib.try_run(&format!("PATH=~/bin:$PATH stib run hello --agent {agent}"));
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_has(&ran.err, reason);
    }
    assert_eq!(stib.stib("cards list"), json!([]));
}

#[test]
fn a_stored_card_starts_without_a_refused_flag_and_says_so() {
    let card = card(Claude, "claude -p --continue -w fix --max-turns 9");
    let driver = ProtocolDriver::prompted(&card, "hello");
    assert_eq!(driver.arguments()[..4], ["-w", "fix", "--max-turns", "9"]);
    let Some(Action::Transcribe(EntryKind::Note, note)) = driver.session.actions.front() else {
        panic!("{:?}", driver.session.actions);
    };
    assert_has(note, "--continue");
    let in_terminal = command_line(&card.setup.agent).in_terminal();
    assert_eq!(in_terminal, ["-w", "fix"]);
}

#[test]
fn codexs_flags_become_its_threads_settings_however_they_are_written() {
    let settings = thread_settings("npx @openai/codex -m a --model=b -sworkspace-write -a=never");
    let chosen = ["model", "sandbox", "approvalPolicy"].map(|name| text(&settings[name]));
    assert_eq!(chosen, ["b", "workspace-write", "never"]);
    assert_eq!(
        thread_settings("codex --yolo")["sandbox"],
        "danger-full-access"
    );
    let reviewed = thread_settings("codex --approve-for-me");
    assert_eq!(reviewed["approvalsReviewer"], "auto_review");
    let own = "codex -c allow_login_shell=true --enable unbounded_connection_retries";
    assert_eq!(thread_settings(own)["config"], json!({}));
}

#[test]
fn claude_is_told_to_load_the_persons_settings_unless_they_have_chosen() {
    for (line, sources, is_full) in [
        ("claude", &["user,project,local"][..], true),
        ("claude --setting-sources user", &["user"], true),
        ("claude --bare", &[], false),
    ] {
        let driver = ProtocolDriver::prompted(&card(Claude, line), "hello");
        let pairs = driver.arguments().windows(2);
        let given = pairs.filter(|pair| pair[0] == "--setting-sources");
        assert_eq!(given.map(|pair| &pair[1]).collect::<Vec<_>>(), sources);
        let started = format!("{:?}", driver.session.actions.front());
        assert_eq!(started.contains("CLAUDE_CODE_SIMPLE"), is_full);
    }
}

/// Runs `command` in a card's first turn and again after a resume in a new process, and calls
/// `check` with the model's request for each.
fn at_start_and_resume(user: &AgentUser, flags: &str, command: &str, check: impl Fn(&Value)) {
    let prompt = |turn| format!("RUN: {}", command.replace("TURN", turn));
    let card = user.start_agent_with(&prompt("first"), "", flags);
    assert_eq!(user.wait(card, "stopped")["state"], "success");
    user.until_quiet(card);
    assert_eq!(user.say(card, &prompt("second"))["state"], "success");
    for turn in ["first", "second"] {
        check(&user.await_turn(&prompt(turn)));
    }
}

#[test]
#[ignore = "needs Codex; run tests/real-system.sh"]
fn codex_takes_its_flags() {
    let user = AgentUser::new(RealAgent::Codex);
    user.run("mkdir ~/added ~/configured ~/other");
    user.run("printf '[sandbox_workspace_write]\\nwritable_roots = [\"%s\"]' ~/configured >>~/.codex/config.toml");
    let flags = "-s workspace-write -a never --add-dir ../added --search --disable goals \
        -c model=chosen -c web_search=disabled";
    let command = "touch ../added/TURN ../configured/TURN ../other/TURN";
    at_start_and_resume(&user, flags, command, |request| {
        assert_eq!(request["model"], "chosen");
        let tools = request["tools"].to_string();
        assert!(
            tools.contains("web_search") && !tools.contains("goals"),
            "{tools}"
        );
    });
    assert_eq!(
        user.run("cd; echo added/* configured/* other/*"),
        "added/first added/second configured/first configured/second other/*"
    );
    let unwritable = user.start_agent_with("hello", "", "--add-dir ../added");
    user.until_quiet(unwritable);
    assert_has(&user.run(&format!("stib logs {unwritable}")), "read-only");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claude_takes_its_flags_beside_stibs_and_runs_the_persons_hooks() {
    let user = AgentUser::new(RealAgent::Claude);
    let hook = json!([{"hooks": [{"type": "command", "command": "echo x >>~/hooked"}]}]);
    let settings =
        json!({"permissions": {"defaultMode": "default"}, "hooks": {"UserPromptSubmit": hook}});
    user.write("~/.claude/settings.json", &settings.to_string());
    user.write("~/told", "From the file.");
    let flags = r#"-p --allowed-tools 'Bash(touch:*)' --append-system-prompt-file ~/told \
        --append-system-prompt 'From the flag.' --settings '{"model":"chosen"}'"#;
    at_start_and_resume(&user, flags, "touch TURN && stib status", |request| {
        assert_eq!(request["model"], "chosen");
        for part in ["From the file.", "From the flag.", "You run under Stib"] {
            assert_has(text(&request["everything"]), part);
        }
    });
    assert_eq!(user.run("echo *; cat ~/hooked"), "first second\nx\nx");
}

#[test]
#[ignore = "needs Claude Code; run tests/real-system.sh"]
fn claude_runs_in_bare_mode_only_on_request_or_with_a_note_in_the_log() {
    let user = AgentUser::new(RealAgent::Claude);
    user.write("CLAUDE.md", "Mind the gap.");
    user.write(
        "~/by-default",
        "#!/bin/sh\nCLAUDE_CODE_SIMPLE=${CLAUDE_CODE_SIMPLE-1} exec claude \"$@\"",
    );
    user.write("~/always", "#!/bin/sh\nexec claude --bare \"$@\"");
    user.run("cd; chmod +x by-default always; for name in by-default always; do \
        printf '[profiles.%s]\\nagent = \"claude\"\\nprogram = \"%s\"\\n' $name ~/$name; done >.config/stib/config.toml");
    let trial = |name: &str, agent: &str| {
        let card = user.stib(&format!("run trial-{name} --agent {agent}"))["id"]
            .as_i64()
            .unwrap();
        assert_eq!(user.until_quiet(card)["state"], "success");
        let request = user.await_turn(&format!("trial-{name}"));
        let is_told = user.run(&format!("stib logs {card}")).contains("bare mode");
        (
            !text(&request["everything"]).contains("Mind the gap."),
            is_told,
        )
    };
    assert_eq!(trial("default", "by-default"), (false, false));
    assert_eq!(trial("unasked", "always"), (true, true));
    assert_eq!(trial("flag", "claude -- --bare"), (true, false));
    user.run("echo CLAUDE_CODE_SIMPLE=1 >>~/.config/stib/env");
    assert_eq!(trial("variable", "claude"), (true, false));
}

#[test]
#[ignore = "needs Pi; run tests/real-system.sh"]
fn pi_takes_its_flags_and_keeps_the_persons_instructions() {
    let user = AgentUser::new(RealAgent::Pi);
    user.write("~/.pi/agent/APPEND_SYSTEM.md", "From the file.");
    at_start_and_resume(&user, "--mode rpc -t bash", "echo TURN", |request| {
        assert_eq!(request["tools"], json!(["bash"]));
        for part in ["From the file.", "You run under Stib"] {
            assert_has(text(&request["everything"]), part);
        }
    });
}

#[test]
#[ignore = "needs Claude Code, Codex and Pi; run tests/real-system.sh"]
fn a_stored_card_resumes_whatever_flags_it_has() {
    for (agent, flags) in [
        (
            RealAgent::Claude,
            "--continue --fork-session --session-id 1 --no-session-persistence stray",
        ),
        (
            RealAgent::Codex,
            "--cd /nowhere --full-auto -p work --oss -i a.png",
        ),
        (RealAgent::Pi, "--no-session --fork x -p stray"),
    ] {
        let user = AgentUser::new(agent);
        let begun = user.until_quiet(user.start_agent("Remember marmalade.", ""));
        let conversation = Some(text(&begun["conversation"]));
        let end = real_turn_with(&user, flags, conversation, "What was it?");
        assert_eq!(end.ending, Ending::Success, "{agent:?}");
        assert_has(
            text(&user.await_turn("What was it?")["everything"]),
            "marmalade",
        );
    }
}
