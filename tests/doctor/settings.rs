//! `stib doctor` on a person's settings, credentials and notification channels.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use crate::doctor::user::{DoctorUser, Report};

const CONFIG: &str = "~/.config/stib/config.toml";

#[test]
fn a_mistake_is_given_by_its_line_which_is_not_quoted() {
    let user = DoctorUser::new();
    user.set_notification_channels("ntfi = 'http://127.0.0.1/private-topic'");
    user.write("~/.config/stib/actions.toml", "\n\nfast_interval = 3");
    user.report()
        .has("fault settings", "line 2", "Correct")
        .has("fault settings", "unknown field `ntfi`", "Correct")
        .has("fault settings", "line 3", "Correct")
        .has("skipped notifications", "config.toml", "")
        .does_not_mention("private-topic");
}

#[test]
fn a_default_or_a_profile_that_cannot_start_is_a_fault() {
    let user = DoctorUser::new();
    let profiles = "[profiles]
        gone = { agent = 'acp', program = 'no-such-agent' }
        here = { agent = 'command', program = '/bin/sh' }";
    user.write(CONFIG, &format!("default_agent = 'Codex'\n{profiles}"));
    user.report()
        .has("fault agents", "default_agent runs codex", "Install codex")
        .has("fault agents", "profile gone", "Install no-such-agent")
        .has("ok agents", "profile here runs /bin/sh", "");
    user.write(CONFIG, "default_agent = \"clod\\u001b[2J\"");
    user.report()
        .has("fault agents", "is clod, which is neither", "Set it to");
}

#[test]
fn a_credential_that_only_the_shell_has_is_named_and_never_shown() {
    let user = DoctorUser::new();
    let shell = user.with_prelude("export OPENAI_API_KEY=secret-one");
    let fix = "stib env keep OPENAI_API_KEY";
    Report::of(&shell)
        .has("warning credentials", "this shell's credentials", fix)
        .does_not_mention("secret-");
    shell.run(fix);
    Report::of(&shell)
        .has("ok credentials", "passes on OPENAI_API_KEY", "")
        .does_not_mention("stib env keep");
    Report::of(&shell.with_prelude("OPENAI_API_KEY=secret-two"))
        .has("warning credentials", "another value", fix)
        .does_not_mention("secret-");
}

#[test]
fn an_env_file_that_is_open_or_broken_is_a_fault() {
    let user = DoctorUser::new();
    user.write_env_file("A=1");
    user.run("chmod 644 ~/.config/stib/env");
    let report = user.report();
    report.has("fault credentials", "open to other users", "chmod 600");
    let fault = report.checks.iter().find(|one| one["status"] == "fault");
    user.run(fault.unwrap()["fix"].as_str().unwrap());
    assert_eq!(user.report().exit, 0);

    user.write_env_file("A=1\nsecret-without-a-name");
    user.report()
        .has("fault credentials", "line 2 is not NAME=", "Correct")
        .does_not_mention("secret-");
}

#[test]
fn the_ssh_agent_is_tried() {
    let user = DoctorUser::new();
    let shell = user.with_prelude("export SSH_AUTH_SOCK=~/ssh");
    Report::of(&shell).has("warning credentials", "cannot be reached", "ssh agent");
    let _agent = UnixListener::bind(user.0.home.join("ssh")).unwrap();
    Report::of(&shell).has("ok credentials", "can be reached", "");
}

#[test]
fn a_channels_server_is_called_and_nothing_is_sent_to_the_channel() {
    let user = DoctorUser::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    user.set_notification_channels(&format!("ntfy = 'http://me:private@{address}/private'"));
    let server = std::thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        write!(&stream, "HTTP/1.1 404 \r\ncontent-length: 0\r\n\r\n").unwrap();
        head
    });
    user.report()
        .has("ok notifications", &format!("http://{address} answers"), "")
        .does_not_mention("private");
    assert_eq!(server.join().unwrap()[0], "HEAD / HTTP/1.1");

    user.report()
        .has("fault notifications", "cannot be reached", "Check ntfy")
        .does_not_mention("private");
    user.set_notification_channels("desktop = false");
    user.report().has("ok notifications", "turned off", "");
}
