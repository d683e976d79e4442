//! Varlink's envelopes around calls and replies.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::calls::Call;
use super::replies::Refused;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;

pub const INTERFACE: &str = "org.stib.Stib1";
pub const DESCRIPTION: &str = include_str!("org.stib.Stib1.varlink");
pub const REFUSED: &str = "org.stib.Stib1.Refused";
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

/// What an agent says of itself, beside any call's parameters.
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

    /// The call and the caller's claim, or else the response if the engine has no part in it.
    pub fn open(self) -> Result<(Call, Claim), Response> {
        let mut parameters = self.parameters.unwrap_or_default();
        let method = match self.method.rsplit_once('.') {
            Some((INTERFACE, method)) if DESCRIPTION.contains(&format!("\nmethod {method}(")) => {
                method
            }
            _ => return Err(about_the_service(&self.method, &parameters)),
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

fn about_the_service(method: &str, parameters: &Map<String, Value>) -> Response {
    let interface = parameters.get("interface").and_then(Value::as_str);
    let (error, parameters) = match method {
        "org.varlink.service.GetInfo" => (
            None,
            json!({
                "vendor": "Stib",
                "product": "stibd",
                "version": env!("CARGO_PKG_VERSION"),
                "url": "",
                "interfaces": [INTERFACE],
            }),
        ),
        "org.varlink.service.GetInterfaceDescription" if interface == Some(INTERFACE) => {
            (None, json!({"description": DESCRIPTION}))
        }
        "org.varlink.service.GetInterfaceDescription" => (
            Some("org.varlink.service.InterfaceNotFound"),
            json!({"interface": interface}),
        ),
        _ => (Some(METHOD_NOT_FOUND), json!({"method": method})),
    };
    let error = error.map(String::from);
    Response { error, parameters }
}

impl From<Result<Value, Refusal>> for Response {
    fn from(result: Result<Value, Refusal>) -> Self {
        match result {
            Ok(parameters) => Self {
                error: None,
                parameters,
            },
            Err(refusal) => Self {
                error: Some(REFUSED.into()),
                parameters: json!(Refused::from(refusal)),
            },
        }
    }
}
