//! Limits on spending, as a person types them on the command line or in their settings.

use std::str::FromStr;

use serde::Deserialize;

use crate::model::agent::Dollars;
use crate::model::text::trimmed;

/// The word for no limit.
const NONE: &str = "none";

/// Such as `5`, `$2.50` or `none`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct CostLimit(pub Option<Dollars>);

/// Such as `500000`, `500k`, `1.5M` or `none`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct TokenLimit(pub Option<u64>);

impl FromStr for CostLimit {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let typed = trimmed(typed).to_lowercase();
        let amount = number(typed.trim_start_matches('$').trim_end_matches("usd"));
        match amount.and_then(|amount| Dollars::try_from(amount).ok()) {
            Some(dollars) if dollars.nanos > 0 => Ok(Self(Some(dollars))),
            _ if typed == NONE => Ok(Self(None)),
            _ => Err("give US dollars above zero, as in 5 or 0.50, or none"),
        }
    }
}

impl FromStr for TokenLimit {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let typed = trimmed(typed).to_lowercase();
        let tokens = [("k", 1e3), ("m", 1e6), ("", 1.0)]
            .into_iter()
            .find_map(|(suffix, unit)| Some(number(typed.strip_suffix(suffix)?)? * unit));
        match tokens {
            Some(tokens) if tokens >= 1.0 => Ok(Self(Some(tokens.round() as u64))),
            _ if typed == NONE => Ok(Self(None)),
            _ => Err("give a number of tokens above zero, as in 500k or 2M, or none"),
        }
    }
}

/// A comma is refused, since `1,500` is two different numbers in different countries.
fn number(typed: &str) -> Option<f64> {
    let number: f64 = typed.trim().replace('_', "").parse().ok()?;
    number.is_finite().then_some(number)
}

/// A setting may be a string or a number.
fn parse_setting<T: FromStr>(value: toml::Value) -> Result<T, T::Err> {
    match value {
        toml::Value::String(text) => text.parse(),
        other => other.to_string().parse(),
    }
}

impl TryFrom<toml::Value> for CostLimit {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        parse_setting(value)
    }
}

impl TryFrom<toml::Value> for TokenLimit {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        parse_setting(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_spellings_give_the_same_limit() {
        let cost = |typed: &str| {
            typed
                .parse::<CostLimit>()
                .map(|limit| limit.0.map(f64::from))
        };
        for typed in ["2.5", "$2.50", " 2.5 USD\r\n", "\u{feff}2.5"] {
            assert_eq!(cost(typed), Ok(Some(2.5)), "{typed}");
        }
        for typed in ["1500000", "1_500_000", "1500k", "1.5M", " 1.5 m"] {
            assert_eq!(typed.parse(), Ok(TokenLimit(Some(1_500_000))), "{typed}");
        }
        assert_eq!(cost("None"), Ok(None));
        assert_eq!("none".parse(), Ok(TokenLimit(None)));
        for typed in ["", "0", "-1", "1,500", "inf", "nan", "5 euro", "k"] {
            assert!(cost(typed).is_err(), "{typed}");
            assert!(typed.parse::<TokenLimit>().is_err(), "{typed}");
        }
    }
}
