//! A card's variables and programs after the login in which it was made has ended.

use crate::support::mocks::model::MockModel;
use crate::support::shell::{assert_has, data_lines, quote};
use crate::support::test_bed::TestBed;

const PORT: u16 = 8099;
const ARM_MONITOR: &str =
    "RUN: stib monitor add --cmd 'cat news' --ok-exit 0,1 --once --interval 2s --allow-unsandboxed";

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn claude_behind_a_shells_own_link_is_woken_after_a_reboot_with_that_shells_settings() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    bed.linger("alice");
    let link = "$XDG_RUNTIME_DIR/fnm_multishells/11_1700";
    alice.run(&format!(
        "mkdir -p ~/node/bin /tmp/login $(dirname {link})
        ln -s /mnt/host/bin/claude ~/node/bin; ln -s ~/node {link}"
    ));
    let model = MockModel::start(&alice, PORT);
    let login = alice.with_prelude(&format!(
        "export PATH={link}/bin:/usr/local/bin:/usr/bin:/bin TMPDIR=/tmp/login AWS_PROFILE=staging {}",
        model.claude_variables().replace('\n', " ")
    ));
    login.stib("env keep ANTHROPIC_API_KEY");
    login.stib(&format!("run {} --allow-monitors", quote(ARM_MONITOR)));
    assert_eq!(alice.until_quiet(1)["waits"], 1);

    bed.root.run("loginctl disable-linger alice");
    bed.reboot();
    drop(model);
    alice.run(&format!("rm -rf /tmp/login; ! test -e {link}"));
    let model = MockModel::start(&alice, PORT);
    alice.write("news", "the deploy is over\n");
    model.await_request("| the deploy is over");
    assert_eq!(alice.wait(1, "done")["state"], "success");

    alice.monitor(1, "echo \"$AWS_PROFILE $(mktemp)\"", "--once");
    model.await_request("| staging /tmp/tmp.");
    assert_eq!(
        bed.root.try_run("grep -rqa /tmp/login /var/lib/stib").code,
        1
    );
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn another_persons_shell_never_counts_for_the_owner() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    alice.run("chmod a+rx ~ ~/app");
    let card = alice
        .with_prelude("export WHOSE=alice SSH_AUTH_SOCK=/gone")
        .idle_card();
    alice.stib("projects add-member bob");
    alice.stib(&format!("cards share {card} bob"));
    let bob = bed.person("bob");
    let bob = bob.with_prelude("cd /home/alice/app; export WHOSE=bob BOBS=1 SSH_AUTH_SOCK=/tmp");
    bob.monitor(card, "echo $WHOSE $BOBS $SSH_AUTH_SOCK $HOME", "--once");
    let follow_up = alice.await_follow_ups(card, 1).remove(0);
    assert_eq!(data_lines(&follow_up), ["alice /gone /home/alice"]);

    // Root runs with alice's HOME, as under `sudo -E`, and must write nothing there.
    bed.root.run(&format!(
        "rm -r ~alice/.local/state; cd ~alice/app; export HOME=~alice XDG_RUNTIME_DIR=/run
        stib monitor add --card {card} --cmd true --interval 24h --allow-unsandboxed"
    ));
    assert_has(&alice.try_run("ls ~/.local/state").err, "No such file");
}
