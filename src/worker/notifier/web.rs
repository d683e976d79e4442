//! One HTTP request, through the person's proxy and with the certificates that they trust.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, PROXY_AUTHORIZATION, USER_AGENT};
use http::request::Builder;
use http::{Request, StatusCode, Version};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Proxy, ProxyProtocol};

use super::{CHANNEL_TIMEOUT, proxies};
use crate::config::latest_login::{CERTIFICATE_FILES, CERTIFICATE_FOLDERS};
use crate::model::environment::Environment;

const HEAD_BYTES: usize = 64 * 1024;

type Response = (StatusCode, Box<dyn Read>);

pub fn with_token(request: Builder, token: Option<&String>) -> Builder {
    match token {
        Some(token) => request.header(AUTHORIZATION, format!("Bearer {token}")),
        None => request,
    }
}

pub fn post_json(
    request: Builder,
    body: &Value,
    variables: &Environment,
) -> Result<StatusCode, String> {
    let request = request.header(CONTENT_TYPE, "application/json");
    send(request, &body.to_string(), variables)
}

/// Turns any status but a success into an error.
pub fn check(status: StatusCode) -> Result<(), String> {
    let failure = || format!("http status: {}", status.as_u16());
    status.is_success().then_some(()).ok_or_else(failure)
}

/// Sends the request and returns its status.
pub fn send(request: Builder, body: &str, variables: &Environment) -> Result<StatusCode, String> {
    open(request, body, None, variables).map(|(status, _)| status)
}

/// Sends the request, and follows no redirect. With a `silence_limit` the response may last for ever,
/// as long as no pause in it is longer than that.
pub fn open(
    request: Builder,
    body: &str,
    silence_limit: Option<Duration>,
    variables: &Environment,
) -> Result<Response, String> {
    let request = request.header(USER_AGENT, concat!("stib/", env!("CARGO_PKG_VERSION")));
    let request = request.body(()).map_err(|error| error.to_string())?;
    let proxy = proxies::choose(request.uri(), variables)?;
    let client = ureq::Agent::config_builder()
        .timeout_global(silence_limit.is_none().then_some(CHANNEL_TIMEOUT))
        .timeout_connect(Some(CHANNEL_TIMEOUT))
        .timeout_per_read(silence_limit)
        .max_redirects(0)
        .http_status_as_error(false)
        .proxy(proxy.clone())
        .tls_config(TlsConfig::builder().root_certs(roots(variables)).build())
        .build()
        .new_agent();
    let answer = match body {
        "" => client.run(request.clone()),
        _ => client.run(request.clone().map(|()| body)),
    };
    let is_plain = |proxy: &Proxy| {
        proxy.protocol() == ProxyProtocol::Http && request.uri().scheme_str() == Some("http")
    };
    match (answer, proxy.filter(is_plain)) {
        (Ok(answer), _) => Ok((answer.status(), Box::new(answer.into_body().into_reader()))),
        (Err(ureq::Error::ConnectProxyFailed(_)), Some(proxy)) => forward(
            request,
            body,
            &proxy,
            silence_limit.unwrap_or(CHANNEL_TIMEOUT),
        )
        .map_err(|error| format!("the proxy: {error}")),
        (Err(error), _) => Err(error.to_string()),
    }
}

/// The system's root certificates, and all that the variables name. An unreadable file adds none.
fn roots(variables: &Environment) -> RootCerts {
    let files = CERTIFICATE_FILES.iter();
    let files = files.filter_map(|name| variables.get(*name).map(String::as_str));
    let folders = variables.get(CERTIFICATE_FOLDERS).into_iter();
    let named: Vec<_> = (files.chain(folders.flat_map(|list| list.split(':'))))
        .map(Path::new)
        .flat_map(|path| match path.is_dir() {
            true => load_certs_from_paths(None, Some(path)).certs,
            false => load_certs_from_paths(Some(path), None).certs,
        })
        .collect();
    if named.is_empty() {
        return RootCerts::PlatformVerifier;
    }
    let all = named.into_iter().chain(load_native_certs().certs);
    all.map(|root| Certificate::from_der(&root).to_owned())
        .into()
}

/// Asks the proxy to make a plain HTTP request itself. The HTTP client can only ask for a tunnel,
/// which most proxies allow for port 443 alone.
fn forward(
    mut request: Request<()>,
    body: &str,
    proxy: &Proxy,
    silence_limit: Duration,
) -> Result<Response, Box<dyn Error>> {
    // In this version the response's body is not framed in chunks, and so can be read as it is.
    *request.version_mut() = Version::HTTP_10;
    let mut call = ureq_proto::client::Call::new(request)?;
    call.absolute_form(true);
    if !body.is_empty() {
        call.header(CONTENT_LENGTH, body.len())?;
    }
    if let Some(user) = proxy.username() {
        let login = format!("{user}:{}", proxy.password().unwrap_or_default());
        let login = BASE64_STANDARD.encode(login);
        call.header(PROXY_AUTHORIZATION, format!("Basic {login}"))?;
    }
    let mut head = vec![0; HEAD_BYTES];
    let length = call.proceed().write(&mut head)?;

    let mut stream = TcpStream::connect(format!("{}:{}", proxy.host(), proxy.port()))?;
    stream.set_read_timeout(Some(silence_limit))?;
    stream.write_all(&[&head[..length], body.as_bytes()].concat())?;
    let (mut response, mut head) = (
        BufReader::new(stream).take(HEAD_BYTES as u64),
        String::new(),
    );
    while response.read_line(&mut head)? > "\r\n".len() {}
    match head.split_whitespace().nth(1).unwrap_or_default().parse()? {
        // These statuses come from the proxy, so the server has not been reached.
        status @ (StatusCode::PROXY_AUTHENTICATION_REQUIRED
        | StatusCode::BAD_GATEWAY
        | StatusCode::SERVICE_UNAVAILABLE
        | StatusCode::GATEWAY_TIMEOUT) => Err(status.to_string().into()),
        status => Ok((status, Box::new(response.into_inner()))),
    }
}
