//! What a person's latest `stib` calls had of their login. It takes the place of what a card kept
//! from a login that has ended.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::environment::{Environment, passed_on};
use crate::sys::logins;
use crate::sys::paths::{self, Lookup};

/// What each of these names may end with the login.
pub const OF_LOGIN: [&str; 14] = [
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
/// Programs do better with their defaults than with one of these that is gone.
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
    /// The proxies and certificates, for a notification of another person's card.
    pub network: Environment,
    /// Where temporary folders on `PATH` led, by their [`without_numbers`].
    folders: BTreeMap<String, String>,
}

fn file(lookup: Lookup) -> PathBuf {
    paths::state_folder_of(lookup).join("login.json")
}

/// The same for each shell's folder of one tool, since those differ by a pid and a time.
fn without_numbers(folder: &str) -> String {
    folder.replace(|letter: char| letter.is_ascii_digit(), "")
}

impl LatestLogin {
    /// A damaged file counts as none, and the next call replaces it.
    pub fn load(lookup: Lookup) -> Self {
        let text = std::fs::read(file(lookup)).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    /// The record after a call from the shell that `lookup` reads. A call from cron, or from an old
    /// pane of tmux, does not displace what still works.
    pub fn after_call(&self, lookup: Lookup) -> Self {
        let mut next = self.clone();
        for name in OF_LOGIN {
            let is_alive = |value: &str| logins::is_alive(name, value, lookup);
            let old = self.variables.get(name);
            // A server may yet start where none is, but a runtime folder comes with the login.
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
            .filter_map(|folder| Some((without_numbers(folder), logins::lasting(folder, lookup)?)))
            .collect();
        if !folders.is_empty() {
            next.folders = folders;
        }
        next
    }

    pub fn save(&self, lookup: Lookup) -> io::Result<()> {
        let file = file(lookup);
        if super::is_anothers(&file) {
            return Ok(());
        }
        super::write_private(&file, &serde_json::to_string(self)?)
    }

    /// Replaces what has ended among `variables`. `stand_ins` come first for folders on `PATH`.
    pub fn renew(&self, variables: &mut Environment, stand_ins: &BTreeMap<String, String>) {
        for name in OF_LOGIN {
            let lookup = |name: &str| variables.get(name).cloned();
            let is_alive = |value: &str| logins::is_alive(name, value, &lookup);
            let Some(own) = lookup(name) else {
                continue;
            };
            let (latest, has_default) = (self.variables.get(name), WITH_DEFAULT.contains(&name));
            // A server is not called just to learn that there is no other.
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
                let stand_in = stand_ins.get(folder);
                let stand_in = stand_in.or_else(|| self.folders.get(&without_numbers(folder)));
                let stand_in = stand_in.filter(|_| !Path::new(folder).exists());
                stand_in.map_or(folder, String::as_str)
            });
            *path = folders.collect::<Vec<_>>().join(":");
        }
    }
}
