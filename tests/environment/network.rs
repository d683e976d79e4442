//! A notification goes through the shell's proxy, and trusts the shell's certificates.

use std::process::{Child, Stdio};

use serde_json::json;
use stib::api::calls::Call;

use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

const CERTIFICATES: &str = "set -e; mkdir ~/trusted; cd
    new='openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -x509 -days 2'
    $new -subj /CN=authority -keyout authority.key -out trusted/authority.pem
    $new -subj /CN=server -keyout server.key -out server.pem -CA trusted/authority.pem -CAkey authority.key \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:hooks.test,IP:127.0.0.1";
const TRUST: &str = "NODE_EXTRA_CA_CERTS=~/trusted/authority.pem";

struct Network {
    stib: Standalone,
    /// The process of `network.py`, which ends when its stdin closes.
    _servers: Child,
    /// The TLS server's address, for a direct request.
    direct: String,
    proxy: String,
}

impl Network {
    fn new() -> Self {
        let stib = Standalone::with("delivery.retry_pause = '1h'");
        stib.run(CERTIFICATES);
        let script = "exec python3 \"$SUPPORT/../environment/network.py\" ~/server.pem ~/server.key >~/requests 2>/dev/null";
        let servers = stib.command(script).stdin(Stdio::piped()).spawn().unwrap();
        let ports = stib.until("head -1 ~/requests | grep ' '");
        let (tls, proxy) = ports.split_once(' ').unwrap();
        Self {
            stib,
            _servers: servers,
            direct: format!("https://127.0.0.1:{tls}/hook"),
            proxy: format!("127.0.0.1:{proxy}"),
        }
    }

    /// Starts a card from a shell with `variables`, which notifies `address`. Returns the requests
    /// that the servers then got.
    #[track_caller]
    fn notify(&self, address: &str, variables: &str) -> Vec<String> {
        self.stib
            .set_notification_channels(&format!("webhook = '{address}'"));
        let before = self.stib.run("wc -l <~/requests");
        let card = self
            .stib
            .with_prelude(&format!("export {variables}"))
            .start("true");
        self.stib.until(&format!(
            "grep '\"card\":{card},' ~/requests || grep 'card {card}: cannot notify' ~/stibd.log"
        ));
        let requests = self.stib.run(&format!("sed 1,{before}d ~/requests"));
        let without_body = |line: &str| line.split(" {").next().unwrap().trim().to_owned();
        requests.lines().map(without_body).collect()
    }
}

#[test]
fn each_variable_for_certificates_is_honoured() {
    let network = Network::new();
    assert!(network.notify(&network.direct, "NOTHING=").is_empty());
    assert_has(&network.stib.run("cat ~/stibd.log"), "certificate");
    for variables in [
        TRUST,
        "SSL_CERT_FILE=~/trusted/authority.pem",
        "SSL_CERT_DIR=/nowhere:$HOME/trusted",
        "CURL_CA_BUNDLE=~/trusted/authority.pem",
        "REQUESTS_CA_BUNDLE=~/trusted/authority.pem SSL_CERT_FILE=/nowhere",
    ] {
        let requests = network.notify(&network.direct, variables);
        assert_eq!(requests, ["tls POST /hook -"], "{variables}");
    }
}

#[test]
fn the_proxy_is_used_unless_no_proxy_names_the_host() {
    let network = Network::new();
    let proxy = &network.proxy;
    for name in ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"] {
        let variables = format!("{TRUST} {name}=http://{proxy} NO_PROXY=other.test");
        assert_eq!(
            network.notify("https://hooks.test/hook", &variables),
            ["proxy CONNECT hooks.test:443 -", "tls POST /hook -"]
        );
    }
    let exempt = format!("{TRUST} HTTPS_PROXY={proxy} no_proxy=127.0.0.0/8");
    assert_eq!(
        network.notify(&network.direct, &exempt),
        ["tls POST /hook -"]
    );

    let kept = format!("http_proxy=http://me:pw@{proxy}\n");
    network.stib.write("~/.config/stib/env", &kept);
    assert_eq!(
        network.notify("http://hooks.test/hook", "NOTHING="),
        ["proxy POST http://hooks.test/hook Basic bWU6cHc="]
    );
}

#[test]
fn the_doctor_reaches_the_server_as_a_notification_would() {
    let network = Network::new();
    network
        .stib
        .set_notification_channels("webhook = 'https://hooks.test/hook'");
    // The PATH is empty, so that the doctor starts none of this machine's agents or `gh`.
    let doctor = format!(
        "stib=$(command -v stib); export {TRUST} HTTPS_PROXY={}; PATH=~/none $stib doctor",
        network.proxy
    );
    let report = network.stib.try_run(&doctor).out;
    assert_has(&report, "the webhook server https://hooks.test answers");
}

#[test]
fn a_card_without_variables_notifies_with_those_of_the_latest_call() {
    let network = Network::new();
    let stib = &network.stib;
    stib.set_notification_channels("desktop = false\nwebhook = 'https://hooks.test/hook'");
    stib.run(&format!(
        "{TRUST} HTTPS_PROXY={} stib status",
        network.proxy
    ));
    let run = json!({
        "prompt": "hello",
        "agent": {"name": "command", "kind": "command", "program": "cat", "args": []},
        "place": {"directory": stib.home.join("app"), "owned": true},
    });
    let run = Call::Run(serde_json::from_value(run).unwrap());
    super::call_api(stib, None, &run);
    stib.until("grep 'tls POST /hook .*hello' ~/requests");
}
