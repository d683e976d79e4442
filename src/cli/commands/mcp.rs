//! `stib mcp`: a server that offers verbs as MCP tools. A tool's schema is read from the grammar,
//! and a call runs `stib`, so that the rules and the output are those of the command line.

use std::process::Stdio;

use clap::{Arg, ArgAction, Command};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use crate::agents::codex::session::THREAD_VARIABLE;
use crate::agents::verbs::is_harmless;
use crate::cli::outcome::{Outcome, Printed};
use crate::model::text::shorten;
use crate::sources;
use crate::sys::{self, paths};

const READ_ONLY_VERBS: [&str; 12] = [
    "job logs",
    "waits",
    "waits show",
    "status",
    "why",
    "logs",
    "cards get",
    "cards list",
    "cards tasks",
    "monitor list",
    "monitor show",
    "actions status",
];
/// The sources' verbs come from their registry.
const CHANGING_VERBS: [&str; 13] = [
    "when time",
    "when card",
    "when event",
    "emit",
    "cancel",
    "monitor add",
    "monitor remove",
    "monitor watch-card",
    "monitor unwatch",
    "actions stop",
    "run",
    "send",
    "stop",
];
/// The arguments that tools do not offer, because they block, need a list, or are only for a person.
const OMITTED_ARGUMENTS: [&str; 11] = [
    "help",
    "trust",
    "program",
    "follow",
    "wait",
    "card",
    "agent",
    "agent_args",
    "allow_monitors",
    "can_delegate",
    "automation",
];
/// A tool has no pipe to cut a log with, and a whole one could fill the agent's context.
const JOB_LOG_LINES: usize = 200;
const INSTRUCTIONS: &str = "\
Do not poll or sleep to wait for something. Run a long command with job_start, or arm a wait with a \
when_ tool, pr_watch, actions_watch or monitor_add, and end your turn: Stib resumes this conversation when it happens, even after a reboot.";

struct Verb {
    /// The verb's full name, such as `monitor add`.
    path: &'static str,
    grammar: Command,
}

struct Server(Vec<Verb>);

pub fn serve(mut root: Command) -> Outcome {
    root.build();
    let verbs = READ_ONLY_VERBS
        .into_iter()
        .chain(sources::VERBS.iter().map(|verb| verb.words))
        .chain(CHANGING_VERBS)
        .filter_map(|path| {
            let grammar = path
                .split(' ')
                .try_fold(&root, |outer, word| outer.find_subcommand(word));
            Some(Verb {
                path,
                grammar: grammar?.clone(),
            })
        });
    let runtime = sys::runtime()?;
    let served = runtime.block_on(async {
        let service = Server(verbs.collect())
            .serve(rmcp::transport::stdio())
            .await;
        let service = service.map_err(|error| {
            std::io::Error::other(format!(
                "`stib mcp` is for an agent to start, and speaks MCP: {error}"
            ))
        })?;
        service.waiting().await.map_err(std::io::Error::other)
    });
    // A read of stdin cannot be cancelled.
    runtime.shutdown_background();
    served?;
    Ok(Printed::nothing())
}

fn parameter_name(argument: &Arg) -> String {
    match (argument.get_long(), argument.get_id().as_str()) {
        (Some(long), _) => long.replace('-', "_"),
        (None, "reference") => "card".into(),
        (None, id) => id.into(),
    }
}

fn is_flag(argument: &Arg) -> bool {
    matches!(argument.get_action(), ArgAction::SetTrue)
}

impl Verb {
    fn name(&self) -> String {
        self.path.replace([' ', '-'], "_")
    }

    fn parameters(&self) -> impl Iterator<Item = &Arg> {
        let all = self.grammar.get_arguments();
        let own = all.filter(|argument| !argument.is_global_set());
        own.filter(|argument| !OMITTED_ARGUMENTS.contains(&argument.get_id().as_str()))
    }

