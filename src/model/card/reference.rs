//! The ways to name a card.

use std::str::FromStr;

use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::model::text::{shorten, trimmed};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CardRef {
    Id(CardId),
    Numbered { key: String, number: i64 },
}

impl FromStr for CardRef {
    type Err = Refusal;

    fn from_str(typed: &str) -> Result<Self, Refusal> {
        let text = trimmed(typed).to_ascii_uppercase();
        let bare = text.strip_prefix('#').unwrap_or(&text);
        let id = ["STIB:", "ID:"]
            .iter()
            .find_map(|prefix| bare.strip_prefix(prefix))
            .unwrap_or(bare);
        if let Some(id) = number(id) {
            return Ok(Self::Id(CardId(id)));
        }
        bare.split_once('-')
            .filter(|(key, _)| is_key(key))
            .and_then(|(key, digits)| {
                Some(Self::Numbered {
                    key: key.into(),
                    number: number(digits)?,
                })
            })
            .ok_or_else(|| Refusal::ReferenceInvalid(shorten(typed, 40)))
    }
}

pub fn is_key(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric())
}

fn number(digits: &str) -> Option<i64> {
    let all_digits = digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| all_digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_names_its_card() {
        for typed in [
            "905",
            "#905",
            "id:905",
            "ID:905",
            "#stib:905",
            " #STIB:905\n",
        ] {
            assert_eq!(typed.parse(), Ok(CardRef::Id(CardId(905))), "{typed}");
        }
        let numbered = CardRef::Numbered {
            key: "STIB".into(),
            number: 12,
        };
        assert_eq!("stib-12".parse(), Ok(numbered));
    }

    #[test]
    fn anything_else_is_refused() {
        for typed in [
            "",
            "#",
            "-5",
            "+5",
            "stib-",
            "9-9",
            "a b-1",
            "99999999999999999999",
        ] {
            assert!(typed.parse::<CardRef>().is_err(), "{typed}");
        }
    }
}
