//! Reading, merging and cleaning up a card's work: what `diff`, `merge`, `clean` and the lists' line
//! counts are made of. Start at `work`.

mod branches;
pub mod cleaning;
pub mod destination;
mod history;
pub mod line_counts;
mod merge_checks;
pub mod merging;
pub mod pager;
pub mod repositories;
mod squash_records;
mod squashes;
pub mod work;
