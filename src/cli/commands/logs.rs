//! `stib logs`: a card's conversation, so far or as it goes on.

use serde_json::json;

use crate::api::calls::Call;
use crate::api::replies::LogPage;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::lines;
use crate::cli::render::log;
use crate::cli::render::output::{Output, is_closed};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::agent::Entry;

pub fn logs(card: Option<String>, follows: bool, tail: Option<usize>, output: Output) -> Outcome {
    let mut daemon = Daemon::find()?;
    if follows && tail.is_none() {
        return follow(&mut daemon, card, output);
    }
    let (entries, cursor) = last_entries(&mut daemon, &card, tail.unwrap_or(usize::MAX))?;
    if follows {
        print_each(&entries, output);
        return follow_from(&mut daemon, card, cursor, output);
    }
    let text = lines(entries.iter().map(log::entry));
    Ok(Printed::new(entries, text))
}

/// The last `most` entries, and the cursor after them.
fn last_entries(
    daemon: &mut Daemon,
    card: &Option<String>,
    most: usize,
) -> Result<(Vec<Entry>, Option<u64>), Failure> {
    let (mut entries, mut cursor) = (Vec::new(), None);
    loop {
        let page: LogPage = daemon.call(&Call::Logs {
            card: card.clone(),
            cursor,
            follow: None,
        })?;
        if page.entries.is_empty() {
            return Ok((entries, cursor));
        }
        entries.extend(page.entries);
        entries.drain(..entries.len().saturating_sub(most));
        cursor = Some(page.cursor);
    }
}

/// Prints each entry as it comes, until the card is done or parked.
pub fn follow(daemon: &mut Daemon, card: Option<String>, output: Output) -> Outcome {
    follow_from(daemon, card, None, output)
}

fn follow_from(
    daemon: &mut Daemon,
    card: Option<String>,
    mut cursor: Option<u64>,
    output: Output,
) -> Outcome {
    loop {
        let call = Call::Logs {
            card: card.clone(),
            cursor,
            follow: Some(true),
        };
        let Some(page) = daemon.call_until::<LogPage>(&call, None)? else {
            continue;
        };
        print_each(&page.entries, output);
        if is_closed() {
            return Ok(Printed::nothing());
        }
        if let Some(reason) = page.ended {
            return Ok(Printed::new(
                json!({"ended": reason}),
                format!("the card is {reason}"),
            ));
        }
        cursor = Some(page.cursor);
    }
}

fn print_each(entries: &[Entry], output: Output) {
    for entry in entries {
        output.print(&Printed::new(entry, log::entry(entry)));
    }
}
