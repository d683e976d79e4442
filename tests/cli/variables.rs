//! The caller's variables in agents and monitors, and the env file.

use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::Standalone;

const SHOW: &str = "echo \"key=$ANTHROPIC_API_KEY other=$OTHER ssh=$SSH_AUTH_SOCK\"";

#[test]
fn a_secret_reaches_an_agent_only_through_the_env_file() {
    let stib = Standalone::new();
    let shell = stib.with_prelude("export ANTHROPIC_API_KEY=s3cret OTHER=x SSH_AUTH_SOCK=/ssh");
    let ran = shell.try_run("stib run --agent command -- sh \"$SUPPORT/agent.sh\"");
    assert_has(&ran.err, "stib env keep ANTHROPIC_API_KEY");
    assert_eq!(stib.as_agent(1, SHOW), "key= other=x ssh=/ssh");

    let kept = shell.run("stib env keep ANTHROPIC_API_KEY");
    assert!(kept.contains("ANTHROPIC_API_KEY") && !kept.contains("s3cret"));
    assert_eq!(stib.run("stat -c %a ~/.config/stib/env"), "600");
    assert_eq!(stib.as_agent(1, SHOW), "key=s3cret other=x ssh=/ssh");
    assert_eq!(shell.try_run("stib run --agent command -- cat").err, "");
    shell.monitor(1, "echo ${#ANTHROPIC_API_KEY}", "");
    assert_eq!(data_lines(&stib.await_follow_ups(1, 1)[0]), ["6"]);
    assert_eq!(stib.try_run("grep -rqa s3cret ~/state ~/stibd.log").code, 1);

    stib.stib("env forget ANTHROPIC_API_KEY");
    assert_eq!(stib.as_agent(1, SHOW), "key= other=x ssh=/ssh");
}

#[test]
fn a_first_start_and_a_resume_get_the_same_variables() {
    let mut stib = Standalone::new();
    let card = stib
        .with_prelude("export LANG=C.UTF-8 PATH=$PATH:/opt/mine")
        .idle_card();
    let show = "env | grep -v -e ^STIB_NONCE -e ^STIB_WORKER | sort";
    let first = stib.as_agent(card, show);
    assert_has(&first, ":/opt/mine");
    stib.crash_and_restart();
    assert_eq!(stib.as_agent(card, show), first);
}

#[test]
fn mistakes_with_the_env_file_are_named() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    assert_has(
        &stib.refused("env keep NOT_THERE", "VARIABLE_NOT_SET"),
        "Export it",
    );
    assert!(
        !stib
            .try_run("stib env keep KEY=s3cret")
            .err
            .contains("s3cret")
    );
    stib.write("~/.config/stib/env", "GOOD=1\nbad line\n");
    assert_has(
        &stib.refused("run --agent command -- cat", "CONFIG_INVALID"),
        "env: line 2",
    );
    assert_has(
        stib.monitor(card, "true", "")["firstRun"]["error"]
            .as_str()
            .unwrap(),
        "env: line 2",
    );
}
