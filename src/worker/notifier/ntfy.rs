//! Messages to a person's ntfy topic, and what their buttons need of the server.

use http::request::Builder;
use http::{Method, Request, StatusCode};
use serde_json::{Value, json};

use super::{Urgency, fits, web};
use crate::config::notifications::Topic;
use crate::model::delivery::buttons::{Asked, Offer, PHONE_BYTES};
use crate::model::environment::Environment;

/// A shorter name could be guessed.
const SECRET_TOPIC_CHARS: usize = 20;
/// The longest name that ntfy takes.
const TOPIC_CHARS: usize = 64;
/// This server reaches phones through Firebase. It puts the message into each push twice, and cuts
/// the text, but not the buttons, of a push that is over 4,000 bytes.
const PUSHING_HOST: &str = "ntfy.sh";
const PUSHED_BYTES: usize = 1500;
/// About as much as a phone shows of a text until the message is opened.
const FOLDED: (usize, usize) = (7, 40);

/// Why buttons cannot be used. Neither text holds the topic's name, which is private.
pub struct Fault {
    pub what: &'static str,
    pub fix: &'static str,
}

const GUESSABLE: Fault = Fault {
    what: "answers needs a topic that takes a token or has at least 20 characters, since whoever can read it can answer",
    fix: "Run `stib setup phone`, which makes one",
};
const TOO_LONG: Fault = Fault {
    what: "the topic's name leaves no room for -answers, as ntfy takes 64 characters",
    fix: "Shorten it, or run `stib setup phone`",
};
const UNREADABLE: Fault = Fault {
    what: "the ntfy server does not let you read TOPIC-answers, where buttons post",
    fix: "On the server, run: ntfy access USER TOPIC-answers read-only",
};
const UNWRITABLE: Fault = Fault {
    what: "the ntfy server refuses a button's post to TOPIC-answers, which carries no credential",
    fix: "On the server, run: ntfy access everyone TOPIC-answers write-only",
};

pub struct Ntfy<'a> {
    pub topic: &'a Topic,
    pub variables: &'a Environment,
}

pub fn is_refusal(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

impl Ntfy<'_> {
    /// A request with the person's credentials.
    pub(super) fn request(&self, method: Method, path: &str, query: &str) -> Builder {
        let address = self.topic.address(path, query);
        let request = Request::builder().method(method).uri(address);
        web::with_token(request, self.variables.get("NTFY_TOKEN"))
    }

    pub fn tell(&self, title: &str, text: &str, urgency: Urgency) -> Result<StatusCode, String> {
        self.publish(&self.message(title, text, urgency))
    }

    /// Sends a request with its buttons, or else with the reason why it has none.
    pub fn ask(&self, title: &str, asked: &Asked) -> Result<StatusCode, String> {
        let brief = &asked.brief;
        if let Some(Fault { what, fix }) = self.fault() {
            let text = format!("{}\n\nNo buttons: {what}. {fix}", brief.text);
            return self.tell(title, &text, Urgency::Urgent);
        }
        let whole = (asked.whole.as_ref()).map(|whole| self.with_buttons(title, whole));
        let whole = whole.filter(|message| self.arrives_whole(message));
        self.publish(&whole.unwrap_or_else(|| self.with_buttons(title, brief)))
    }

    /// A push to the phone has a limit of its own, and holds the title and the buttons too.
    fn arrives_whole(&self, message: &Value) -> bool {
        let json = message.to_string();
        match self.topic.server.0.host() == Some(PUSHING_HOST) {
            // The server writes each of these three as six bytes.
            true => json.len() + 5 * json.matches(['<', '>', '&']).count() < PUSHED_BYTES,
            false => json.len() < PHONE_BYTES,
        }
    }

    fn message(&self, title: &str, text: &str, urgency: Urgency) -> Value {
        let priority = match urgency {
            Urgency::Quiet => 2,
            Urgency::Normal => 3,
            Urgency::Urgent => 4,
        };
        json!({"topic": self.topic.name, "title": title, "message": text, "priority": priority})
    }

    fn with_buttons(&self, title: &str, offer: &Offer) -> Value {
        let url = self.topic.anonymous_address(&self.topic.for_answers());
        let actions = offer.buttons.iter().map(|button| {
            json!({"action": "http", "label": button.label, "method": "POST", "url": url, "body": button.token, "clear": true})
        });
        let is_folded = offer.buttons.len() > 1 && !fits(&offer.text, FOLDED);
        let warning = if is_folded {
            "(Long: open it to read it all.)\n"
        } else {
            ""
        };
        let mut message = self.message(title, &format!("{warning}{}", offer.text), Urgency::Urgent);
        message["actions"] = actions.collect();
        message
    }

    /// Posts JSON to the server's root, since ntfy's headers can carry neither line breaks nor all
    /// letters.
    fn publish(&self, message: &Value) -> Result<StatusCode, String> {
        web::post_json(self.request(Method::POST, "", ""), message, self.variables)
    }

    fn is_refused(&self, request: Builder, body: &str) -> bool {
        web::send(request, body, self.variables).is_ok_and(is_refusal)
    }

    /// Whether a stranger cannot read the topic. The server is asked about a short name, since a
    /// server that accepts a token may still let everybody read.
    pub fn is_private(&self) -> bool {
        let name = &self.topic.name;
        let may_read = Request::get(self.topic.anonymous_address(&format!("{name}/auth")));
        name.chars().count() >= SECRET_TOPIC_CHARS || self.is_refused(may_read, "")
    }

    /// What keeps buttons from being sent, as far as can be told without a post.
    fn fault(&self) -> Option<Fault> {
        let answers = self.topic.for_answers();
        if answers.len() > TOPIC_CHARS {
            return Some(TOO_LONG);
        }
        if !self.is_private() {
            return Some(GUESSABLE);
        }
        let may_read = self.request(Method::GET, &format!("{answers}/auth"), "");
        self.is_refused(may_read, "").then_some(UNREADABLE)
    }

    /// As [`Self::fault`], and also posts as a button does. The post is no token, so it is ignored.
    pub fn try_buttons(&self) -> Option<Fault> {
        let press = Request::post(self.topic.anonymous_address(&self.topic.for_answers()));
        self.fault()
            .or_else(|| self.is_refused(press, "test").then_some(UNWRITABLE))
    }
}

#[test]
fn the_public_server_takes_less_whole_than_ones_own() {
    let arrives = |server: &str, text: String| {
        let address = crate::config::notifications::Endpoint::try_from(server.to_owned());
        let topic = &Topic::on(address.unwrap(), "topic".into());
        let variables = &Environment::new();
        Ntfy { topic, variables }.arrives_whole(&json!({"message": text}))
    };
    assert!(arrives("https://ntfy.sh", "x".repeat(1000)));
    assert!(!arrives("https://ntfy.sh", "&".repeat(1000)));
    assert!(!arrives("https://ntfy.sh", "x".repeat(2000)));
    assert!(arrives("https://ntfy.example.com", "x".repeat(2000)));
}
