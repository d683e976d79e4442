//! Chooses the proxy for an address from a person's variables. The HTTP client's own choice reads
//! only this process's variables, ignores the scheme, and knows no subdomains or networks in
//! `NO_PROXY`.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use ureq::Proxy;

use crate::model::environment::Environment;

pub fn choose(address: &Uri, variables: &Environment) -> Result<Option<Proxy>, String> {
    let setting = |name: &str| {
        let names = [name.to_owned(), name.to_lowercase()].into_iter();
        let mut found = names.filter_map(|name| variables.get_key_value(&name));
        found.find(|(_, value)| !value.trim().is_empty())
    };
    let (own, usual_port) = match address.scheme_str() {
        Some("https") => ("HTTPS_PROXY", 443),
        _ => ("HTTP_PROXY", 80),
    };
    let host = address.host().unwrap_or_default().to_lowercase();
    let port = address.port_u16().unwrap_or(usual_port);
    let is_exempt = setting("NO_PROXY").is_some_and(|(_, list)| {
        let mut entries = list.split([',', ' ']).filter(|entry| !entry.is_empty());
        entries.any(|entry| covers(&entry.to_lowercase(), &host, port))
    });
    let chosen = setting(own).or_else(|| setting("ALL_PROXY"));
    // The value is not shown, since it may hold a password.
    let parsed = chosen.filter(|_| !is_exempt).map(|(name, proxy)| {
        Proxy::new(proxy.trim()).map_err(|_| format!("{name} is no proxy's address"))
    });
    parsed.transpose()
}

/// Whether an entry of `NO_PROXY` matches the host. An entry is `*`, a domain, an address or a
/// network.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let ip = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let entry = match entry.rsplit_once(':') {
        Some((name, only)) if ip(entry).is_none() && only.parse() == Ok(port) => name,
        _ => entry,
    };
    let name = entry.trim_start_matches('*').trim_matches('.');
    let is_covered = match (ip(host), entry.replace(['[', ']'], "").parse::<IpNet>()) {
        (Some(address), Ok(network)) => network.contains(&address),
        (Some(address), Err(_)) => ip(entry) == Some(address),
        (None, _) => {
            let host = host.trim_end_matches('.');
            host == name || host.ends_with(&format!(".{name}"))
        }
    };
    is_covered || entry == "*"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(address: &str, settings: &[(&str, &str)]) -> Option<String> {
        let settings = settings.iter();
        let variables = settings.map(|(name, value)| (name.to_string(), value.to_string()));
        let proxy = choose(&address.parse().unwrap(), &variables.collect()).unwrap();
        proxy.map(|proxy| proxy.host().to_owned())
    }

    #[test]
    fn the_scheme_chooses_the_variable() {
        let all = [
            ("https_proxy", "secure:1"),
            ("HTTP_PROXY", ""),
            ("all_proxy", "socks5h://any"),
        ];
        assert_eq!(chosen("https://a.test/", &all).unwrap(), "secure");
        assert_eq!(chosen("http://a.test/", &all).unwrap(), "any");
        assert_eq!(chosen("http://a.test/", &all[..2]), None);
    }

    #[test]
    fn no_proxy_takes_domains_ports_addresses_and_networks() {
        for (list, host, is_exempt) in [
            ("*", "10.0.0.1", true),
            ("x, A.test", "a.test", true),
            ("a.test", "hooks.a.test", true),
            (".a.test", "a.test", true),
            ("*.a.test", "hooks.a.test", true),
            ("a.test", "nota.test", false),
            ("a.test:443", "a.test", true),
            ("a.test:8443", "a.test", false),
            ("10.0.0.0/8", "10.2.3.4", true),
            ("10.0.0.0/8", "11.2.3.4", false),
            ("10.0.0.1", "10.0.0.2", false),
            ("0.1", "10.0.0.1", false),
            ("::1", "[::1]:8443", true),
            ("fd00::/8", "[fd12::1]", true),
            (",", "a.test", false),
        ] {
            let settings = [("HTTPS_PROXY", "proxy"), ("no_proxy", list)];
            let proxy = chosen(&format!("https://{host}/"), &settings);
            assert_eq!(proxy.is_none(), is_exempt, "{list} {host}");
        }
    }
}
