//! The mock model that real agents talk to, and the log of what reached it.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::shell::{Shell, eventually};

/// Where `install-tools.sh` has put the real programs.
pub fn tools() -> PathBuf {
    let folder = std::env::var("STIB_TEST_TOOLS").unwrap_or("/var/tmp/stib-tools".into());
    assert!(
        std::fs::exists(format!("{folder}/agents/installed")).unwrap(),
        "the real programs are not installed: run tests/real-system.sh"
    );
    folder.into()
}

pub struct MockModel {
    shell: Shell,
    process: std::process::Child,
    pub port: u16,
}

impl MockModel {
    /// Starts the mock as the shell's user, logging to `~/model.log`. Port 0 picks a free port.
    pub fn start(shell: &Shell, port: u16) -> Self {
        shell.run("rm -f ~/model.port");
        let script = format!(
            "echo $$ >~/model.pid; exec python3 \"$SUPPORT/mock_model.py\" --port {port} --log ~/model.log >~/model.port 2>/dev/null"
        );
        let process = shell.command(&script).spawn().unwrap();
        let port = shell
            .until("grep -o '[0-9]*$' ~/model.port")
            .parse()
            .unwrap();
        Self {
            shell: shell.clone(),
            process,
            port,
        }
    }

    /// Stops the mock, so that connections are refused until [`Self::restart`].
    pub fn stop(&mut self) {
        // After a reboot of the test bed the mock is gone, and its pid may belong to another
        // process.
        if matches!(self.process.try_wait(), Ok(None)) {
            self.shell.try_run("kill $(cat ~/model.pid)");
            let _ = self.process.wait();
        }
    }

    pub fn restart(&mut self) {
        self.stop();
        *self = Self::start(&self.shell, self.port);
    }

    /// The lines of an env file that point Claude Code at this mock.
    pub fn claude_variables(&self) -> String {
        format!(
            "ANTHROPIC_BASE_URL=http://127.0.0.1:{}\nANTHROPIC_API_KEY=dummy\nCLAUDE_CODE_MAX_RETRIES=1\nCLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1\n",
            self.port
        )
    }

    pub fn requests(&self) -> Vec<Value> {
        let log = self.shell.try_run("cat ~/model.log").out;
        log.lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// The requests whose newest input has `text`.
    pub fn requests_with(&self, text: &str) -> Vec<Value> {
        let has = |request: &Value| {
            request["text"]
                .as_str()
                .is_some_and(|input| input.contains(text))
        };
        self.requests().into_iter().filter(has).collect()
    }

    #[track_caller]
    pub fn await_request(&self, text: &str) -> Value {
        eventually(|| {
            self.requests_with(text).pop().ok_or_else(|| {
                let inputs = self
                    .requests()
                    .into_iter()
                    .map(|request| request["text"].to_string());
                (text, inputs.collect::<Vec<_>>())
            })
        })
    }
}

impl Drop for MockModel {
    fn drop(&mut self) {
        self.stop();
    }
}
