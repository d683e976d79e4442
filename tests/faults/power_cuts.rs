//! Power cuts: a virtual machine with the system service is killed under load, so that all that its
//! kernel had not written to the disk is lost. `tests/power-cuts.sh` runs this.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use fastrand::Rng;

use crate::support::load::tokens::Told;
use crate::support::load::{Load, SETTINGS};
use crate::support::shell::{Shell, eventually};
use crate::support::standalone::settings;
use crate::support::test_bed::{INTEGRITY, SOURCE_DIR, host, mounted_folder, scratch, shell_of};

/// Mounts alice's home from the second disk, on which every write is synced, since the load keeps
/// its records there. The folders that Stib and the load's log use stay on the root, like anyone's.
const MOUNT_HOME: &str = "set -e
mount -o sync /dev/nvme0n2 /home/alice
for folder in app .config .local; do
    install -d -o alice /srv/$folder /home/alice/$folder
    mount --bind /srv/$folder /home/alice/$folder
done
chown alice /home/alice
systemctl start multi-user.target";

struct Machine {
    work: PathBuf,
    qemu: Child,
}

impl Machine {
    /// Makes new disks, boots from them and installs the system service. The shell is root's.
    fn with_service(name: &str) -> (Self, Shell) {
        let (work, folder) = (scratch(name), mounted_folder());
        host().run(&format!(
            "cd '{}' && rm -r bin && '{SOURCE_DIR}/tests/support/vm.sh' disks '{}' .",
            folder.path().display(),
            work.display()
        ));
        let machine = Self::boot(work);
        let root = machine.root_at("shell");
        root.write("/etc/stib/stibd.toml", &settings(SETTINGS));
        root.run("/mnt/host/systemd/install.sh system /mnt/host/programs && sync");
        (machine, root)
    }

    /// Returns once the system has started.
    fn boot(work: PathBuf) -> Self {
        let _ = fs::remove_file(work.join("console"));
        let mut command = Command::new(format!("{SOURCE_DIR}/tests/support/vm.sh"));
        let qemu = command.arg("boot").arg(&work).spawn().unwrap();
        let machine = Self { work, qemu };
        eventually(|| match fs::read_to_string(machine.work.join("console")) {
            Ok(console) if console.contains("vm_shell is ready") => Ok(()),
            other => Err(other),
        });
        machine.root_at("shell.new").run(MOUNT_HOME);
        // Only now can the load reach it.
        fs::rename(machine.work.join("shell.new"), machine.work.join("shell")).unwrap();
        machine
    }

    fn root_at(&self, socket: &str) -> Shell {
        let (script, socket) = (
            format!("{SOURCE_DIR}/tests/support/vm_shell.py"),
            self.work.join(socket),
        );
        let prefix = [
            "/usr/bin/python3",
            &script,
            socket.to_str().unwrap(),
            "env",
            "SUPPORT=/mnt/host/support",
            "sh",
            "-c",
        ];
        Shell {
            prefix: prefix.map(String::from).into(),
            prelude: String::new(),
        }
    }

    fn cut_power_and_boot(self) -> Self {
        let work = self.work.clone();
        drop(self);
        Self::boot(work)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.qemu.kill().unwrap();
        self.qemu.wait().unwrap();
    }
}

#[test]
#[ignore = "needs QEMU and 20 minutes; run tests/power-cuts.sh"]
fn all_that_was_acknowledged_outlasts_power_cuts() {
    let cuts = std::env::var("CUTS").map_or(30, |count| count.parse().unwrap());
    let (mut machine, root) = Machine::with_service("power-cuts");
    let alice = shell_of("alice", &root);
    // An emulated machine could not keep up with the usual pace.
    let mut load = Load::start_at_pace(&alice, Duration::from_secs(15));

    let steps = AtomicUsize::new(0);
    let _machine = std::thread::scope(|scope| {
        let cutter = scope.spawn(|| {
            let mut random = Rng::with_seed(7);
            for _ in 0..cuts {
                let goal = steps.load(Ordering::Relaxed) + random.usize(2..8);
                eventually(|| {
                    (steps.load(Ordering::Relaxed) >= goal)
                        .then_some(())
                        .ok_or("the load is stuck")
                });
                std::thread::sleep(Duration::from_millis(random.u64(..1000)));
                machine = machine.cut_power_and_boot();
            }
            machine
        });
        while !cutter.is_finished() {
            load.step();
            steps.fetch_add(1, Ordering::Relaxed);
        }
        cutter.join().unwrap()
    });
    let told = load.finish(Vec::new);
    println!("{cuts} power cuts; {}", load.summary(&told));
    assert!(load.owed.len() >= cuts, "too little was acknowledged");
    assert_eq!(root.run(INTEGRITY), "ok");
    assert_eq!(root.try_run("ls /var/lib/stib/set-aside").out, "");
    root.until("! pgrep -u alice");
}

/// Random cuts seldom fall where a log has both a line on the disk and one that is only in memory.
#[test]
#[ignore = "needs QEMU; run tests/power-cuts.sh"]
fn a_log_whose_writer_did_not_sync_its_end_is_not_told_again() {
    let (machine, root) = Machine::with_service("power-cut-of-a-log");
    let alice = shell_of("alice", &root);
    let card = alice.idle_card();
    alice.run("touch app.log");
    alice.stib(&format!("when log app.log --match line --card {card}"));
    let append = |line: &str| {
        alice.run(&format!("echo {line} >>app.log"));
        alice.until(&format!("grep -aF {line} ~/inbox.{card}"));
        alice.until_card(card, |card| card["state"] == "success");
    };
    append("line-1.");
    alice.run("sync");
    append("line-2.");
    let _machine = machine.cut_power_and_boot();
    append("line-3.");

    let mut told = Told::default();
    told.add(&alice.follow_ups(card));
    assert_eq!(Vec::from_iter(told.times.into_values()), [1, 1, 1]);
}
