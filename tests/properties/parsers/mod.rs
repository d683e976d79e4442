//! What must hold of each of Stib's parsers for any bytes at all. The targets in `fuzz/` call these
//! checks, starting from the files in `samples/`, and so do the property tests.

pub mod agent_lines;
pub mod env_file;
pub mod frames;
pub mod gh_actions;
pub mod gh_pulls;
pub mod github;
pub mod log_excerpt;
pub mod references_and_times;

#[track_caller]
pub fn assert_no_control_characters(line: &str) {
    let acts = |c: char| (c.is_control() && c != '\t') || "\u{2028}\u{202e}\u{feff}".contains(c);
    assert!(!line.contains(acts), "{line:?}");
}
