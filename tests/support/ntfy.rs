//! The real ntfy server on loopback, and a phone that reads it and presses buttons.

use std::net::TcpListener;
use std::process::Child;

use serde_json::Value;

use crate::support::shell::{Shell, eventually, quote};

pub struct Ntfy {
    /// Such as `http://127.0.0.1:40123`.
    pub address: String,
    /// With the settings of the server, and of the phone's client, as variables.
    shell: Shell,
    port: u16,
    process: Option<Child>,
}

impl Ntfy {
    /// Starts a server that lets everybody read and write. `ntfy` must be on the shell's PATH.
    pub fn start(shell: &Shell) -> Self {
        Self::start_with(shell, "")
    }

    /// Starts a server that refuses all that [`Self::admin`] has not allowed.
    pub fn with_access_control(shell: &Shell) -> Self {
        let settings = "NTFY_AUTH_FILE=~/ntfy-users.db NTFY_AUTH_DEFAULT_ACCESS=deny-all";
        Self::start_with(shell, settings)
    }

    fn start_with(shell: &Shell, settings: &str) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let port = free.unwrap().port();
        let shell = shell.with_prelude(&format!(
            "export NTFY_LISTEN_HTTP=127.0.0.1:{port} NTFY_CACHE_FILE=~/ntfy.db \
             NTFY_VISITOR_REQUEST_LIMIT_EXEMPT_HOSTS=127.0.0.1 {settings}"
        ));
        let mut ntfy = Self {
            address: format!("http://127.0.0.1:{port}"),
            shell,
            port,
            process: None,
        };
        ntfy.restart();
        ntfy
    }

    /// Stops the server, which keeps its messages for [`Self::restart`].
    pub fn stop(&mut self) {
        // After a reboot of the test bed the server is gone, and its pid may belong to another process.
        if let Some(mut process) = self.process.take()
            && matches!(process.try_wait(), Ok(None))
        {
            self.shell.try_run("kill $(cat ~/ntfy.pid)");
            let _ = process.wait();
        }
    }

    pub fn restart(&mut self) {
        self.stop();
        let script = "echo $$ >~/ntfy.pid; exec ntfy serve 2>~/ntfy.log";
        self.process = Some(self.shell.command(script).spawn().unwrap());
        let listening = format!(":{:04X} 00000000:0000 0A", self.port);
        self.shell
            .until(&format!("grep -q '{listening}' /proc/net/tcp"));
    }

    /// Runs the server's own commands, such as `ntfy access`.
    #[track_caller]
    pub fn admin(&self, script: &str) -> String {
        self.shell.run(script)
    }

    /// Makes an account, and returns a token of it. The phone reads with that from now on.
    pub fn add_user(&mut self, name: &str) -> String {
        let token = self.admin(&format!(
            "NTFY_PASSWORD=secret ntfy user add {name} >&2 && ntfy token add {name} 2>&1 | grep -o 'tk_[a-z0-9]*'"
        ));
        self.shell = self.shell.with_prelude(&format!("login='--token {token}'"));
        token
    }

    /// Runs `stib setup phone` for `person`, and returns the topic.
    #[track_caller]
    pub fn set_up_phone(&self, person: &Shell) -> String {
        let data = person.stib(&format!("setup phone --server {}", self.address));
        data["topic"].as_str().unwrap().into()
    }

    pub fn messages(&self, topic: &str) -> Vec<Value> {
        let script = format!("ntfy subscribe $login --poll {}/{topic}", self.address);
        let lines = self.shell.run(&script);
        let messages = lines.lines().map(serde_json::from_str);
        messages.collect::<Result<_, _>>().unwrap()
    }

    /// Waits for a message that has `part` in its title or text, and returns the latest such.
    #[track_caller]
    pub fn await_message(&self, topic: &str, part: &str) -> Value {
        let has = |text: &Value| text.as_str().is_some_and(|text| text.contains(part));
        eventually(|| {
            let messages = self.messages(topic);
            let found = (messages.iter()).rfind(|it| has(&it["title"]) || has(&it["message"]));
            found.cloned().ok_or(messages)
        })
    }

    /// Posts what the button says, with no credential, as the phone's app does.
    #[track_caller]
    pub fn press(&self, message: &Value, label: &str) {
        let button = buttons(message).find(|button| button["label"] == label);
        let button = button.unwrap_or_else(|| panic!("no {label} in {message}"));
        assert_eq!([&button["action"], &button["method"]], ["http", "POST"]);
        let [url, body] = ["url", "body"].map(|key| button[key].as_str().unwrap());
        self.post(url, body);
    }

    #[track_caller]
    pub fn post(&self, url: &str, body: &str) {
        let script = format!("ntfy publish --quiet {} {}", quote(url), quote(body));
        self.shell.run(&script);
    }

    /// Waits until exactly `count` connections to the server are open.
    #[track_caller]
    pub fn await_connections(&self, count: usize) {
        let open = format!("grep -c ':{:04X} 01 ' /proc/net/tcp", self.port);
        self.shell.until(&format!("[ $({open}) = {count} ]"));
    }
}

impl Drop for Ntfy {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn buttons(message: &Value) -> impl Iterator<Item = &Value> {
    message["actions"].as_array().into_iter().flatten()
}

pub fn labels(message: &Value) -> Vec<&str> {
    let labels = buttons(message).map(|button| button["label"].as_str().unwrap());
    labels.collect()
}
