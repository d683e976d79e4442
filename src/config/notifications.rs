//! `[notifications]` in a person's `config.toml`.

use http::Uri;
use serde::Deserialize;

use crate::model::delivery::notification::{Notification, NotificationKind};

/// Where a person is notified.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Channels {
    pub desktop: bool,
    pub ntfy: Option<Topic>,
    /// Whether a request on ntfy has buttons.
    pub answers: bool,
    pub webhook: Option<Endpoint>,
    pub only: Option<Only>,
}

impl Default for Channels {
    fn default() -> Self {
        Self {
            desktop: true,
            ntfy: None,
            answers: false,
            webhook: None,
            only: None,
        }
    }
}

impl Channels {
    /// Whether the desktop and the phone are to show `notification`.
    pub fn wants(&self, notification: &Notification) -> bool {
        let word = match notification.kind {
            NotificationKind::Success if !notification.done => "waiting",
            NotificationKind::Success => "finished",
            NotificationKind::Error => "error",
            NotificationKind::NeedsAnswer => "needs_answer",
            NotificationKind::Parked => "parked",
            NotificationKind::OutOfWakes => "out_of_wakes",
            NotificationKind::NeedsAcceptance => "needs_acceptance",
            NotificationKind::Outage => "outage",
            NotificationKind::WaitFailing => "wait_failing",
            NotificationKind::WaitNotice => "wait_notice",
        };
        self.only.as_ref().is_none_or(|only| only.0.contains(&word))
    }

    /// The topic, if the person takes answers from it.
    pub fn answer_topic(&self) -> Option<&Topic> {
        self.ntfy.as_ref().filter(|_| self.answers)
    }
}

/// The words of `only`, as [`Only::WORDS`] spells them.
#[derive(Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Only(Vec<&'static str>);

impl Only {
    const WORDS: [&str; 10] = [
        "finished",
        "waiting",
        "error",
        "needs_answer",
        "parked",
        "out_of_wakes",
        "needs_acceptance",
        "outage",
        "wait_failing",
        "wait_notice",
    ];
}

impl TryFrom<toml::Value> for Only {
    type Error = String;

    fn try_from(typed: toml::Value) -> Result<Self, String> {
        let letters = |word: &str| {
            word.to_lowercase()
                .replace(|c: char| !c.is_alphanumeric(), "")
        };
        let mut words = Vec::new();
        for item in typed
            .as_array()
            .map_or(std::slice::from_ref(&typed), |list| list)
        {
            let text = item.as_str().map_or_else(|| item.to_string(), String::from);
            for word in text.split(',') {
                match letters(word).as_str() {
                    // The webhook's word covers both.
                    "success" => words.extend(["finished", "waiting"]),
                    "done" => words.push("finished"),
                    "failed" | "errors" => words.push("error"),
                    other => {
                        let known = Self::WORDS.into_iter().find(|it| letters(it) == other);
                        words.push(known.ok_or_else(|| {
                            let all = Self::WORDS.join(", ");
                            format!("{word:?} is no kind of notification. Choose from: {all}")
                        })?);
                    }
                }
            }
        }
        Ok(Self(words))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint(pub Uri);

impl TryFrom<String> for Endpoint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let address = text.trim().parse::<Uri>().ok();
        let address =
            address.filter(|address| matches!(address.scheme_str(), Some("http" | "https")));
        address
            .map(Self)
            .ok_or("expected an address that starts with https:// or http://")
    }
}

impl Endpoint {
    /// The scheme, host and port, without the user and password.
    pub fn origin(&self) -> String {
        let host = self.authority().rsplit('@').next().unwrap_or_default();
        format!("{}://{host}", self.0.scheme_str().unwrap_or_default())
    }

    fn authority(&self) -> &str {
        self.0.authority().map_or("", |it| it.as_str())
    }
}

/// A topic on an ntfy server.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Endpoint")]
pub struct Topic {
    /// The address as the person gave it. Its user, password and query may be credentials.
    pub server: Endpoint,
    /// The path at which the server is.
    folder: String,
    pub name: String,
}

impl TryFrom<Endpoint> for Topic {
    type Error = &'static str;

    fn try_from(address: Endpoint) -> Result<Self, Self::Error> {
        let path = address.0.path().trim_end_matches('/');
        let (folder, name) = (path.rsplit_once('/'))
            .ok_or("end the address with the topic, as in https://ntfy.sh/my-topic")?;
        Ok(Self {
            folder: folder.into(),
            name: name.into(),
            server: address,
        })
    }
}

impl Topic {
    pub fn on(server: Endpoint, name: String) -> Self {
        let folder = server.0.path().trim_end_matches('/').into();
        Self {
            server,
            folder,
            name,
        }
    }

    /// The name of the topic that buttons post to.
    pub fn for_answers(&self) -> String {
        format!("{}-answers", self.name)
    }

    /// The address of `path` on the server, with the credentials of the person's own address.
    pub fn address(&self, path: &str, query: &str) -> String {
        let (Endpoint(own), authority) = (&self.server, self.server.authority());
        let scheme = own.scheme_str().unwrap_or_default();
        let mut address = format!("{scheme}://{authority}{}/{path}", self.folder);
        let queries = own
            .query()
            .into_iter()
            .chain([query])
            .filter(|it| !it.is_empty());
        for (query, separator) in queries.zip(["?", "&"]) {
            address.extend([separator, query]);
        }
        address
    }

    /// The address of `path` on the server, with no credentials.
    pub fn anonymous_address(&self, path: &str) -> String {
        format!("{}{}/{path}", self.server.origin(), self.folder)
    }
}
