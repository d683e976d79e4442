//! Logging: to the journal under systemd, with fields such as `STIB_CARD`, and else to stderr.

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

pub fn start(program: &str) {
    let journal = super::variable("JOURNAL_STREAM")
        .and(super::variable("SYSTEMD_EXEC_PID"))
        .filter(|pid| *pid == std::process::id().to_string())
        .and_then(|_| tracing_journald::layer().ok())
        .map(|layer| {
            layer
                .with_field_prefix(Some("STIB".into()))
                .with_syslog_identifier(program.into())
        });
    let stderr = journal.is_none().then(|| {
        let layer = tracing_subscriber::fmt::layer();
        layer
            .with_target(false)
            .with_writer(std::io::stderr)
            .log_internal_errors(false)
    });
    let ours = Targets::new().with_target("stib", LevelFilter::INFO);
    tracing_subscriber::registry()
        .with(ours)
        .with(journal)
        .with(stderr)
        .init();
}
