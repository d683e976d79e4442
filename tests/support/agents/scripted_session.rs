//! A session in a terminal, with a shell in the place of Claude Code.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::shell::{Shell, assert_has, quote};

/// A script that prints the file by which a relay says that a follow-up is ready, or else fails.
pub const BELLS_RUNG: &str = "find ~/.local/state/stib/sessions -name '*.bell' -size +0 | grep .";

/// Its hooks and commands are its child processes.
pub struct Session {
    shell: Shell,
    process: Child,
    id: String,
}

impl Session {
    pub fn start(shell: &Shell, source: &str) -> Self {
        let process = shell
            .command("exec sh")
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        // Conversation locks are machine-wide, so the id is the scratch home's unique name.
        let id = shell.run("basename ~");
        let session = Self {
            shell: shell.clone(),
            process,
            id,
        };
        let cwd = shell.run("pwd");
        assert_has(
            &session.hook("SessionStart", json!({"source": source, "cwd": cwd})),
            "watchPaths",
        );
        session
    }

    /// Runs `code` in the session, and returns its output followed by `exit` and its status.
    pub fn run(&self, code: &str) -> String {
        self.shell.run("rm -f ~/said");
        let mut input = self.process.stdin.as_ref().unwrap();
        writeln!(
            input,
            "{{ {code}; echo \"exit $?\"; }} >~/saying 2>&1; mv ~/saying ~/said"
        )
        .unwrap();
        self.shell.until("cat ~/said")
    }

    pub fn hook(&self, name: &str, mut input: Value) -> String {
        (input["hook_event_name"], input["session_id"]) = (name.into(), self.id.clone().into());
        self.run(&format!(
            "printf %s {} | stib hook claude",
            quote(&input.to_string())
        ))
    }

    /// Waits until a follow-up is ready, and fetches it.
    pub fn take_follow_up(&self) -> String {
        self.answer_bell(&self.shell.until(BELLS_RUNG)).unwrap()
    }

    /// Fetches a follow-up through the hook, as Claude Code does when the file `bell` has changed.
    pub fn answer_bell(&self, bell: &str) -> Option<String> {
        self.shell.run(&format!(": >{bell}"));
        let said = self.hook("FileChanged", json!({"file_path": bell}));
        said.strip_suffix("exit 2").map(String::from)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
