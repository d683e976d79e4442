//! `stib doctor`: runs the checks and prints them.

use serde_json::json;

use crate::api::checks::{Check, Health};
use crate::cli::caller::environment;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::lines;
use crate::cli::render::output::{BAD, BOLD, DIM, GOOD, NOTABLE, paint};
use crate::client::failure::{FAILED, UNREACHABLE};
use crate::doctor;
use crate::model::text::count;

pub fn doctor() -> Outcome {
    let (checks, has_reached_daemon) = doctor::daemon::examine(environment::for_storing);
    let exit = if has_reached_daemon {
        FAILED
    } else {
        UNREACHABLE
    };
    let is_healthy = checks.iter().all(|check| check.status != Health::Fault);
    let data = json!({"healthy": is_healthy, "checks": checks});
    Ok(Printed {
        exit: if is_healthy { 0 } else { exit },
        ..Printed::new(data, report(&checks))
    })
}

fn report(checks: &[Check]) -> String {
    let (status_width, name_width) = ("warning  ".len(), "notifications  ".len());
    let mut text = Vec::new();
    for check in checks {
        let style = match check.status {
            Health::Ok => GOOD,
            Health::Warning => NOTABLE,
            Health::Fault => BAD,
            Health::Skipped => DIM,
        };
        let status = paint(style, format!("{:status_width$}", check.status.to_string()));
        text.push(format!(
            "{status}{:name_width$}{}",
            check.name.to_string(),
            check.message
        ));
        let label = format!("{:status_width$}{:>name_width$}", "", "fix  ");
        text.extend(check.fix.iter().map(|fix| paint(BOLD, &label) + fix));
    }
    let number = |status| checks.iter().filter(|check| check.status == status).count();
    let (faults, warnings) = (number(Health::Fault), number(Health::Warning));
    let tally = format!(
        "\n{}, {}",
        count(faults, "fault"),
        count(warnings, "warning")
    );
    lines(text.into_iter().chain([tally]))
}
