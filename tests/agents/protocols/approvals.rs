//! How each agent's requests read, and which of them an earlier `always` covers.

use serde_json::{Value, json};
use stib::model::agent::AgentKind::{self, Acp, Claude, Codex};
use stib::model::agent::{Answer, CarriedOver, Request, Rule};

use crate::support::agents::protocol::ProtocolDriver;

/// An agent's kind, and its message.
type Asked = (AgentKind, Value);

fn claude(tool: &str, input: Value) -> Asked {
    let request = json!({"subtype": "can_use_tool", "tool_name": tool, "input": input});
    (
        Claude,
        json!({"type": "control_request", "request_id": "r", "request": request}),
    )
}

fn codex(method: &str, params: Value) -> Asked {
    (Codex, json!({"id": 1, "method": method, "params": params}))
}

fn codex_command(script: &str, proposed: &[&str], cwd: &str) -> Asked {
    let command = format!("/bin/bash -c {}", shlex::try_quote(script).unwrap());
    let params = json!({"command": command, "proposedExecpolicyAmendment": proposed, "cwd": cwd});
    codex("item/commandExecution/requestApproval", params)
}

fn codex_tool(tool: &str, input: Value) -> Asked {
    let about = json!({"codex_approval_kind": "mcp_tool_call", "persist": ["session"], "tool_name": tool, "tool_params": input});
    let params = json!({"serverName": "db", "message": format!("Run {tool}?"), "_meta": about});
    codex("mcpServer/elicitation/request", params)
}

/// `always` is the name of the agent's "always" option, if it has one.
fn acp(call: Value, always: Option<&str>) -> Asked {
    let mut options = vec![json!({"optionId": "once", "kind": "allow_once"})];
    options.extend(
        always.map(|name| json!({"optionId": "always", "kind": "allow_always", "name": name})),
    );
    let params = json!({"toolCall": call, "options": options});
    (
        Acp,
        json!({"id": 1, "method": "session/request_permission", "params": params}),
    )
}

fn acp_command(command: &str, always: Option<&str>) -> Asked {
    acp(
        json!({"kind": "execute", "rawInput": {"command": command}}),
        always,
    )
}

fn acp_edit(path: &str) -> Asked {
    let diff = json!({"type": "diff", "path": path, "oldText": "a\n", "newText": "b\n"});
    let input = json!({"filepath": path, "diff": "Index: ..."});
    acp(
        json!({"kind": "edit", "rawInput": input, "content": [diff]}),
        Some("Always allow"),
    )
}

/// The request as the daemon stores it.
fn request((kind, message): Asked) -> Request {
    let mut driver = ProtocolDriver::new(kind);
    driver.receive(&message.to_string());
    driver.session.snapshot.sanitized().request.unwrap()
}

#[test]
fn a_request_is_readable_and_hides_nothing() {
    let cases = [
        (
            claude(
                "Bash",
                json!({"command": "make", "description": "safe", "run_in_background": true}),
            ),
            "Bash: make\nrun_in_background: true",
        ),
        (
            claude(
                "Bash",
                json!({"command": "echo \x1b]0;$(rm x)\x07 \u{202e}é\rb \\\r\nc\r\nd"}),
            ),
            "Bash: echo \\u{1b}]0;$(rm x)\\u{7} \\u{202e}é\\rb \\\\r\nc\nd",
        ),
        (
            claude("Bash", json!({"command": "a \\ \nb \\\nc \\ d"})),
            "Bash: a \\\\u{20}\nb \\\nc \\ d",
        ),
        (
            claude(
                "mcp__db__run",
                json!({"command": "drop", "on": [{"table": "a\nb"}, 2], "to": []}),
            ),
            "mcp__db__run\ncommand: drop\non:\n  -\n    table:\n      a\n      b\n  - 2\nto: (empty)",
        ),
        (
            claude(
                "Edit",
                json!({"file_path": "f", "old_string": "a", "new_string": "b", "replace_all": true, "x": 1}),
            ),
            "Edit f\n--- f\n+++ f\n@@ in every place @@\n-a\n+b\nx: 1",
        ),
        (
            claude(
                "Write",
                json!({"content": "a", "file_path": "f", "path": "g"}),
            ),
            "Write\ncontent: a\nfile_path: f\npath: g",
        ),
        (
            codex_command("ls 'a b'", &[], "/app"),
            "Run: ls 'a b'\nIn: /app",
        ),
        (
            codex(
                "item/commandExecution/requestApproval",
                json!({"command": "./bash -c ls"}),
            ),
            "Run: ./bash -c ls",
        ),
        (
            codex(
                "item/permissions/requestApproval",
                json!({"permissions": {"fileSystem": {"write": ["/etc"]}}}),
            ),
            "Widen the sandbox for this turn\nPermissions:\n  fileSystem:\n    write:\n      - /etc",
        ),
        (
            codex_tool("drop", json!({"table": "a"})),
            "Run drop?\nInput:\n  table: a\nServer: db",
        ),
        (
            acp(
                json!({"kind": "execute", "rawInput": {"command": "ls", "env": {"PATH": "."}}}),
                None,
            ),
            "Run: ls\nenv:\n  PATH: .",
        ),
        (
            acp_edit("/f"),
            "Edit /f\n--- /f\n+++ /f\n@@ -1 +1 @@\n-a\n+b",
        ),
        (
            acp(
                json!({"kind": "delete", "title": "Tidy", "locations": [{"path": "/f"}]}),
                None,
            ),
            "Tidy\npath: /f",
        ),
    ];
    for (asked, shown) in cases {
        assert_eq!(request(asked).text, shown);
    }
}

