//! `stib setup phone`. Each call names a server on loopback.

use crate::support::agents::real::with_tools;
use crate::support::mocks::model::tools;
use crate::support::ntfy::Ntfy;
use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

const CONFIG: &str = "~/.config/stib/config.toml";

#[test]
#[ignore = "needs ntfy; run tests/real-system.sh"]
fn setup_keeps_the_rest_of_the_file_and_undo_restores_it() {
    let stib = Standalone::new();
    let mut ntfy = Ntfy::start(&with_tools(&stib, &tools()));
    let setup = format!("setup phone --server {}", ntfy.address);
    let read = || stib.try_run(&format!("cat {CONFIG}")).out;
    let own = format!(
        "# mine\ndefault_agent = 'pi'\n\n[notifications] # loud\n# the phone\nntfy = '{}/short' # old\nanswers = false\ndesktop = false\n",
        ntfy.address
    );
    let from_windows = format!("\u{feff}{}", own.replace('\n', "\r\n"));
    for before in ["", "notifications.desktop = false\n", &from_windows, &own] {
        stib.write(CONFIG, before);
        let topic = ntfy.set_up_phone(&stib);
        assert!(topic.len() >= 20, "{topic}");
        ntfy.await_message(&topic, "Stib is set up");
        assert_eq!(stib.run(&format!("stat -c %a {CONFIG}")), "600");
        assert_has(&read(), "answers = true");
        let again = stib.run(&format!("stib {setup}/"));
        assert_has(&again, &format!("topic   {topic}\n"));
        assert_has(&again, "Whoever can read this topic can answer");
        stib.stib("setup phone --undo");
        assert_eq!(read(), before);
    }

    let card = stib.idle_card();
    assert_has(
        &stib.as_agent(card, &format!("stib {setup}")),
        "only a person",
    );
    ntfy.stop();
    assert_has(&stib.refused(&setup, "NTFY_FAILED"), "Nothing was changed");
    assert_eq!(read(), own);
}

#[test]
#[ignore = "needs ntfy; run tests/real-system.sh"]
fn setup_says_what_a_server_with_access_control_needs() {
    let stib = Standalone::new();
    let mut ntfy = Ntfy::with_access_control(&with_tools(&stib, &tools()));
    let token = ntfy.add_user("USER");
    stib.run(&format!("NTFY_TOKEN={token} stib env keep NTFY_TOKEN"));
    let setup = format!("setup phone --server {}", ntfy.address);
    let advice = stib.refused(&setup, "NTFY_FAILED");
    let commands: Vec<_> = (advice.lines().filter(|line| line.starts_with("  ntfy "))).collect();
    for (command, missing) in commands
        .iter()
        .zip(["post to it", "let you read", "button's post"])
    {
        assert_has(&stib.refused(&setup, "NTFY_FAILED"), missing);
        ntfy.admin(command);
    }
    assert_has(&advice, &ntfy.set_up_phone(&stib));
}
