//! Transient systemd scopes, over D-Bus.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::{Mutex, oneshot};
use tokio::time::{sleep, timeout};
use zbus::{OwnedObjectPath, Variant};

use super::Label;
use crate::api::bus::ListedUnit;
use crate::api::workers::Role;
use crate::model::ids::WorkerId;
use crate::model::wait::run::Ceilings;
use crate::sys::accounts;
use crate::sys::shared::Shared;

/// A busy systemd takes seconds.
const PATIENCE: Duration = Duration::from_secs(20);
/// A reply or a job's end is lost when systemd re-executes itself or the bus restarts.
const ATTEMPTS: u32 = 12;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const JOB_TIME: Duration = Duration::from_secs(2);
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

/// By worker, since a job's end can be announced before the call that made it has returned.
type Jobs = Arc<Shared<BTreeMap<WorkerId, oneshot::Sender<String>>>>;

pub struct Scopes {
    manager: Manager,
    bus: Mutex<Option<SystemdProxy<'static>>>,
    jobs: Jobs,
    /// An older systemd, such as 249, refuses `OOMPolicy` on a scope. It then never ends a scope for the
    /// kernel's kill of one process either, which is all that the property is there to prevent.
    refuses_oom_policy: AtomicBool,
}

impl Scopes {
    pub fn new(manager: Manager) -> Self {
        Self {
            manager,
            bus: Mutex::default(),
            jobs: Jobs::default(),
            refuses_oom_policy: AtomicBool::new(false),
        }
    }

    /// Returns once the process is in its new scope. The call's reply comes before that.
    pub async fn enter(&self, label: Label, ceilings: Ceilings, pid: i32) -> io::Result<()> {
        let (owner, (kind, slice)) = (accounts::name(label.owner), kind_and_slice(label.role));
        let name = unit_name(label, &fit_for_a_name(&owner));
        let description = format!("Stib {kind} of card {} ({owner})", label.card);
        let mut properties = vec![
            ("Description", Variant::from(description)),
            ("PIDs", vec![pid.cast_unsigned()].into()),
            ("Slice", slice.into()),
            // At shutdown the daemon stops first, so it takes no dying worker for a failure.
            ("Before", vec!["stibd.service"].into()),
            ("CollectMode", "inactive-or-failed".into()),
            ("TimeoutStopUSec", STOP_MICROSECONDS.into()),
        ];
        let limits = [
            ("MemoryMax", ceilings.memory),
            // Or the limit would only send the rest to swap.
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
                    Err(error) if is_named(&error, "UnitExists") && holds(name, pid) => Ok(false),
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

    /// Kills all in a scope, and returns once it is empty.
    pub async fn clear(&self, label: Label) -> io::Result<()> {
        // The owner's name may have changed since, or may not be known just now.
        let pattern = &unit_name(label, "*");
        self.job(label.worker, |systemd| async move {
            let Some(ListedUnit { name, .. }) =
                &systemd.list_units_by_patterns(&[], &[pattern]).await?.pop()
            else {
                return Ok(false);
            };
            // This fails if the scope is empty or gone, which stopping it tells apart.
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

    /// Makes a call that says whether it queued a job for the scope of `worker`, and waits for that job.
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
                    true => Ok(timeout(JOB_TIME, removed).await.ok().and_then(Result::ok)),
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
        let systemd = SystemdProxy::new(&builder.method_timeout(PATIENCE).build().await?).await?;
        let (mut removals, jobs) = (systemd.receive_job_removed().await?, Arc::clone(&self.jobs));
        // Always drained: a full stream stalls the whole connection.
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
        Role::Host => ("agent", "stib-agents.slice"),
        Role::Relay => ("session", "stib-agents.slice"),
        Role::Poller => ("poller", "stib-monitors.slice"),
        Role::Errand => ("errand", "stib-monitors.slice"),
    }
}

/// `systemd-cgls` shows this. Of the caller's it takes only numbers, so it can name no other unit.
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

/// A login name may be `DOMAIN\zoë` or `zoe@example.org`.
fn fit_for_a_name(login: &str) -> String {
    let fit = |c: char| match c.is_ascii_alphanumeric() || ".-".contains(c) {
        true => c,
        false => '_',
    };
    login.chars().take(32).map(fit).collect()
}

fn is_named(error: &zbus::Error, systemd_error: &str) -> bool {
    matches!(error, zbus::Error::MethodError(name, ..) if name.ends_with(systemd_error))
}

fn holds(unit: &str, pid: i32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/cgroup")).is_ok_and(|groups| groups.contains(unit))
}

#[test]
fn any_login_name_makes_a_unit_name() {
    assert_eq!(fit_for_a_name("CORP\\zoë.b@x *"), "CORP_zo_.b_x__");
    assert_eq!(fit_for_a_name(&"a".repeat(300)).len(), 32);
}
