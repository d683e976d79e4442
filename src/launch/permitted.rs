//! The accounts that the system service runs things as.

use std::ffi::CString;
use std::path::Path;

use nix::unistd::{Group, User, getgrouplist};

use crate::config::service::Accounts;
use crate::model::ids::Uid;
use crate::sys::{accounts, paths};

/// The lowest uid of a person's account, unless `/etc/login.defs` says otherwise.
const DEFAULT_UID_MIN: u32 = 1000;
const NOBODY: u32 = 65534;

/// Returns the account, if it is an ordinary person's or root's configuration names it. Only root
/// can see expiry, so the spawner refuses some accounts that the daemon accepts.
pub fn check(uid: Uid, settings: &Accounts) -> Result<User, String> {
    let user = listed(uid, settings)?;
    let read = |file| std::fs::read_to_string(file).unwrap_or_default();
    let today = jiff::Timestamp::now().as_second() / 86_400;
    let why_not_ordinary =
        why_not_ordinary(uid, &user.shell, &read("/etc/login.defs")).or_else(|| {
            has_expired(&user.name, &read("/etc/shadow"), today).then_some("an expired account")
        });
    match why_not_ordinary.filter(|_| !settings.also_allow.contains(&user.name)) {
        None => Ok(user),
        Some(what) => Err(format!(
            "the system service runs nothing as {}, which is {what}. Use an ordinary account, or have \
             the admin list it under [accounts] also_allow in {}",
            user.name,
            paths::SYSTEM_CONFIG
        )),
    }
}

/// Returns the account, unless `[accounts] only` excludes it.
pub fn listed(uid: Uid, settings: &Accounts) -> Result<User, String> {
    let user = accounts::find(uid).map_err(|error| error.to_string())?;
    let names_user = |entry: &String| match entry.trim().strip_prefix('@') {
        Some(group) => is_member(&user, group).unwrap_or(false),
        None => entry.trim() == user.name,
    };
    let is_listed = |only: &Vec<String>| only.iter().any(names_user);
    if settings.only.as_ref().is_none_or(is_listed) || settings.also_allow.contains(&user.name) {
        return Ok(user);
    }
    Err(format!(
        "{} may not use this machine's Stib service. Ask the admin to list you under [accounts] only in {}",
        user.name,
        paths::SYSTEM_CONFIG
    ))
}

fn is_member(user: &User, group: &str) -> Option<bool> {
    let groups = getgrouplist(&CString::new(user.name.as_str()).ok()?, user.gid).ok()?;
    Some(groups.contains(&Group::from_name(group).ok()??.gid))
}

/// The entries of `settings` that name no user or group.
pub fn unknown_names(settings: &Accounts) -> impl Iterator<Item = &String> {
    let is_unknown = |entry: &&String| match entry.trim().strip_prefix('@') {
        Some(group) => !matches!(Group::from_name(group), Ok(Some(_))),
        None => accounts::named(entry.trim()).is_none(),
    };
    let entries = settings.only.iter().flatten().chain(&settings.also_allow);
    entries.filter(is_unknown)
}

/// Describes the account if it is not an ordinary person's.
fn why_not_ordinary(uid: Uid, shell: &Path, login_defs: &str) -> Option<&'static str> {
    let uid_min = login_defs
        .lines()
        .find_map(|line| line.trim().strip_prefix("UID_MIN")?.trim().parse().ok());
    if uid == Uid::ROOT {
        Some("the superuser")
    } else if uid.0 < uid_min.unwrap_or(DEFAULT_UID_MIN) || uid.0 == NOBODY {
        Some("a system account")
    } else if shell.ends_with("nologin") || shell.ends_with("false") {
        Some("an account that cannot log in")
    } else {
        None
    }
}

fn has_expired(name: &str, shadow: &str, today: i64) -> bool {
    let entry = shadow
        .lines()
        .find(|line| line.split(':').next() == Some(name));
    let expiry = entry.and_then(|line| line.split(':').nth(7)?.parse::<i64>().ok());
    expiry.is_some_and(|day| (0..=today).contains(&day))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_person_who_can_log_in_is_permitted() {
        let permitted = |uid, shell, login_defs| {
            why_not_ordinary(Uid(uid), Path::new(shell), login_defs).is_none()
        };
        assert!(permitted(1000, "/bin/bash", ""));
        assert!(permitted(500, "/bin/sh", "# UID_MIN 9\nUID_MIN\t 500\n"));
        assert!(!permitted(0, "/bin/bash", "UID_MIN 0"));
        assert!(!permitted(999, "/bin/bash", ""));
        assert!(!permitted(NOBODY, "/bin/bash", ""));
        assert!(!permitted(1000, "/usr/sbin/nologin", ""));
    }

    #[test]
    fn an_account_expires_on_its_day() {
        let shadow = "ab:x:1:0:9:7::100:\na:x:1:0:9:7:::\n";
        assert!(has_expired("ab", shadow, 100));
        assert!(!has_expired("ab", shadow, 99));
        assert!(!has_expired("a", shadow, 100));
    }
}
