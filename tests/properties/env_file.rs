//! The `env` file, with the characters that mean something to it or to a shell.

use super::parsers::env_file::check;
use crate::support::for_all::for_all;
use crate::support::strategies::text_of;

#[test]
fn any_value_reads_back_and_no_other_variable_changes() {
    let pieces =
        Vec::from_iter("A=|export |a| |'|\"|\\|$|#|=|\n|\r|\t|é|!|`|^|\u{feff}".split('|'));
    for_all(1000, text_of(&pieces, 12), |text| check(text.as_bytes()));
}
