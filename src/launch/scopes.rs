//! Transient systemd scopes, over D-Bus.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use zbus::{OwnedObjectPath, Variant};

use super::Label;
use crate::api::bus::ListedUnit;
use crate::api::workers::Role;
use crate::model::ids::WorkerId;
use crate::model::wait::exit::ResourceLimits;
use crate::sys::accounts;

/// The timeout of a call to systemd, which takes seconds when it is busy.
const CALL_TIMEOUT: Duration = Duration::from_secs(20);
/// Calls are retried, since a reply or a job's end is lost when systemd re-executes itself or the
/// bus restarts.
const ATTEMPTS: u32 = 12;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const JOB_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a scope gets between SIGTERM and SIGKILL, as at shutdown.
const STOP_MICROSECONDS: u64 = 10_000_000;

type Properties<'a> = [(&'a str, Variant<'a>)];

#[zbus::proxy(
    interface = "org.freedesktop.systemd1.Manager",
    default_service = "org.freedesktop.systemd1",
    default_path = "/org/freedesktop/systemd1"
)]
trait Systemd {
    fn subscribe(&self) -> zbus::Result<()>;
    fn start_transient_unit(
        &self,
        name: &str,
        mode: &str,
        properties: &Properties<'_>,
        auxiliary: &[(&str, &Properties<'_>)],
    ) -> zbus::Result<OwnedObjectPath>;
    fn list_units_by_patterns(
        &self,
        states: &[&str],
        patterns: &[&str],
    ) -> zbus::Result<Vec<ListedUnit>>;
    fn kill_unit(&self, name: &str, whom: &str, signal: i32) -> zbus::Result<()>;
    fn stop_unit(&self, name: &str, mode: &str) -> zbus::Result<OwnedObjectPath>;
    #[zbus(signal)]
    fn job_removed(
        &self,
        id: u32,
        job: OwnedObjectPath,
        unit: String,
        result: String,
    ) -> zbus::Result<()>;
}

#[derive(Debug, Clone, Copy)]
pub enum Manager {
    System,
    User,
}

/// The pending jobs. Keyed by worker, since a job's end can be announced before the call that
/// returns the job's id.
type Jobs = Arc<Mutex<BTreeMap<WorkerId, oneshot::Sender<String>>>>;

pub struct Scopes {
    manager: Manager,
    bus: tokio::sync::Mutex<Option<SystemdProxy<'static>>>,
    jobs: Jobs,
    /// Set once systemd has refused `OOMPolicy` on a scope, as 249 does. Such a version also never
    /// ends a scope because the kernel killed one process, which is all that the property prevents.
    refuses_oom_policy: AtomicBool,
}

impl Scopes {
    pub fn new(manager: Manager) -> Self {
        Self {
            manager,
            bus: tokio::sync::Mutex::default(),
            jobs: Jobs::default(),
            refuses_oom_policy: AtomicBool::new(false),
        }
    }

    /// Puts a process in a new scope, and waits for systemd's job, which ends after the call's
    /// reply.
    pub async fn enter(&self, label: Label, ceilings: ResourceLimits, pid: i32) -> io::Result<()> {
        let (owner, (kind, slice)) = (accounts::name(label.owner), kind_and_slice(label.role));
        let name = unit_name(label, &unit_safe_name(&owner));
        let description = format!("Stib {kind} of card {} ({owner})", label.card);
        let mut properties = vec![
            ("Description", Variant::from(description)),
            ("PIDs", vec![pid.cast_unsigned()].into()),
            ("Slice", slice.into()),
            // At shutdown the daemon stops first, so that it does not count a dying worker as a
            // failure.
            ("Before", vec!["stibd.service"].into()),
            ("CollectMode", "inactive-or-failed".into()),
            ("TimeoutStopUSec", STOP_MICROSECONDS.into()),
        ];
        let limits = [
            ("MemoryMax", ceilings.memory),
            // Otherwise the memory limit would only push the excess to swap.
            ("MemorySwapMax", ceilings.memory.map(|_| 0)),
            ("TasksMax", ceilings.tasks),
            (
                "CPUQuotaPerSecUSec",
                ceilings.cpu.map(|share| share.saturating_mul(10_000)),
            ),
        ];
        properties.extend(
            (limits.into_iter()).filter_map(|(name, limit)| Some((name, Variant::from(limit?)))),
        );
        let result = self.job(label.worker, |systemd| {
            let (name, properties) = (&name, &properties);
            async move {
                match self.request(&systemd, name, properties).await {
                    // An earlier attempt got through, and only its reply was lost.
                    Err(error) if is_named(&error, "UnitExists") && is_in_unit(name, pid) => {
                        Ok(false)
                    }
                    started => started.map(|_| true),
                }
            }
        });
        result
            .await
            .map_err(|error| io::Error::other(format!("systemd did not make a scope: {error}")))
    }

    /// Asks for a scope, and leaves out the OOM policy if this systemd refuses it.
    async fn request(
        &self,
        systemd: &SystemdProxy<'_>,
        name: &str,
        properties: &Properties<'static>,
    ) -> zbus::Result<OwnedObjectPath> {
        if !self.refuses_oom_policy.load(Ordering::Relaxed) {
            let all = [properties, &[("OOMPolicy", "continue".into())]].concat();
            match systemd.start_transient_unit(name, "fail", &all, &[]).await {
                Err(error) if error.to_string().contains("OOMPolicy") => {
                    self.refuses_oom_policy.store(true, Ordering::Relaxed);
                }
                started => return started,
            }
        }
        (systemd.start_transient_unit(name, "fail", properties, &[])).await
    }

    /// Kills every process in a scope, and returns once the scope is empty.
    pub async fn clear(&self, label: Label) -> io::Result<()> {
        // Matched by pattern, since the owner's name may have changed, or may not be known just
        // now.
        let pattern = &unit_name(label, "*");
        self.job(label.worker, |systemd| async move {
            let Some(ListedUnit { name, .. }) =
                &systemd.list_units_by_patterns(&[], &[pattern]).await?.pop()
            else {
                return Ok(false);
            };
            // Killing fails if the scope is empty or gone, and `stop_unit` handles both.
            let _ = systemd
                .kill_unit(name, "all", rustix::process::Signal::KILL.as_raw())
                .await;
            match systemd.stop_unit(name, "replace").await {
                Err(error) if is_named(&error, "NoSuchUnit") => Ok(false),
                stopped => stopped.map(|_| true),
            }
        })
        .await
    }

    /// Makes `call`, which returns whether it queued a job for the scope of `worker`, and waits for
    /// that job.
    async fn job<F: Future<Output = zbus::Result<bool>>>(
        &self,
        worker: WorkerId,
        call: impl Fn(SystemdProxy<'static>) -> F,
    ) -> io::Result<()> {
        let mut attempt = 1;
        loop {
            let (sender, removed) = oneshot::channel();
            self.jobs.lock().insert(worker, sender);
            let attempted = async {
                match call(self.connect().await?).await? {
                    true => Ok(timeout(JOB_TIMEOUT, removed)
                        .await
                        .ok()
                        .and_then(Result::ok)),
                    false => zbus::Result::Ok(Some("done".into())),
                }
            };
            let attempted = attempted.await;
            self.jobs.lock().remove(&worker);
            match attempted {
                Ok(Some(result)) if result == "done" => return Ok(()),
                Ok(Some(result)) => return Err(io::Error::other(result)),
                Ok(None) if attempt == ATTEMPTS => return Err(io::ErrorKind::TimedOut.into()),
                Err(error) if attempt == ATTEMPTS => return Err(io::Error::other(error)),
                _ => sleep(RETRY_PAUSE * attempt).await,
            }
            attempt += 1;
        }
    }

    async fn connect(&self) -> zbus::Result<SystemdProxy<'static>> {
        let mut bus = self.bus.lock().await;
        if let Some(systemd) = bus
            .as_ref()
            .filter(|systemd| !systemd.inner().connection().is_closed())
        {
            return Ok(systemd.clone());
        }
        let builder = match self.manager {
            Manager::System => zbus::connection::Builder::system(),
            Manager::User => zbus::connection::Builder::session(),
        };
        let systemd =
            SystemdProxy::new(&builder.method_timeout(CALL_TIMEOUT).build().await?).await?;
        let (mut removals, jobs) = (systemd.receive_job_removed().await?, Arc::clone(&self.jobs));
        // The stream is always drained, since a full one stalls the whole connection.
        tokio::spawn(async move {
            while let Some(signal) = removals.next().await {
                if let Ok(job) = signal.args()
                    && let Some(worker) = worker_of(&job.unit)
                    && let Some(waiting) = jobs.lock().remove(&worker)
                {
                    let _ = waiting.send(job.result);
                }
            }
        });
        systemd.subscribe().await?;
        Ok(bus.insert(systemd).clone())
    }
}

fn kind_and_slice(role: Role) -> (&'static str, &'static str) {
    match role {
        Role::Runner => ("monitor", "stib-monitors.slice"),
        Role::Job => ("job", "stib-jobs.slice"),
        Role::Host => ("agent", "stib-agents.slice"),
        Role::Relay => ("session", "stib-agents.slice"),
        Role::Watcher => ("watcher", "stib-monitors.slice"),
        Role::Poller => ("poller", "stib-monitors.slice"),
        Role::OneShot => ("errand", "stib-monitors.slice"),
        Role::Listener => ("listener", "stib-monitors.slice"),
    }
}

/// The scope's name, as `systemd-cgls` shows it. Only numbers in it come from the caller, who so
/// cannot name another unit.
fn unit_name(label: Label, owner: &str) -> String {
    let (kind, _) = kind_and_slice(label.role);
    format!(
        "stib-{kind}-{}-{owner}-{:016x}.scope",
        label.card.0.unsigned_abs(),
        label.worker.0
    )
}

fn worker_of(unit: &str) -> Option<WorkerId> {
    let (_, id) = (unit.strip_prefix("stib-")?.strip_suffix(".scope")?).rsplit_once('-')?;
    u64::from_str_radix(id, 16).ok().map(WorkerId)
}

/// Makes a login name, such as `DOMAIN\zoë` or `zoe@example.org`, valid in a unit's name.
fn unit_safe_name(login: &str) -> String {
    let fit = |c: char| match c.is_ascii_alphanumeric() || ".-".contains(c) {
        true => c,
        false => '_',
    };
    login.chars().take(32).map(fit).collect()
}

fn is_named(error: &zbus::Error, systemd_error: &str) -> bool {
    matches!(error, zbus::Error::MethodError(name, ..) if name.ends_with(systemd_error))
}

fn is_in_unit(unit: &str, pid: i32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/cgroup")).is_ok_and(|groups| groups.contains(unit))
}

#[test]
fn any_login_name_makes_a_unit_name() {
    assert_eq!(unit_safe_name("CORP\\zoë.b@x *"), "CORP_zo_.b_x__");
    assert_eq!(unit_safe_name(&"a".repeat(300)).len(), 32);
}
