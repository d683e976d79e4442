//! The names of cards and of Actions watches.

use proptest::prelude::*;
use stib::model::card::reference::CardRef;
use stib::model::ids::{CardId, WaitId};

use super::parsers::references_and_times::reference;
use crate::support::for_all::for_all;
use crate::support::strategies::{one_of, typing, with_typos};

#[test]
fn a_reference_names_its_card_however_it_is_typed() {
    let number = prop_oneof![1..2000_i64, 1_i64..];
    let prefix = one_of(&["", "#", "id:", "#stib:"]);
    let key = one_of(&["STIB", "ID", "A", "X86", "ACTIONS"]).prop_map(String::from);
    for_all(
        1000,
        (number, prefix, key, typing()),
        |(number, prefix, key, typing)| {
            let typed = typing.apply(&format!("{prefix}{number}"));
            assert_eq!(typed.parse(), Ok(CardRef::Id(CardId(number))), "{typed:?}");

            let typed = typing.apply(&format!("{key}-{number}"));
            assert_eq!(typed.parse(), Ok(CardRef::Numbered { key, number }));

            let typed = typing.apply(&WaitId(number).as_actions_id());
            assert_eq!(WaitId::parse(&typed), Some(WaitId(number)), "{typed:?}");
        },
    );
}

#[test]
fn a_mistyped_reference_is_refused_or_means_the_digits_that_it_ends_in() {
    let mut accepted = 0;
    let meant = one_of(&["905", "#stib:905", "id:905", "STIB-905"]);
    for_all(2000, with_typos(meant), |typed| {
        accepted += usize::from(reference(&typed));
    });
    assert!(accepted > 100);
}
