//! The login variables that a person's latest `stib` calls had, such as `SSH_AUTH_SOCK`. They
//! replace the values that a card saved from a login that has since ended.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::environment::{Environment, passed_on};
use crate::sys::logins;
use crate::sys::paths::{self, Lookup};

/// Variables that name a socket, file or folder which may disappear when the login ends.
pub const LOGIN_VARIABLES: [&str; 14] = [
    "XDG_RUNTIME_DIR",
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "GNOME_KEYRING_CONTROL",
    "KRB5CCNAME",
    "DISPLAY",
    "XAUTHORITY",
    "WAYLAND_DISPLAY",
    "SWAYSOCK",
    "I3SOCK",
    "TMPDIR",
    "TMP",
    "TEMP",
    "TEMPDIR",
];
/// Variables that are better unset than stale, since programs have a default for them.
const WITH_DEFAULT: [&str; 5] = ["KRB5CCNAME", "TMPDIR", "TMP", "TEMP", "TEMPDIR"];

pub const CERTIFICATE_FILES: [&str; 4] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
];
pub const CERTIFICATE_FOLDERS: &str = "SSL_CERT_DIR";
const PROXIES: [&str; 8] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LatestLogin {
    pub variables: Environment,
    /// The proxy and certificate variables, for sending a notification about another person's card.
    pub network: Environment,
    /// The permanent folder that each temporary folder on `PATH` linked to, keyed by
    /// [`without_numbers`].
    folders: BTreeMap<String, String>,
}

fn file(lookup: Lookup) -> PathBuf {
    paths::state_folder_of(lookup).join("login.json")
}

/// A key that is equal for all per-shell folders of one tool, which differ only by a pid and a
/// time.
fn without_numbers(folder: &str) -> String {
    folder.replace(|letter: char| letter.is_ascii_digit(), "")
}

impl LatestLogin {
    /// A damaged file counts as none, and the next call replaces it.
    pub fn load(lookup: Lookup) -> Self {
        let text = std::fs::read(file(lookup)).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    /// Returns this record updated from the shell that `lookup` reads. A call from cron, or from an
    /// old tmux pane, does not replace a value that still works.
    pub fn after_call(&self, lookup: Lookup) -> Self {
        let mut next = self.clone();
        for name in LOGIN_VARIABLES {
            let is_alive = |value: &str| logins::is_alive(name, value, lookup);
            let old = self.variables.get(name);
            // A server may start later at a dead address, but a runtime folder exists from the
            // login on.
            let may_come = || name != "XDG_RUNTIME_DIR" && old.is_none_or(|old| !is_alive(old));
            if let Some(new) = lookup(name)
                && old != Some(&new)
                && (is_alive(&new) || may_come())
            {
                next.variables.insert(name.into(), new);
            }
        }
        let network = PROXIES.into_iter().chain(CERTIFICATE_FILES);
        let network = network.chain([CERTIFICATE_FOLDERS]);
        let network = network.filter_map(|name| Some((name.into(), lookup(name)?)));
        next.network = passed_on(&network.collect());
        let path = lookup("PATH").unwrap_or_default();
        let folders: BTreeMap<_, _> = (path.split(':'))
            .filter_map(|folder| {
                Some((
                    without_numbers(folder),
                    logins::permanent_path(folder, lookup)?,
                ))
            })
            .collect();
        if !folders.is_empty() {
            next.folders = folders;
        }
        next
    }

    pub fn save(&self, lookup: Lookup) -> io::Result<()> {
        let file = file(lookup);
        if super::belongs_to_another_user(&file) {
            return Ok(());
        }
        super::write_private(&file, &serde_json::to_string(self)?)
    }

    /// Replaces the stale values among `variables`. For a missing folder on `PATH`,
    /// `path_fallbacks` is tried before this record.
    pub fn replace_stale(
        &self,
        variables: &mut Environment,
        path_fallbacks: &BTreeMap<String, String>,
    ) {
        for name in LOGIN_VARIABLES {
            let lookup = |name: &str| variables.get(name).cloned();
            let is_alive = |value: &str| logins::is_alive(name, value, &lookup);
            let Some(own) = lookup(name) else {
                continue;
            };
            let (latest, has_default) = (self.variables.get(name), WITH_DEFAULT.contains(&name));
            // With no other value to switch to, skip the check, which would connect to a server.
            if (!has_default && latest.is_none_or(|latest| *latest == own)) || is_alive(&own) {
                continue;
            }
            match latest.filter(|latest| !has_default || is_alive(latest)) {
                Some(latest) => variables.insert(name.into(), latest.clone()),
                None => variables.remove(name),
            };
        }
        if let Some(path) = variables.get_mut("PATH") {
            let folders = path.split(':').map(|folder| {
                let path_fallback = path_fallbacks.get(folder);
                let path_fallback =
                    path_fallback.or_else(|| self.folders.get(&without_numbers(folder)));
                let path_fallback = path_fallback.filter(|_| !Path::new(folder).exists());
                path_fallback.map_or(folder, String::as_str)
            });
            *path = folders.collect::<Vec<_>>().join(":");
        }
    }
}
