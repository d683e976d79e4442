//! A project and its columns, as text.

use super::layout::{fields, indent_rest, lines, path};
use super::output::{BOLD, DIM, NOTABLE, paint};
use crate::api::replies::{ColumnView, ProjectView};

pub fn details(project: &ProjectView) -> String {
    let agent = project.agent.map(|card| format!("card {card}"));
    let details = fields([
        ("path", path(&project.path)),
        ("members", project.members.join(", ")),
        ("agent", agent.unwrap_or_default()),
        ("columns", columns(project)),
    ]);
    lines([paint(BOLD, format!("project {}", project.key)), details])
}

/// The project's columns. Each prompt is shown in full, since a member reads it here before
/// accepting it.
pub fn columns(project: &ProjectView) -> String {
    let how_to_accept = format!(
        "  not sent to your cards until you run: stib projects accept {}",
        project.key
    );
    let column = |column: &ColumnView| {
        let kind = match (column.active, column.hand_off) {
            (true, true) => "active, hands off",
            (true, false) => "active",
            (false, _) => "passive",
        };
        let heading = format!("{} {}", column.name, paint(DIM, format!("({kind})")));
        let prompt = column.prompt.as_ref();
        let prompt = prompt.map(|prompt| format!("  prompt: {}", indent_rest(prompt, 10)));
        let unaccepted = (!column.accepted).then(|| paint(NOTABLE, &how_to_accept));
        lines([heading].into_iter().chain(prompt).chain(unaccepted))
    };
    lines(project.columns.iter().map(column))
}
