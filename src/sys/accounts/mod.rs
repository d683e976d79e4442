//! Unix accounts.

mod history;
pub mod identity;
pub mod observer;

use std::io;
use std::ops::Range;

use nix::unistd::User;

use crate::model::environment::Environment;
use crate::model::ids::Uid;

/// The uids under which the system service keeps removed accounts' state. Nothing runs as one of
/// them.
pub const SPARE_UIDS: Range<u32> = 4_294_900_001..u32::MAX - 1;

const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub fn current() -> Uid {
    Uid(nix::unistd::geteuid().as_raw())
}

pub fn find(uid: Uid) -> io::Result<User> {
    User::from_uid(uid.0.into())?
        .ok_or_else(|| io::Error::other(format!("there is no account with the id {uid}")))
}

/// The login name, or the number where there is no account, as in many containers.
pub fn name(uid: Uid) -> String {
    find(uid).map_or_else(|_| uid.to_string(), |user| user.name)
}

pub fn named(name: &str) -> Option<Uid> {
    Some(Uid(User::from_name(name).ok()??.uid.as_raw()))
}

/// The variables that a login would set.
pub fn basic_variables(uid: Uid) -> Environment {
    let mut variables = Environment::from([("PATH".into(), USUAL_PATH.into())]);
    if let Ok(user) = find(uid) {
        variables.extend([
            ("HOME".into(), user.dir.to_string_lossy().into_owned()),
            ("SHELL".into(), user.shell.to_string_lossy().into_owned()),
            ("USER".into(), user.name.clone()),
            ("LOGNAME".into(), user.name),
        ]);
    }
    variables
}
