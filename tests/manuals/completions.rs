//! The completion scripts that `stib completions` prints.

use crate::support::shell::{assert_has, quote};
use crate::support::standalone::Standalone;

#[test]
fn bash_completes_verbs_options_and_values() {
    let me = Standalone::new();
    let offered = |typed: &str| {
        let script = format!(
            "source <(stib completions bash); COMP_WORDS=({typed}); \
             COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _stib stib \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[*]}}\""
        );
        me.run(&format!("bash -c {}", quote(&script)))
    };
    assert_eq!(offered("stib mon"), "monitor");
    assert_eq!(offered("stib monitor watch"), "watch-card");
    assert_eq!(offered("stib job start --qu"), "--quiet-for");
    assert_eq!(offered("stib when po"), "port");
    assert_eq!(offered("stib monitor add --allow"), "--allow-unsandboxed");
    assert_eq!(offered("stib wait --until s"), "stopped settled");
}

#[test]
fn each_shell_gets_its_script_with_no_daemon() {
    let home = Standalone::new();
    let me = home.with_prelude("export STIB_SOCKET=~/absent.sock");
    assert!(me.run("stib completions ZSH").starts_with("#compdef stib"));
    assert_has(&me.run("stib completions fish"), "complete -c stib");
    let unknown = me.try_run("stib completions csh");
    assert_eq!(unknown.code, 2);
    assert_has(&unknown.err, "bash, elvish, fish, powershell, zsh");
}
