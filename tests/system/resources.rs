//! Memory and task limits. A container has no cgroup controllers, so this boots a virtual machine.

use crate::support::shell::{assert_has, data_lines, notices};
use crate::support::standalone::settings;
use crate::support::test_bed::{SOURCE_DIR, host, mounted_folder};

const LIMITS: &str = "
resources.monitor = {memory = '32M', tasks = 16, cpu = '80%'}
resources.agent.memory = '48M'
resources.job.memory = '40M'
monitors.first_run_margin = '5m'
";

const AS_ROOT: &str = "set -e
install -D /mnt/host/stibd.toml /etc/stib/stibd.toml
/mnt/host/systemd/install.sh system /mnt/host/programs 2>/dev/null
setpriv --reuid alice --regid alice --init-groups env HOME=/home/alice sh -e /mnt/host/alice.sh
echo \"restarts: $(systemctl show --value -p NRestarts stibd)\"
echo \"cpu: $(cat /sys/fs/cgroup/stib.slice/stib-monitors.slice/stib-monitor-*/cpu.max | sort -u)\"
";

/// Alice's script. `tail /dev/zero` uses up memory, since `tail` buffers a whole line and that
/// file's line never ends.
const AS_ALICE: &str = r#"cd
start() { stib run "$1" --agent command -- sh /mnt/host/support/agent.sh >/dev/null; }
add() { stib monitor add --card 1 --allow-unsandboxed --interval 5m --cmd "$1" >/dev/null 2>&1; }
start 'await go'
add 'touch begun; until [ -e over ]; do sleep 1; done; echo the neighbour is well' &
until [ -e begun ]; do sleep 0.2; done
add 'tail /dev/zero' || echo "memory: exit $?"
add 'while :; do sleep 600 & done' || echo "tasks: exit $?"
touch over; wait $!; touch go
stib wait 1 >/dev/null
until grep -qs neighbour inbox.1; do sleep 0.2; done
cat inbox.1
start 'exec tail /dev/zero'
stib wait 2 --json
start true
stib job start --card 3 --allow-unsandboxed --cmd 'echo growing; exec tail /dev/zero' >/dev/null
stib wait 3 --until done >/dev/null
grep -a -A1 '^! ' inbox.3 | sed 's/^/job: /'
"#;

#[test]
#[ignore = "needs QEMU and the test bed; run tests/real-system.sh"]
fn what_goes_past_a_limit_fails_alone_and_the_limit_is_named() {
    let folder = mounted_folder();
    let there = host().with_prelude(&format!("cd '{}'", folder.path().display()));
    there.write("stibd.toml", &settings(LIMITS));
    there.write("root.sh", AS_ROOT);
    there.write("alice.sh", AS_ALICE);
    let said = there.run(&format!(
        "rm -r bin; '{SOURCE_DIR}/tests/support/vm.sh' root.sh ."
    ));

    assert_has(&said, "memory: exit 4\ntasks: exit 4\n");
    assert_eq!(
        notices(&said),
        [
            "failed: went past its memory limit of 32 MiB. Its stderr: stib monitor show 2",
            "failed: went past its task limit of 16 processes and threads. Its stderr: stib monitor show 3"
        ]
    );
    assert_eq!(data_lines(&said), ["the neighbour is well"]);
    assert_has(&said, "went past its memory limit of 48 MiB");
    assert_has(&said, "job: ! killed by signal 9 after ");
    assert_has(
        &said,
        "; out of memory: it went past its memory limit of 40 MiB. Log: ",
    );
    assert_has(&said, "job: | growing");
    assert_has(&said, "restarts: 0\ncpu: 80000 100000");
}
