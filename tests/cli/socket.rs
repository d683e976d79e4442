//! The Varlink socket, called by a client other than `stib`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::support::shell::{WAIT_TIMEOUT, assert_has, eventually};
use crate::support::standalone::Standalone;

fn connect(stib: &Standalone) -> UnixStream {
    UnixStream::connect(stib.home.join("state/stibd.sock")).unwrap()
}

fn exchange(stib: &Standalone, request: &[u8]) -> Value {
    let mut stream = connect(stib);
    // The daemon may refuse a request before it has all of it.
    let _ = stream
        .write_all(request)
        .and_then(|()| stream.shutdown(Shutdown::Write));
    let mut reply = Vec::new();
    BufReader::new(stream).read_until(0, &mut reply).unwrap();
    serde_json::from_slice(reply.strip_suffix(&[0]).unwrap()).unwrap()
}

pub fn call(stib: &Standalone, method: &str, parameters: Value) -> Value {
    let interface = if method.starts_with("GetIn") {
        "org.varlink.service"
    } else {
        "org.stib.Stib1"
    };
    let request = json!({"method": format!("{interface}.{method}"), "parameters": parameters});
    exchange(stib, format!("{request}\0").as_bytes())
}

fn keys(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, value)| [vec![key.clone()], keys(value)].concat())
            .collect(),
        Value::Array(items) => items.iter().flat_map(keys).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn the_published_interface_has_every_method_and_every_field_of_a_reply() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    stib.monitor(card, "echo news", "");
    stib.until_quiet(card);
    assert_eq!(
        call(&stib, "GetInfo", json!({}))["parameters"]["interfaces"],
        json!(["org.stib.Stib1", "org.varlink.service"])
    );
    let described = call(
        &stib,
        "GetInterfaceDescription",
        json!({"interface": "org.stib.Stib1"}),
    );
    let description = described["parameters"]["description"].as_str().unwrap();
    for method in description
        .lines()
        .filter_map(|line| line.strip_prefix("method ")?.split('(').next())
    {
        let reply = call(&stib, method, json!({"unheardOf": 1}));
        assert_has(
            reply["parameters"]["message"].as_str().unwrap(),
            "unknown field `unheardOf`",
        );
    }
    for (method, parameters) in [
        ("Status", Value::Null),
        ("Why", json!({"card": "1", "nonce": null})),
        ("Logs", json!({"card": "1"})),
        ("ListCards", json!({})),
        ("ShowMonitor", json!({"id": 1})),
        ("RemoveMonitor", json!({"id": 1})),
    ] {
        let reply = call(&stib, method, parameters);
        assert!(reply["error"].is_null(), "{reply}");
        keys(&reply["parameters"])
            .iter()
            .for_each(|key| assert_has(description, &format!("{key}: ")));
    }
    assert_eq!(
        call(&stib, "Nothing", json!({}))["error"],
        "org.varlink.service.MethodNotFound"
    );
}

#[test]
fn the_standard_interface_describes_itself_and_gives_the_standard_errors() {
    let stib = Standalone::new();
    let ask = |method: &str, parameters: Value| {
        let request = json!({"method": method, "parameters": parameters});
        exchange(&stib, format!("{request}\0").as_bytes())
    };
    let describe = "org.varlink.service.GetInterfaceDescription";
    let own = ask(describe, json!({"interface": "org.varlink.service"}));
    let description = own["parameters"]["description"].as_str().unwrap();
    assert_has(description, "\ninterface org.varlink.service\n");
    for (method, parameters, error, field, value) in [
        (
            describe,
            json!({"interface": "a.b"}),
            "InterfaceNotFound",
            "interface",
            "a.b",
        ),
        ("a.b.C", json!({}), "InterfaceNotFound", "interface", "a.b"),
        (
            describe,
            json!({}),
            "InvalidParameter",
            "parameter",
            "interface",
        ),
        (
            describe,
            json!({"interface": 1}),
            "InvalidParameter",
            "parameter",
            "interface",
        ),
        (
            "org.varlink.service.GetInfo",
            json!({"x": 1}),
            "InvalidParameter",
            "parameter",
            "x",
        ),
        (
            "org.varlink.service.C",
            json!({}),
            "MethodNotFound",
            "method",
            "org.varlink.service.C",
        ),
        ("C", Value::Null, "MethodNotFound", "method", "C"),
    ] {
        assert_has(description, &format!("error {error} ({field}: string)"));
        assert_eq!(
            ask(method, parameters),
            json!({"error": format!("org.varlink.service.{error}"), "parameters": {field: value}})
        );
    }
}

#[test]
fn bad_requests_are_refused_while_a_stalled_one_holds_nobody_up() {
    let stib = Standalone::new();
    let mut stalled = connect(&stib);
    stalled.write_all(b"{\"method\":").unwrap();
    let nested = format!(
        "{{\"method\":\"x\",\"parameters\":{{\"a\":{}\0",
        "[".repeat(100_000)
    );
    for (request, code) in [
        (b"hello\0".to_vec(), "INVALID_ARGUMENT"),
        (nested.into_bytes(), "INVALID_ARGUMENT"),
        (vec![b' '; 3 * 1024 * 1024], "INPUT_TOO_LARGE"),
    ] {
        assert_eq!(exchange(&stib, &request)["parameters"]["code"], code);
    }
}

#[test]
fn an_endless_request_is_cut_off_and_a_stalled_one_is_dropped() {
    let stib = Standalone::new();
    let (mut endless, mut stalled) = (connect(&stib), connect(&stib));
    stalled.write_all(b"{\"method\":").unwrap();
    let chunks = (0..1000).take_while(|_| endless.write_all(&[b' '; 64 * 1024]).is_ok());
    assert!(chunks.count() < 64, "it took twice the limit");
    stalled.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    assert_eq!(stalled.read(&mut [0]).unwrap(), 0);
    stib.stib("status");
}

#[test]
fn a_person_has_only_so_many_connections_and_hanging_up_frees_one() {
    let stib = Standalone::with("people.connections = 3");
    let card = stib.start("await never");
    let request =
        json!({"method": "org.stib.Stib1.Wait", "parameters": {"card": card.to_string()}});
    let mut waiting = Vec::new();
    eventually(|| {
        waiting.push(connect(&stib));
        let _ = waiting
            .last()
            .unwrap()
            .write_all(format!("{request}\0").as_bytes());
        let ran = stib.try_run("stib status");
        ran.err
            .contains("CONNECTION_LIMIT_REACHED")
            .then_some(())
            .ok_or(ran)
    });
    drop(waiting);
    stib.until("stib status");
}

#[test]
fn silent_callers_on_the_workers_socket_are_bounded() {
    let stib = Standalone::new();
    let connect = |_| UnixStream::connect(stib.home.join("state/workers/stibd.sock")).unwrap();
    let mut held: Vec<UnixStream> = (0..257).map(connect).collect();
    assert_eq!(held[256].read(&mut [0]).unwrap(), 0);
    // The first connection is still open, so the limit closed the last one, not the timeout.
    held[0].set_nonblocking(true).unwrap();
    assert!(held[0].read(&mut [0]).is_err());
    drop(held);
    stib.stib("status");
    assert_eq!(stib.wait(stib.start("true"), "done")["state"], "success");
}
