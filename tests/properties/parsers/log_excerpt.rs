//! Any log gives a safe and small excerpt, wherever the pipe cuts it.

use stib::excerpt::GAP;
use stib::sources::github::actions::logs::excerpt::{Excerpt, LINE_BYTES};
use stib::sources::github::actions::runs::Step;
use stib::sources::github::actions::target::LONGEST_TAIL;

use super::assert_no_control_characters;

const CAUSE_BYTES: usize = 9000;

pub fn check(log: &[u8]) {
    check_in_pieces(log, Vec::from_iter(log.chunks(1 + log.len() % 50)));
}

pub fn check_in_pieces(log: &[u8], pieces: Vec<&[u8]>) {
    let time = "2026-01-01T00:00:15Z".parse().ok();
    let step = Step {
        name: "Test".into(),
        started_at: time,
        completed_at: time,
    };
    for failed_step in [None, Some(&step)] {
        let [whole, cut] = [&[log], &pieces[..]].map(|pieces| {
            let mut excerpt = Excerpt::new(failed_step);
            pieces.iter().for_each(|piece| excerpt.feed(piece));
            excerpt.finish_with_cause()
        });
        assert_eq!(whole, cut);
        let (tail, cause) = whole;
        assert!(tail.len() <= LONGEST_TAIL);
        assert!(
            tail.iter()
                .all(|line| line.len() <= LINE_BYTES + " [truncated]".len())
        );
        let lines = cause.with_last(&[]);
        let shown = lines.iter().filter(|line| *line != GAP);
        assert!(shown.map(String::len).sum::<usize>() <= CAUSE_BYTES);
        for line in cause.with_last(&tail) {
            assert_no_control_characters(&line);
        }
    }
}
