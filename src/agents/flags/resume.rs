//! Picks the flags of a terminal session that a resume needs as well. Without the flags that limit
//! an agent, the resumed agent would have more rights than the person gave it.

use serde_json::Value;

use super::table::FlagTable;

/// The keys of inline settings that are kept. The rest may hold a secret, which must not reach the
/// database.
const INLINE_SETTINGS: [&str; 2] = ["permissions", "sandbox"];

pub fn kept_flags(table: &FlagTable, arguments: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = arguments.iter().take_while(|word| *word != "--").peekable();
    while let Some(word) = words.next() {
        let (flag, attached) = word
            .split_once('=')
            .map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
        let is_listed = |(_, flags): &&(usize, &str)| flags.split(' ').any(|known| known == flag);
        let Some((most, _)) = table.kept_for_resume.iter().find(is_listed) else {
            continue;
        };
        let following = std::iter::from_fn(|| words.next_if(|next| !next.starts_with('-')));
        let following = following.take(if attached.is_some() { 0 } else { *most });
        kept.push(flag.into());
        let values = attached.into_iter().chain(following.map(String::as_str));
        kept.extend(values.map(without_secrets));
    }
    kept
}

fn without_secrets(value: &str) -> String {
    match serde_json::from_str(value) {
        Ok(Value::Object(mut settings)) => {
            settings.retain(|key, _| INLINE_SETTINGS.contains(&key.as_str()));
            Value::Object(settings).to_string()
        }
        _ => value.into(),
    }
}

#[cfg(test)]
mod tests {
    use crate::agents::flags_for_resume;
    use crate::model::agent::AgentKind;

    fn kept(agent: AgentKind, line: &str) -> String {
        flags_for_resume(agent, &shlex::split(line).unwrap()).join(" ")
    }

    #[test]
    fn limits_are_carried_and_prompts_sessions_and_secrets_are_not() {
        let line = r#"--resume x --disallowedTools Edit Write --model=opus hello
            --settings '{"env":{"KEY":"secret"},"sandbox":{"enabled":true}}' -- --tools Bash"#;
        assert_eq!(
            kept(AgentKind::Claude, line),
            r#"--disallowedTools Edit Write --model opus --settings {"sandbox":{"enabled":true}}"#
        );
        let line = "--api-key secret -t read hello --no-mcp there -c";
        assert_eq!(kept(AgentKind::Pi, line), "-t read --no-mcp");
    }
}
