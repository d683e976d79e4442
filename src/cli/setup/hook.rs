//! `stib hook`, which runs several times in each turn of a session that is set up. It changes one
//! small file, and calls the daemon only as a conversation is resumed.

use std::io::{self, Write};
use std::time::Duration;

use serde_json::{Value, json};

use crate::agents::protocol::json::{list, text};
use crate::agents::terminal::conversation_lock;
use crate::agents::terminal::files::SessionFiles;
use crate::agents::terminal::record::{Event, Record};
use crate::agents::{self, briefing};
use crate::api::WORKER_VARIABLE;
use crate::api::calls::{Call, OpenSession};
use crate::cli::caller::environment;
use crate::cli::outcome::{Outcome, Printed};
use crate::client::daemon::Daemon;
use crate::model::agent::AgentKind;
use crate::model::ids::ProcessId;
use crate::sys::{self, Context, process};

/// The exit code that makes the agent start a turn with the hook's stderr.
const WAKE: u8 = 2;
/// How long to wait for the daemon if no host holds the conversation. A daemon that misses the call
/// finds the record when it next starts the agent.
const NOTIFY_TIMEOUT: Duration = Duration::from_millis(200);
/// How long the daemon has to end a host, after which the hook ends the host itself.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(6);

pub fn hook(agent: AgentKind) -> Outcome {
    let input = io::read_to_string(io::stdin())?;
    let input: Value = serde_json::from_str(&input).context("a hook takes JSON on stdin")?;
    let mut printed = Printed::new(Value::Null, String::new());
    let conversation = text(&input["session_id"]);
    // An agent that Stib started loads the person's plugins too, but its host already reports for
    // it.
    let is_hosted = sys::variable(WORKER_VARIABLE).is_some();
    let parse = agents::terminal_ui(agent).and_then(|ui| ui.parse_hook);
    let event = parse.and_then(|parse| parse(&input));
    let event = event.filter(|_| !is_hosted && !conversation.is_empty());
    let Some(event) = event else {
        return Ok(printed);
    };
    let files = SessionFiles::of(conversation, &sys::variable);
    let process = caller(agent)?;
    let mut answer =
        json!({"hookEventName": input["hook_event_name"], "watchPaths": [files.wake_file()]});
    match event {
        Event::Started { resumed } => {
            let variables = process::variables(process.pid);
            let saved = environment::save(&variables.unwrap_or_else(|| sys::variables().collect()));
            files.enter(process, |record| {
                // If saving fails, the verb that makes the session a card tries again and says why.
                record.environment = saved.unwrap_or_default();
                describe(record, agent, process, &input);
                record.apply(process, event);
            })?;
            if resumed {
                take_over(conversation, process)?;
            }
            answer["additionalContext"] = briefing::for_terminal().into();
            printed.text = json!({"hookSpecificOutput": answer}).to_string();
        }
        Event::DirectoryChanged => printed.text = json!({"hookSpecificOutput": answer}).to_string(),
        Event::FileChanged(file) if file != files.wake_file() => {}
        event => {
            let message = files.change(|record| {
                // A sub-agent may have a mode of its own.
                if let Some(mode) = input["permission_mode"]
                    .as_str()
                    .filter(|_| input["agent_id"].is_null())
                {
                    record.permission_mode = Some(mode.into());
                }
                record.apply(process, event)
            })?;
            if let Some(message) = message.flatten() {
                io::stderr().write_all(message.as_bytes())?;
                printed.exit = WAKE;
            }
        }
    }
    Ok(printed)
}

/// The agent's process, which has run this hook.
fn caller(agent: AgentKind) -> io::Result<ProcessId> {
    let named = agents::terminal_ui(agent).and_then(|ui| sys::variable(ui.pid_variable?));
    let parent = std::os::unix::process::parent_id().cast_signed();
    let found = process::stat(named.and_then(|pid| pid.parse().ok()).unwrap_or(parent));
    found
        .map(|stat| stat.id)
        .ok_or(io::ErrorKind::NotFound)
        .context("the agent's process")
}

fn describe(record: &mut Record, agent: AgentKind, process: ProcessId, input: &Value) {
    // Pi writes its title over its command line, so its extension passes that on.
    let mut words: Vec<String> = list(&input["argv"]).map(|word| text(word).into()).collect();
    if words.is_empty() {
        words.push(process::program(process).unwrap_or_default());
        words.extend(process::command_line(process).into_iter().skip(1));
    }
    record.agent = Some(agent);
    record.conversation = text(&input["session_id"]).into();
    record.transcript = text(&input["transcript_path"]).into();
    record.program = words.remove(0);
    record.flags = agents::flags_for_resume(agent, &words);
    // Only the first start counts: a session starts again after it compacts, in whatever directory
    // its shell has by then.
    if record.directory.as_os_str().is_empty() {
        record.directory = text(&input["cwd"]).into();
    }
}

/// Takes the conversation from any host that works on it, and waits for that host to exit. The
/// session's record must be in place already.
pub fn take_over(conversation: &str, process: ProcessId) -> io::Result<()> {
    let host = conversation_lock::holder(conversation);
    if let Some(mut daemon) = Daemon::running() {
        let call = Call::OpenSession(Box::new(OpenSession {
            conversation: conversation.into(),
            pid: Some(process.pid),
            adopt: None,
        }));
        let timeout = host.map_or(NOTIFY_TIMEOUT, |_| HANDOVER_TIMEOUT);
        // The session must go on whatever the daemon says.
        let _ = daemon.call_within::<Value>(&call, Some(timeout));
    }
    host.map_or(Ok(()), conversation_lock::evict)
}
