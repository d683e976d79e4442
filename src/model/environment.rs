//! Which of a caller's variables Stib may store, and which it must leave to the private env file.

use std::collections::BTreeMap;

pub type Environment = BTreeMap<String, String>;

const VALUE_BYTES: usize = 32 * 1024;

/// Harmless to store, and needed for a resumed agent to find its tools, settings and ssh agent.
const CARRIED: &[&str] = &[
    "PATH",
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LC_NUMERIC",
    "LC_TIME",
    "TZ",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "PI_CODING_AGENT_DIR",
    "GH_CONFIG_DIR",
];

/// Credentials, and addresses that can hold one. An agent that lacks them fails or goes astray.
pub const CREDENTIALS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "OPENROUTER_API_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "HTTPS_PROXY",
    "https_proxy",
];

/// The part of `variables` that may be stored with a card or a wait.
pub fn carried(variables: impl IntoIterator<Item = (String, String)>) -> Environment {
    variables
        .into_iter()
        .filter(|(name, _)| CARRIED.contains(&name.as_str()))
        .filter(|(_, value)| value.len() <= VALUE_BYTES && !value.contains('\0'))
        .collect()
}
