//! The tokens and the money that an agent reports having used.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A figure is `None` until the agent has reported it. No token is in two of the counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Usage {
    /// Input that was not read from the provider's cache.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Input that was read from the provider's cache.
    pub cached_tokens: Option<u64>,
    pub cost_usd: Option<Dollars>,
}

/// Figures stop growing at the largest whole number that every reader of JSON keeps exact.
const LARGEST_FIGURE: u64 = (1 << 53) - 1;

impl Usage {
    pub fn plus(self, other: Self) -> Self {
        self.combine(other, |own, other| sum([own, other]))
    }

    /// By how much each figure exceeds that of `other`.
    pub fn minus(self, other: Self) -> Self {
        self.combine(other, |own, other| {
            Some(own?.saturating_sub(other.unwrap_or(0)))
        })
    }

    /// Takes the figures that are missing from `other`.
    pub fn or(self, other: Self) -> Self {
        self.combine(other, Option::or)
    }

    fn combine(self, other: Self, each: fn(Option<u64>, Option<u64>) -> Option<u64>) -> Self {
        let nanos = |usage: Self| usage.cost_usd.map(|cost| cost.nanos);
        Self {
            input_tokens: each(self.input_tokens, other.input_tokens),
            output_tokens: each(self.output_tokens, other.output_tokens),
            cached_tokens: each(self.cached_tokens, other.cached_tokens),
            cost_usd: each(nanos(self), nanos(other)).map(|nanos| Dollars { nanos }),
        }
    }

    /// The tokens of all three sorts.
    pub fn tokens(self) -> Option<u64> {
        sum([self.input_tokens, self.output_tokens, self.cached_tokens])
    }
}

/// The sum of the figures that are reported, if any is.
fn sum<const N: usize>(figures: [Option<u64>; N]) -> Option<u64> {
    let sum = figures.into_iter().flatten().reduce(u64::saturating_add)?;
    Some(sum.min(LARGEST_FIGURE))
}

/// An amount of US dollars, which is a number in JSON. It is kept in billionths, so that sums are exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "f64", into = "f64")]
pub struct Dollars {
    pub nanos: u64,
}

const NANOS_PER_DOLLAR: f64 = 1e9;

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        let nanos = (dollars * NANOS_PER_DOLLAR).round() as u64;
        match dollars.is_finite() && dollars >= 0.0 {
            true => Ok(Self { nanos }),
            false => Err("an amount of dollars cannot be negative"),
        }
    }
}

impl From<Dollars> for f64 {
    fn from(dollars: Dollars) -> Self {
        dollars.nanos as f64 / NANOS_PER_DOLLAR
    }
}

/// Such as `$1.20`, or `$0.0042` for less than a cent.
impl fmt::Display for Dollars {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let dollars = f64::from(*self);
        let digits = if dollars > 0.0 && dollars < 0.01 {
            4
        } else {
            2
        };
        write!(formatter, "${dollars:.digits$}")
    }
}

/// A number of tokens for people to read, such as `950`, `12.3k` or `2M`.
pub fn format_tokens(tokens: u64) -> String {
    let (unit, suffix) = match tokens {
        ..1000 => (1.0, ""),
        1000..999_950 => (1e3, "k"),
        _ => (1e6, "M"),
    };
    format!("{}{suffix}", (tokens as f64 / unit * 10.0).round() / 10.0)
}
