//! Varlink's envelopes around calls and replies.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::calls::Call;
use super::replies::Refused;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;

const INTERFACE: &str = "org.stib.Stib1";
pub const DESCRIPTION: &str = include_str!("org.stib.Stib1.varlink");
/// The interface by which every Varlink service describes itself.
const SERVICE: &str = "org.varlink.service";
const SERVICE_DESCRIPTION: &str = include_str!("org.varlink.service.varlink");
const INTERFACES: [(&str, &str); 2] = [(INTERFACE, DESCRIPTION), (SERVICE, SERVICE_DESCRIPTION)];
/// The parameters of a [`Claim`], which a client may add to any call.
const CLAIM: [&str; 2] = ["nonce", "session"];
const REFUSED: &str = "org.stib.Stib1.Refused";
pub const METHOD_NOT_FOUND: &str = "org.varlink.service.MethodNotFound";

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    pub parameters: Option<Map<String, Value>>,
    #[serde(default, skip_serializing)]
    pub oneway: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Response {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default)]
    pub parameters: Value,
}

/// An agent's claim about its identity, which is sent beside any call's parameters.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Claim {
    pub nonce: Option<String>,
    /// The conversation of a session that a person started.
    pub session: Option<String>,
}

impl Request {
    pub fn new(call: &Call, claim: &Claim) -> serde_json::Result<Self> {
        let mut request: Self = serde_json::from_value(serde_json::to_value(call)?)?;
        request.method = format!("{INTERFACE}.{}", request.method);
        let claims = [("nonce", &claim.nonce), ("session", &claim.session)].into_iter();
        let claims = claims.filter_map(|(name, value)| Some((name.into(), value.clone()?.into())));
        request.parameters.get_or_insert_default().extend(claims);
        Ok(request)
    }

    /// Parses the call and the caller's claim. Returns a response instead if the request is invalid
    /// or is not for the engine.
    pub fn open(self) -> Result<(Call, Claim), Response> {
        let mut parameters = self.parameters.unwrap_or_default();
        let method = match self.method.rsplit_once('.') {
            Some((INTERFACE, method)) if DESCRIPTION.contains(&format!("\nmethod {method}(")) => {
                method
            }
            _ => {
                let answer = about_the_service(&self.method, &parameters);
                return Err(answer.map_or_else(|error| error, |reply| Ok(reply).into()));
            }
        };
        let mut take = |name| Some(parameters.remove(name)?.as_str()?.to_owned());
        let claim = Claim {
            nonce: take("nonce"),
            session: take("session"),
        };
        // In Varlink, null and absent are the same.
        let mut call = json!({"method": method, "parameters": parameters});
        drop_nulls(&mut call);
        serde_json::from_value(call).map(|call| (call, claim)).map_err(|error| {
            Response::from(Err(Refusal::Invalid(format!(
                "bad parameters for {method}: {}. If stib is newer than stibd, update and restart the daemon",
                shorten(&error.to_string(), 300)
            ))))
        })
    }
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

fn description_of(interface: &str) -> Result<&'static str, Response> {
    let found = INTERFACES.into_iter().find(|(name, _)| *name == interface);
    let (_, description) =
        found.ok_or_else(|| standard_error("InterfaceNotFound", "interface", interface))?;
    Ok(description)
}

fn standard_error(name: &str, field: &str, value: &str) -> Response {
    Response {
        error: Some(format!("{SERVICE}.{name}")),
        parameters: json!({field: value}),
    }
}

/// Answers a call that is none of Stib's own methods.
fn about_the_service(method: &str, parameters: &Map<String, Value>) -> Result<Value, Response> {
    let invalid = |name: &str| standard_error("InvalidParameter", "parameter", name);
    let allow_only = |known: &[&str]| {
        let mut given = parameters.iter().filter(|(_, value)| !value.is_null());
        let unknown = given.find(|(name, _)| !known.contains(&name.as_str()));
        unknown.map_or(Ok(()), |(name, _)| Err(invalid(name)))
    };
    match method.rsplit_once('.') {
        Some((SERVICE, "GetInfo")) => {
            allow_only(&CLAIM)?;
            Ok(json!({
                "vendor": "Stib",
                "product": "stibd",
                "version": env!("CARGO_PKG_VERSION"),
                "url": "",
                "interfaces": INTERFACES.map(|(name, _)| name),
            }))
        }
        Some((SERVICE, "GetInterfaceDescription")) => {
            allow_only(&[&CLAIM[..], &["interface"]].concat())?;
            let interface = parameters.get("interface").and_then(Value::as_str);
            let interface = interface.ok_or_else(|| invalid("interface"))?;
            Ok(json!({"description": description_of(interface)?}))
        }
        parts => {
            parts.map(|(name, _)| description_of(name)).transpose()?;
            Err(standard_error("MethodNotFound", "method", method))
        }
    }
}

impl From<Result<Value, Refusal>> for Response {
    fn from(result: Result<Value, Refusal>) -> Self {
        match result {
            Ok(parameters) => Self {
                error: None,
                parameters,
            },
            Err(refusal) => Refused::from(refusal).into(),
        }
    }
}

impl From<Refused> for Response {
    fn from(refused: Refused) -> Self {
        Self {
            error: Some(REFUSED.into()),
            parameters: json!(refused),
        }
    }
}