    fn tool(&self) -> Tool {
        let mut properties = JsonObject::new();
        for argument in self.parameters() {
            let mut property =
                json!({"type": if is_flag(argument) { "boolean" } else { "string" }});
            if let Some(help) = argument.get_help() {
                property["description"] = help.to_string().into();
            }
            properties.insert(parameter_name(argument), property);
        }
        let required = self
            .parameters()
            .filter(|argument| argument.is_required_set());
        let schema = JsonObject::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), properties.into()),
            ("required".into(), required.map(parameter_name).collect()),
            ("additionalProperties".into(), false.into()),
        ]);
        // Agents use these hints to decide which tools need a person's approval.
        let needs_approval = !is_harmless(self.path);
        let hints = ToolAnnotations::new()
            .read_only(READ_ONLY_VERBS.contains(&self.path))
            .destructive(needs_approval)
            .open_world(needs_approval);
        let about = self.grammar.get_about().map(ToString::to_string);
        Tool::new(self.name(), about.unwrap_or_default(), schema).with_annotations(hints)
    }

    /// The command line for a tool call. No value can turn into an option, or into the `-` that
    /// means stdin.
    fn command_line(&self, mut given: JsonObject) -> Result<Vec<String>, String> {
        if self.path == "job logs" {
            given.entry("tail").or_insert(JOB_LOG_LINES.into());
        }
        let mut command_line: Vec<String> = self.path.split(' ').map(String::from).collect();
        for argument in self.parameters() {
            let name = parameter_name(argument);
            let value = match (given.remove(&name).unwrap_or_default(), is_flag(argument)) {
                (Value::Null, _) | (Value::Bool(false), true) => continue,
                (Value::Bool(true), true) => None,
                (Value::String(text), false) => Some(text),
                (Value::Number(number), false) => Some(number.to_string()),
                (_, true) => return Err(format!("give {name} as true or false")),
                (_, false) => return Err(format!("give {name} as a string")),
            };
            command_line.extend(match (argument.get_long(), value) {
                (Some(long), Some(value)) => Some(format!("--{long}={value}")),
                (Some(long), None) => Some(format!("--{long}")),
                (None, Some(value)) if value.starts_with('-') => Some(format!(" {value}")),
                (None, value) => value,
            });
        }
        let Some(unknown) = given.keys().next() else {
            return Ok(command_line);
        };
        let known: Vec<String> = self.parameters().map(parameter_name).collect();
        Err(format!(
            "there is no parameter {}. This tool takes: {}",
            shorten(unknown, 40),
            known.join(", ")
        ))
    }
}

/// Runs `stib`, and returns its output: as an error if it did not exit 0.
async fn run(command_line: Vec<String>, thread: Option<&str>) -> Result<String, String> {
    let finished = async {
        let mut stib = tokio::process::Command::new(paths::sibling("stib")?);
        stib.args(command_line)
            .envs(thread.map(|thread| (THREAD_VARIABLE, thread)));
        stib.stdin(Stdio::null()).kill_on_drop(true).output().await
    };
    let finished = finished
        .await
        .map_err(|error| format!("cannot run stib: {error}"))?;
    let text = String::from_utf8_lossy(&[finished.stderr, finished.stdout].concat()).into_owned();
    if finished.status.success() {
        Ok(text)
    } else {
        Err(text)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("stib", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.0.iter().map(Verb::tool).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let verb = self.0.iter().find(|verb| verb.name() == request.name);
        let verb = verb.ok_or_else(|| ErrorData::invalid_params("there is no such tool", None))?;
        // Codex names the thread here, and not in the server's variables.
        let meta = json!(context.meta);
        let called = async {
            let command_line = verb.command_line(request.arguments.unwrap_or_default())?;
            run(command_line, meta["threadId"].as_str()).await
        };
        let outcome = context.ct.run_until_cancelled(called).await;
        Ok(
            match outcome.unwrap_or(Err("the call was cancelled".into())) {
                Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
                Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
            }
            .into(),
        )
    }
}
