//! Each real agent program, set up in a person's home to talk to the mock model.

use serde_json::{Value, json};

use crate::support::mocks::model::MockModel;
use crate::support::shell::Shell;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RealAgent {
    Claude,
    /// Codex's home must be outside the temporary folder, where it refuses to put its helper
    /// programs.
    Codex,
    Pi,
    Opencode,
    ClaudeAcp,
}

impl RealAgent {
    /// Writes the agent's own settings, and adds its variables to `~/.config/stib/env`. Each agent
    /// that can ask for approval is set to, as on a fresh account.
    pub fn set_up(self, shell: &Shell, model: &MockModel) {
        let url = format!("http://127.0.0.1:{}", model.port);
        let variables = match self {
            Self::Claude | Self::ClaudeAcp => {
                let settings = json!({"permissions": {"defaultMode": "default"}});
                shell.write("~/.claude/settings.json", &settings.to_string());
                model.claude_variables()
            }
            Self::Codex => {
                shell.write("~/.codex/config.toml", &codex_settings(&url));
                "MOCK_KEY=dummy\n".into()
            }
            Self::Pi => {
                let prices = json!({"input": 2, "output": 2, "cacheRead": 2, "cacheWrite": 2});
                let mock = json!({"baseUrl": url, "api": "anthropic-messages", "apiKey": "dummy", "models": [{"id": "m1", "cost": prices}]});
                let models = json!({"providers": {"mock": mock}});
                shell.write("~/.pi/agent/models.json", &models.to_string());
                let settings = json!({"defaultProvider": "mock", "defaultModel": "m1", "retry": {"enabled": false}});
                shell.write("~/.pi/agent/settings.json", &settings.to_string());
                "PI_OFFLINE=1\nPI_TELEMETRY=0\n".into()
            }
            Self::Opencode => {
                shell.write("~/.config/opencode/opencode.json", &opencode_settings(&url));
                "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD SHARE CLAUDE_CODE"
                    .split(' ')
                    .map(|feature| format!("OPENCODE_DISABLE_{feature}=1\n"))
                    .collect()
            }
        };
        let script = "umask 077; mkdir -p ~/.config/stib && cat >>~/.config/stib/env";
        assert_eq!(shell.run_with_input(script, variables.as_bytes()).code, 0);
    }

    /// The prompt that makes the mock model run `command` in the way that Stib's briefing tells
    /// this agent to run `stib`.
    pub fn run_stib(self, command: &str) -> String {
        let call = json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "to reach Stib"});
        match self {
            Self::Codex => format!("TOOL: exec_command {call}"),
            _ => format!("RUN: {command}"),
        }
    }

    /// The card's `usage` after this many answers of the mock model.
    pub fn usage_of(self, answers: usize) -> Value {
        let microdollars = match self {
            Self::Claude | Self::ClaudeAcp => Some(260),
            Self::Pi | Self::Opencode => Some(270),
            Self::Codex => None,
        };
        json!({
            "inputTokens": 30 * answers,
            "outputTokens": 5 * answers,
            "cachedTokens": 100 * answers,
            "costUsd": microdollars.map(|each| (each * answers) as f64 / 1e6),
        })
    }

    /// The end of a `stib run` line that chooses this agent. Its own arguments may follow.
    pub fn run_options(self) -> &'static str {
        match self {
            Self::Claude => "--agent claude --",
            Self::Codex => "--agent codex --",
            Self::Pi => "--agent pi --",
            Self::Opencode => "--agent acp -- opencode acp",
            Self::ClaudeAcp => "--agent acp -- claude-agent-acp",
        }
    }
}

/// The prompt that makes the mock model have Codex apply one change, in Codex's patch format.
pub fn codex_patch(change: &str) -> String {
    let patch = format!("apply_patch <<'END'\n*** Begin Patch\n*** {change}\n*** End Patch\nEND");
    format!("TOOL: exec_command {}", json!({"cmd": patch}))
}

/// A copy of `shell` with the real programs from `tools` on its PATH.
pub fn with_tools(shell: &Shell, tools: &std::path::Path) -> Shell {
    shell.with_prelude(&format!("PATH={}/bin:$PATH", tools.display()))
}

fn codex_settings(url: &str) -> String {
    format!(
        "model = 'mock'
model_provider = 'mock'

[model_providers.mock]
name = 'mock'
base_url = '{url}/v1'
wire_api = 'responses'
env_key = 'MOCK_KEY'
request_max_retries = 0
stream_max_retries = 0
"
    )
}

fn opencode_settings(url: &str) -> String {
    let options = json!({"baseURL": format!("{url}/v1"), "apiKey": "dummy"});
    let prices = json!({"input": 2, "output": 2, "cache_read": 2, "cache_write": 2});
    // opencode reports a cost only for a model whose context size it knows.
    let limit = json!({"context": 200_000, "output": 8000});
    json!({
        "model": "anthropic/m1",
        "small_model": "anthropic/m1",
        "enabled_providers": ["anthropic"],
        "provider": {"anthropic": {"options": options, "models": {"m1": {"cost": prices, "limit": limit}}}},
        "permission": {"bash": "ask"},
    })
    .to_string()
}