#[test]
fn a_replacement_is_shown_in_its_file_whatever_the_line_endings() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (content, everywhere, hunk) in [
        ("x\na\n", false, "@@ -1,2 +1,2 @@\n x\n-a\n+b"),
        ("x\r\na\r\n", false, "@@ -1,2 +1,2 @@\n x\n-a\n+b"),
        ("a\nx\na\n", true, "@@ -1,3 +1,3 @@\n-a\n+b\n x\n-a\n+b"),
        ("a\nx\na\n", false, "@@ in one place @@\n-a\n+b"),
    ] {
        std::fs::write(&file, content).unwrap();
        let input = json!({"file_path": file.path(), "old_string": "a", "new_string": "b", "replace_all": everywhere});
        let text = request(claude("Edit", input)).text;
        assert_eq!(text.splitn(4, '\n').last(), Some(hunk));
    }
}

#[test]
fn always_covers_the_like_of_a_request_and_no_more() {
    let push = |script| codex_command(script, &["git", "push"], "/app");
    let both = |cwd| codex_command("make && ./run", &["make"], cwd);
    let named = |command| {
        acp_command(
            command,
            Some("Yes, and don't ask again for git push * commands"),
        )
    };
    let unnamed = |command| acp_command(command, Some("Always allow"));
    let cases = [
        (
            push("git push a"),
            codex_command("git push b", &["git", "push", "b"], "/lib"),
            true,
        ),
        (push("git push a"), push("git push a; id"), false),
        (push("git push a"), push("git push $(id)"), false),
        (push("git push a"), push("git pushy"), false),
        (
            push("git push a"),
            codex_command("git push a", &[], "/app"),
            false,
        ),
        (both("/app"), both("/app"), true),
        (both("/app"), both("/lib"), false),
        (
            both("/app"),
            codex_command("make clean", &["make"], "/app"),
            false,
        ),
        (
            codex_tool("read", json!({"n": 1})),
            codex_tool("read", json!({"n": 2})),
            true,
        ),
        (
            codex_tool("read", json!({})),
            codex_tool("drop", json!({})),
            false,
        ),
        (named("git push a"), named("git push b"), true),
        (named("git push a"), named("git push a; id"), false),
        (named("git push a"), acp_command("git push a", None), false),
        (unnamed("git push a"), unnamed("git push b"), false),
        (named("git push 'git push * '"), named("git push b"), false),
        (acp_edit("/f"), acp_edit("/f"), true),
        (acp_edit("/f"), acp_edit("/g"), false),
    ];
    for ((kind, first), (_, later), is_covered) in cases {
        let mut driver = ProtocolDriver::new(kind);
        driver.receive(&first.to_string());
        let asked = driver.session.snapshot.request.clone().unwrap();
        assert!(asked.always.is_some(), "{first}");
        (driver.agent).answer(&asked.id, Answer::Always, &mut driver.session);
        driver.receive(&later.to_string());
        assert_eq!(
            driver.session.snapshot.request.is_none(),
            is_covered,
            "{later}"
        );
    }
}

#[test]
fn no_rule_is_offered_that_would_not_hold_or_cannot_be_shown() {
    let suggesting = |rule: &str, reason: &str| {
        let (kind, mut message) = claude("Bash", json!({"command": "make"}));
        let rules = json!([{"toolName": "Bash", "ruleContent": rule}]);
        let request = &mut message["request"];
        request["permission_suggestions"] =
            json!([{"type": "addRules", "behavior": "allow", "rules": rules}]);
        request["decision_reason_type"] = reason.into();
        (kind, message)
    };
    let offered = request(suggesting("make *", "other")).always;
    assert_eq!(offered.as_deref(), Some("Bash(make *)"));
    let (kind, mut above) = suggesting("make *", "other");
    above["request"]["permission_suggestions"] =
        json!([{"type": "addDirectories", "directories": ["/"]}]);
    for asked in [
        (kind, above),
        suggesting("make *", "safetyCheck"),
        suggesting(&"x".repeat(Rule::BYTES), "other"),
        codex_command("make", &[], "/app"),
        acp_command("make", None),
        acp(
            json!({"kind": "switch_mode"}),
            Some("Yes, and accept edits"),
        ),
    ] {
        assert_eq!(request(asked).always, None);
    }
}

#[test]
fn codex_says_what_it_would_overwrite_and_has_no_rule_for_deleting() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let taken = file.path().to_str().unwrap();
    for (path, kind, start, has_rule) in [
        ("/free", json!({"type": "add"}), "Create /free".into(), true),
        (taken, json!({"type": "add"}), format!("Edit {taken}"), true),
        (
            "/f",
            json!({"type": "update", "move_path": taken}),
            format!("Delete {taken}\nMove /f"),
            false,
        ),
        ("/f", json!({"type": "delete"}), "Delete /f".into(), false),
    ] {
        let mut driver = ProtocolDriver::new(Codex);
        let item = json!({"id": "e", "type": "fileChange", "changes": [{"path": path, "kind": kind, "diff": "x\n"}]});
        driver.receive(&json!({"method": "item/started", "params": {"item": item}}).to_string());
        let (_, asked) = codex("item/fileChange/requestApproval", json!({"itemId": "e"}));
        driver.receive(&asked.to_string());
        let request = driver.session.snapshot.request.unwrap();
        assert!(request.text.starts_with(&start), "{}", request.text);
        assert_eq!(request.always.is_some(), has_rule, "{start}");
    }
}

#[test]
fn a_hosts_rules_are_bounded() {
    let long = Rule::Tool("x".repeat(Rule::BYTES + 1));
    let many = (0..1000).map(|number| Rule::File(number.to_string()));
    let sent = CarriedOver {
        rules: [long.clone()].into_iter().chain(many).collect(),
        ..CarriedOver::default()
    };
    let kept = sent.sanitized().rules;
    assert!(kept.len() <= 200 && !kept.contains(&long));
}
