//! A card's variables and programs after the login in which it was made has ended.

use std::os::unix::net::UnixListener;

use serde_json::json;
use stib::api::calls::Call;

use crate::support::shell::Shell;
use crate::support::standalone::Standalone;

/// Makes `~/node/bin/agent`, and returns a shell whose PATH reaches it through the symbolic link
/// `link`.
fn shell_with_link(stib: &Shell, link: &str) -> Shell {
    stib.write("~/node/bin/agent", "#!/bin/sh\necho started");
    stib.run(&format!(
        "chmod +x ~/node/bin/agent; mkdir -p $(dirname {link}); ln -s ~/node {link}"
    ));
    stib.with_prelude(&format!("export PATH={link}/bin:$PATH"))
}

#[track_caller]
fn assert_starts(stib: &Shell, card: i64) {
    stib.stib(&format!("send {card} go"));
    assert_eq!(stib.wait(card, "done")["lastReply"], "started");
}

#[test]
fn an_agent_behind_a_shells_own_link_starts_when_the_link_is_gone() {
    let stib = Standalone::new();
    let links = [
        "$XDG_RUNTIME_DIR/fnm_multishells/11_1700",
        "~/.local/state/fnm_multishells/12_1700",
        "~/.cache/another-tool/shell-abc",
    ];
    for (link, card) in links.into_iter().zip(1..) {
        shell_with_link(&stib, link).stib("run --agent command -- agent");
        stib.run(&format!("rm -f {link} ~/.local/state/stib/login.json"));
        assert_starts(&stib, card);
    }

    stib.run("mkdir ~/run/shims; ln -s ~/node/bin/agent ~/run/shims");
    let shimmed = stib.with_prelude("PATH=~/run/shims:$PATH");
    shimmed.stib("run --agent command -- agent");
    stib.run("rm -r ~/run");
    assert_starts(&stib, 4);
}

#[test]
fn a_lasting_link_is_followed_anew_at_each_start() {
    let stib = Standalone::new();
    let card = shell_with_link(&stib, "~/profile").idle_card();
    stib.run(
        "cp -r ~/node ~/newer; echo 'echo newer' >~/newer/bin/agent; ln -sfn ~/newer ~/profile",
    );
    assert_eq!(stib.as_agent(card, "agent"), "newer");
}

#[test]
fn a_card_that_stores_only_path_finds_its_agent_through_a_later_shells_link() {
    let stib = Standalone::new();
    let home = stib.home.display();
    let run = json!({
        "agent": {"name": "command", "kind": "command", "program": "agent", "args": []},
        "place": {"directory": format!("{home}/app"), "owned": true},
        "environment": {
            "PATH": format!("{home}/run/fnm_multishells/11_1700/bin:/usr/bin:/bin"),
            "XDG_RUNTIME_DIR": format!("{home}/run"),
        },
    });
    let run = Call::Run(serde_json::from_value(run).unwrap());
    super::call_api(&stib, None, &run);
    shell_with_link(&stib, "~/run/fnm_multishells/2345_1800").stib("status");
    stib.run("rm -r ~/run");
    assert_starts(&stib, 1);
}

/// Simulates the login `name`: returns its shell, and the sockets of its ssh agent and bus.
/// Dropping the sockets ends the login.
fn log_in(stib: &Standalone, name: &str) -> (Shell, [UnixListener; 2]) {
    stib.run(&format!(
        "mkdir -p ~/{name}/tmp; touch ~/{name}/krb ~/{name}/xauth"
    ));
    let listen = |file| UnixListener::bind(stib.home.join(name).join(file)).unwrap();
    let shell = stib.with_prelude(&format!(
        "at=~/{name}; export SSH_AUTH_SOCK=$at/ssh DBUS_SESSION_BUS_ADDRESS=unix:path=$at/bus,guid=1 \
         TMPDIR=$at/tmp KRB5CCNAME=FILE:$at/krb XAUTHORITY=$at/xauth DISPLAY=/{name}/x:10"
    ));
    (shell, ["ssh", "bus"].map(listen))
}

/// For each of six variables of the card's agent, the name of the login that its value came from.
fn logins_of(stib: &Shell, card: i64) -> String {
    let each = "$SSH_AUTH_SOCK $DBUS_SESSION_BUS_ADDRESS $XAUTHORITY ${TMPDIR-/none/} ${KRB5CCNAME-/none/} $DISPLAY";
    let show = format!(
        "for value in {each}; do echo $value | grep -oE '/(one|two|agents|none)/'; done | tr -d / | xargs"
    );
    stib.as_agent(card, &show)
}

#[test]
fn variables_of_an_ended_login_are_renewed_from_a_persons_call_and_never_from_an_agents() {
    let stib = Standalone::new();
    let (first, services) = log_in(&stib, "one");
    let card = first.idle_card();
    // The sockets' files stay, as after a kill.
    drop(services);
    stib.run("rm -r ~/one/tmp ~/one/krb ~/one/xauth");

    let (agents, _services) = log_in(&stib, "agents");
    agents.run("CLAUDECODE=1 stib status");
    let hidden = format!(
        "{}\nenv -u STIB_CARD -u STIB_WORKER stib status",
        agents.prelude
    );
    stib.as_agent(card, &hidden);
    assert_eq!(logins_of(&stib, card), "one one one none none one");

    let (second, _services) = log_in(&stib, "two");
    second.stib("cards list");
    assert_eq!(logins_of(&stib, card), "two two two two two two");
    first.stib("cards list");
    assert_eq!(logins_of(&stib, card), "two two two two two one");
}

#[test]
fn a_login_that_goes_on_stays_the_cards_and_a_repeated_call_writes_nothing() {
    let stib = Standalone::new();
    let ((first, _one), (second, _two)) = (log_in(&stib, "one"), log_in(&stib, "two"));
    let card = first.idle_card();
    let inode = "stib status >/dev/null; stat -c '%i %a %y' ~/.local/state/stib/login.json";
    let written = second.run(inode);
    assert_eq!([second.run(inode), stib.run(inode)], [&*written; 2]);
    assert!(logins_of(&stib, card).starts_with("one one one one one"));
}
