//! The names of cards and of Actions watches.

use stib::model::card::reference::CardRef;
use stib::model::ids::{CardId, WaitId};

use crate::support::random::{
    assert_no_control_characters, for_seeds, pick, with_random_case_and_padding, with_typos,
};

const PREFIXES: [&str; 4] = ["", "#", "id:", "#stib:"];

fn number(random: &mut fastrand::Rng) -> i64 {
    (random.i64(1..) >> random.u32(..63)).max(1)
}

#[test]
fn a_reference_names_its_card_however_it_is_typed() {
    for_seeds(1000, |random| {
        let (number, prefix) = (number(random), pick(random, &PREFIXES));
        let typed = with_random_case_and_padding(random, &format!("{prefix}{number}"));
        assert_eq!(typed.parse(), Ok(CardRef::Id(CardId(number))), "{typed:?}");

        let key = String::from(pick(random, &["STIB", "ID", "A", "X86", "ACTIONS"]));
        let typed = with_random_case_and_padding(random, &format!("{key}-{number}"));
        assert_eq!(typed.parse(), Ok(CardRef::Numbered { key, number }));

        let typed = with_random_case_and_padding(random, &WaitId(number).as_actions_id());
        assert_eq!(WaitId::parse(&typed), Some(WaitId(number)), "{typed:?}");
    });
}

#[test]
fn a_mistyped_reference_is_refused_or_means_the_digits_that_it_ends_in() {
    let mut accepted = 0;
    for_seeds(3000, |random| {
        let meant = pick(random, &["905", "#stib:905", "id:905", "STIB-905"]);
        let typed = with_typos(random, meant);
        match typed.parse() {
            Ok(CardRef::Id(CardId(number)) | CardRef::Numbered { number, .. }) => {
                let last = typed
                    .split(|c: char| !c.is_ascii_digit())
                    .rfind(|digits| !digits.is_empty());
                assert_eq!(last.unwrap().parse(), Ok(number), "{typed:?}");
                accepted += 1;
            }
            Err(refusal) => assert_no_control_characters(&refusal.to_string()),
        }
    });
    assert!(accepted > 100);
}
