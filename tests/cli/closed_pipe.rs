//! Verbs whose stdout is a closed pipe.

use crate::support::standalone::Standalone;

#[test]
fn a_closed_pipe_changes_no_exit_code_and_ends_a_follow() {
    let stib = Standalone::new();
    let card = stib.start("echo begun; await never");
    let monitor =
        format!("monitor add --card {card} --allow-unsandboxed --interval 1h --cmd false");
    for (arguments, code) in [
        ("cards get 999 --json", 1),
        (monitor.as_str(), 4),
        (&format!("logs {card} -f"), 0),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = stib.command(&format!("timeout 60 stib {arguments}"));
        let status = command.stdout(closed).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments}");
    }
}
