//! One HTTP request, through the person's proxy and with the certificates that they trust.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{CONTENT_LENGTH, PROXY_AUTHORIZATION, USER_AGENT};
use http::{Request, StatusCode};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Proxy, ProxyProtocol};

use super::{CHANNEL_TIMEOUT, proxies};
use crate::config::latest_login::{CERTIFICATE_FILES, CERTIFICATE_FOLDERS};
use crate::model::environment::Environment;

const HEAD_BYTES: usize = 64 * 1024;

/// Sends the request and returns its status. No redirect is followed.
pub fn send(
    request: http::request::Builder,
    body: &str,
    variables: &Environment,
) -> Result<StatusCode, String> {
    let request = request.header(USER_AGENT, concat!("stib/", env!("CARGO_PKG_VERSION")));
    let request = request.body(()).map_err(|error| error.to_string())?;
    let proxy = proxies::choose(request.uri(), variables)?;
    let client = ureq::Agent::config_builder()
        .timeout_global(Some(CHANNEL_TIMEOUT))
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
        (Ok(answer), _) => Ok(answer.status()),
        (Err(ureq::Error::ConnectProxyFailed(_)), Some(proxy)) => {
            forward(request, body, &proxy).map_err(|error| format!("the proxy: {error}"))
        }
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
fn forward(request: Request<()>, body: &str, proxy: &Proxy) -> Result<StatusCode, Box<dyn Error>> {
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
    stream.set_read_timeout(Some(CHANNEL_TIMEOUT))?;
    stream.write_all(&[&head[..length], body.as_bytes()].concat())?;
    let mut line = String::new();
    BufReader::new(stream.take(HEAD_BYTES as u64)).read_line(&mut line)?;
    match line.split_whitespace().nth(1).unwrap_or_default().parse()? {
        // These statuses come from the proxy, so the server has not been reached.
        status @ (StatusCode::PROXY_AUTHENTICATION_REQUIRED
        | StatusCode::BAD_GATEWAY
        | StatusCode::SERVICE_UNAVAILABLE
        | StatusCode::GATEWAY_TIMEOUT) => Err(status.to_string().into()),
        status => Ok(status),
    }
}
