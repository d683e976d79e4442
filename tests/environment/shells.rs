//! Which variables Stib keeps of the shell in which a card or a wait is made, and where it stores
//! them.

use std::collections::BTreeSet;

use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::Standalone;

const FILES: &str = "~/.local/state/stib/environments";
const SETTINGS: [&str; 9] = [
    "NODE_EXTRA_CA_CERTS=/etc/corp.pem",
    "HTTPS_PROXY=http://proxy.test:3128",
    "no_proxy=.corp.test",
    "CLAUDE_CODE_USE_BEDROCK=1",
    "CLAUDE_ENV_FILE=/etc/corp.sh",
    "AWS_PROFILE=staging",
    "MAX_THINKING_TOKENS=31999",
    "UNHEARD_OF=日本語",
    "EMPTY=",
];

#[test]
fn settings_reach_an_agent_its_resume_and_its_monitor_but_not_the_database() {
    let mut stib = Standalone::new();
    let exporting = stib.with_prelude(&format!("export {}", SETTINGS.join(" ")));
    let card = exporting.idle_card();
    let assert_all = |seen: Vec<&str>| {
        let lacking: Vec<_> = SETTINGS.iter().filter(|one| !seen.contains(one)).collect();
        assert!(lacking.is_empty(), "{lacking:?} not in {seen:?}");
    };
    assert_all(stib.as_agent(card, "env").lines().collect());
    stib.crash_and_restart();
    assert_all(stib.as_agent(card, "env").lines().collect());
    assert_eq!(
        stib.run(&format!("stat -c %a {FILES} {FILES}/*")),
        "700\n600"
    );

    stib.with_prelude("export OF_CALLER=1")
        .monitor(card, "env", "--once");
    let follow_up = stib.await_follow_ups(card, 1).remove(0);
    assert_all(data_lines(&follow_up));
    assert_has(&follow_up, "| OF_CALLER=1");

    let quiet = Standalone::new();
    quiet.with_prelude("export AWS_PROFILE=staging").idle_card();
    assert_eq!(quiet.try_run("grep -rqa staging ~/state").code, 1);
}

#[test]
fn variables_of_one_terminal_or_process_are_dropped_without_a_warning() {
    let stib = Standalone::new();
    let own = "TMUX=/tmp/t,1,0 TERM=xterm SSH_TTY=/dev/pts/3 CLAUDECODE=1 CLAUDE_CODE_MESSAGING_TOKEN=x \
        CLAUDE_CODE_SESSION_ID=x CLAUDE_ENV_FILE=x GIT_INDEX_FILE=.git/index MAKEFLAGS=--jobserver-auth=3,4 DIRENV_DIFF=x \
        VSCODE_GIT_ASKPASS_MAIN=/code/main.js GIT_ASKPASS=/code/askpass.sh STARSHIP_SESSION_KEY=12";
    let run = "stib run --agent command -- bash \"$SUPPORT/agent.sh\"";
    let ran = stib.try_run(&format!("env {own} 'BASH_FUNC_mine%%=() {{ :; }}' {run}"));
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));
    let seen = stib.as_agent(1, "env");
    let seen: BTreeSet<_> = seen.lines().collect();
    assert!(
        own.split_whitespace().all(|one| !seen.contains(one)),
        "{seen:?}"
    );
    assert!(!seen.iter().any(|line| line.contains("BASH_FUNC")));

    stib.idle_card();
    assert_eq!(stib.run(&format!("ls {FILES} | wc -l")), "1");
}

#[test]
fn secrets_are_named_at_the_start_and_written_nowhere() {
    let stib = Standalone::new();
    let shell = stib.with_prelude(
        "export ACME_TOKEN=s3cret DATABASE_URL=postgres://me:s3cret@db/app PLAIN=ghp_s3cret \
         HTTPS_PROXY=http://me:s3cret@proxy.test ANTHROPIC_BASE_URL=https://gateway.test",
    );
    let advice = "stib env keep ACME_TOKEN DATABASE_URL HTTPS_PROXY PLAIN\n";
    for start in [
        "stib run --agent command -- sh \"$SUPPORT/agent.sh\"",
        "stib monitor add --card 1 --cmd true --interval 24h --allow-unsandboxed",
    ] {
        assert_has(&shell.try_run(start).err, advice);
    }
    assert_has(&stib.as_agent(1, "env"), "=https://gateway.test");
    assert_eq!(stib.try_run("grep -rqa s3cret ~").code, 1);
}

#[test]
fn a_kept_variable_is_gone_once_it_is_forgotten() {
    let stib = Standalone::new();
    let shell = stib.with_prelude("export HARMLESS_LOOKING=s3cret");
    shell.stib("env keep HARMLESS_LOOKING");
    let card = shell.idle_card();
    stib.as_agent(
        card,
        "stib monitor add --cmd true --interval 24h --allow-unsandboxed",
    );
    stib.stib("env forget HARMLESS_LOOKING");
    assert_eq!(stib.try_run("grep -rqa s3cret ~").code, 1);
}

#[test]
fn git_runs_when_one_of_its_settings_is_a_secret() {
    let stib = Standalone::new();
    let shell = stib.with_prelude(
        "export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=http.extraheader GIT_CONFIG_KEY_1=user.name \
         GIT_CONFIG_VALUE_0='Authorization: basic eA==' GIT_CONFIG_VALUE_1=Me",
    );
    let (card, list) = (shell.idle_card(), "GIT_CONFIG_NOSYSTEM=1 git config -l");
    assert_eq!(stib.as_agent(card, list), "user.name=Me");
    shell.stib("env keep GIT_CONFIG_VALUE_0");
    assert_eq!(
        stib.as_agent(card, list),
        "http.extraheader=Authorization: basic eA==\nuser.name=Me"
    );
}

#[test]
fn the_largest_of_too_many_variables_are_named_and_the_rest_are_kept() {
    let stib = Standalone::new();
    let large =
        "for n in 1 2 3 4 5 6; do export LARGE$n=$(printf %0${n}0000d 0)$(printf %060000d 0); done";
    let ran = stib.try_run(&format!(
        "{large}; SMALL=1 stib run --agent command -- sh \"$SUPPORT/agent.sh\""
    ));
    assert_has(&ran.err, "stib env keep LARGE6\n");
    let lengths = stib.as_agent(1, "echo $SMALL ${#LARGE5} ${#LARGE6}");
    assert_eq!(lengths, "1 110000 0");
}

#[test]
fn a_card_whose_variables_cannot_be_kept_starts_and_its_person_is_told() {
    let stib = Standalone::new();
    stib.write(FILES, "a file in the folder's place");
    let ran = stib.try_run("stib run hello --agent command -- cat");
    assert_has(&ran.err, "only PATH and a few more");
    assert_eq!(stib.wait(1, "done")["lastReply"], "hello");
}

#[test]
fn a_card_goes_on_without_its_file() {
    let stib = Standalone::new();
    let card = stib
        .with_prelude("export MINE=1 PATH=$PATH:/opt/mine")
        .idle_card();
    stib.run(&format!("rm -r {FILES}"));
    let seen = stib.as_agent(card, "echo \"mine=$MINE ${PATH##*:}\"");
    assert_eq!(seen, "mine= /opt/mine");
    assert_has(
        &stib.run("stib logs 1"),
        "the shell that made this card are lost",
    );
}
