//! The name of a unit, and which manager it belongs to.

use std::fmt;

use crate::model::refusal::Refusal;
use crate::model::text::{shorten, trimmed};

const NAME_BYTES: usize = 255;
const TYPES: [&str; 11] = [
    "service",
    "socket",
    "target",
    "device",
    "mount",
    "automount",
    "swap",
    "timer",
    "path",
    "slice",
    "scope",
];

#[derive(Debug, Clone)]
pub struct UnitName {
    /// With its type, as in `nginx.service`.
    pub name: String,
    /// The unit is one of the person's own manager.
    pub is_users: bool,
}

impl UnitName {
    /// A name with no type is a service's, as for `systemctl`. Patterns are refused.
    pub fn new(typed: &str, is_users: bool) -> Result<Self, Refusal> {
        let typed = trimmed(typed);
        let name = match typed
            .rsplit_once('.')
            .map(|(stem, kind)| (stem, kind.to_lowercase()))
        {
            Some((stem, kind)) if TYPES.contains(&kind.as_str()) => format!("{stem}.{kind}"),
            _ => format!("{typed}.service"),
        };
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || r":-_.\@".contains(c);
        if name.len() > NAME_BYTES || name.starts_with(['.', '@']) || !name.chars().all(is_allowed)
        {
            return Err(Refusal::WaitInvalid(format!(
                "\"{}\" is not the name of a unit. Give one name, such as nginx or backup.timer",
                shorten(typed, 40)
            )));
        }
        Ok(Self { name, is_users })
    }

    /// The refusal of a unit that systemd does not know.
    pub fn not_found(&self) -> String {
        let (flag, other) = match self.is_users {
            true => (" --user", "For one of the system's, leave out --user"),
            false => ("", "For one of your own, add --user"),
        };
        format!("there is no {self}. `systemctl{flag} list-units --all` shows the units. {other}")
    }
}

impl fmt::Display for UnitName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whose = if self.is_users { "user " } else { "" };
        write!(f, "{whose}unit {}", self.name)
    }
}

#[test]
fn a_name_is_completed_as_systemctl_does_and_is_never_a_pattern() {
    for (typed, name) in [
        (" nginx\r", "nginx.service"),
        ("php8.2-fpm", "php8.2-fpm.service"),
        ("backup.Timer", "backup.timer"),
        (r"job@a\x2db", r"job@a\x2db.service"),
    ] {
        assert_eq!(UnitName::new(typed, false).unwrap().name, name);
    }
    for typed in ["", "*", "a b", "a/b", "$(id)", &"a".repeat(250)] {
        assert!(UnitName::new(typed, false).is_err(), "{typed}");
    }
}
