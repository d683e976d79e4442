//! The variables that belong to one terminal or process, and would mislead any other.

use super::Environment;

/// Variable names, separated by spaces. A trailing `*` matches any ending.
const PER_PROCESS: &[&str] = &[
    // A shell's own state. The workers set USER and LOGNAME from the account.
    "_ PWD OLDPWD SHLVL PS1 PS2 PS3 PS4 PROMPT RPROMPT PROMPT_COMMAND SHELLOPTS BASHOPTS IFS USER LOGNAME",
    "BASH_FUNC_* STARSHIP_SESSION_KEY STARSHIP_SHELL ATUIN_SESSION ATUIN_HISTORY_ID MCFLY_SESSION_ID",
    "MCFLY_HISTORY POSH_SESSION_ID P9K_* _P9K_* FNM_MULTISHELL_PATH",
    // These hold a shell's other variables in encoded form, secrets among them.
    "DIRENV_DIFF DIRENV_DIR DIRENV_FILE DIRENV_WATCHES __MISE_* __shadowenv_data",
    // A terminal.
    "TERM TERMCAP TERM_PROGRAM* TERM_SESSION_ID COLORTERM COLORFGBG COLUMNS LINES TTY GPG_TTY WINDOWID",
    "WINDOW WINDOWPATH STY TMUX TMUX_PANE ZELLIJ ZELLIJ_SESSION_NAME ZELLIJ_PANE_ID VTE_VERSION",
    "GNOME_TERMINAL_* KONSOLE_* KITTY_* WEZTERM_* ALACRITTY_* GHOSTTY_* ITERM_* LC_TERMINAL* TILIX_ID",
    "TERMINATOR_* WT_SESSION WT_PROFILE_ID SHELL_SESSION_ID INSIDE_EMACS NVIM NVIM_LISTEN_ADDRESS",
    "VIM_TERMINAL VSCODE_* TERMINAL_EMULATOR",
    // A login, or a launch from its desktop.
    "SSH_CLIENT SSH_CONNECTION SSH_TTY SSH_ORIGINAL_COMMAND SSH_USER_AUTH SSH_AUTH_INFO_* XDG_SESSION_ID",
    "XDG_SESSION_PATH XDG_SEAT* XDG_VTNR XDG_ACTIVATION_TOKEN DESKTOP_STARTUP_ID SESSION_MANAGER",
    "GIO_LAUNCHED_* SUDO_COMMAND SUDO_USER SUDO_UID SUDO_GID SUDO_HOME SUDO_TTY",
    // Set by systemd, make and git for a process that they start.
    "INVOCATION_ID JOURNAL_STREAM NOTIFY_SOCKET LISTEN_FDS LISTEN_FDNAMES LISTEN_PID WATCHDOG_USEC",
    "WATCHDOG_PID MAINPID MANAGERPID MANAGERPIDFDID SYSTEMD_EXEC_PID MEMORY_PRESSURE_* SSH_AGENT_PID",
    "MAKELEVEL MAKE_TERMOUT MAKE_TERMERR GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_PREFIX GIT_COMMON_DIR",
    "GIT_QUARANTINE_PATH GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_NAMESPACE",
    "GIT_IMPLICIT_WORK_TREE GIT_GRAFT_FILE GIT_SHALLOW_FILE",
    // An agent's session. Its settings, such as CLAUDE_CODE_USE_BEDROCK, are passed on.
    "STIB_* AI_AGENT CLAUDECODE CLAUDE_PID CLAUDE_EFFORT CLAUDE_PROJECT_DIR",
    "CLAUDE_PLUGIN_ROOT CLAUDE_PLUGIN_DATA CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_EXECPATH CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_SESSION_* CLAUDE_CODE_CHILD_* CLAUDE_CODE_MESSAGING_* CLAUDE_CODE_STARTER_*",
    "CLAUDE_CODE_PERSONS_* CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS CLAUDE_CODE_HOST_* SANDBOX_RUNTIME",
    "CODEX_THREAD_ID CODEX_SESSION_ID CODEX_TOOL_CALL_ID CODEX_CI CODEX_VERSION CODEX_SANDBOX*",
    "CODEX_MANAGED_* PI_SESSION_ID PI_SESSION_FILE PI_CODING_AGENT OPENCODE OPENCODE_PID GEMINI_CLI",
    "CURSOR_AGENT CURSOR_TRACE_ID",
];

/// Set by Pi to describe the session in which a command runs.
const OF_PI_SESSION: [&str; 3] = ["PI_MODEL", "PI_PROVIDER", "PI_REASONING_LEVEL"];

pub fn is_per_process(name: &str, value: &str, shell: &Environment) -> bool {
    let mut patterns = PER_PROCESS.iter().flat_map(|line| line.split(' '));
    let is_listed = patterns.any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    });
    let is_descriptor = ["_FD", "_FILE_DESCRIPTOR"]
        .iter()
        .any(|end| name.ends_with(end))
        || ["/dev/fd/", "/dev/pts/", "/proc/self/fd/"]
            .iter()
            .any(|start| value.starts_with(start))
        || value.contains("--jobserver-");
    // VS Code's helper works only with the variables of its window.
    let is_editors_askpass = name.ends_with("_ASKPASS")
        && shell.get("VSCODE_GIT_ASKPASS_MAIN").is_some_and(|main| {
            let folder = |path: &str| path.rsplit_once('/').map(|(folder, _)| folder.to_owned());
            folder(main) == folder(value)
        });
    is_listed
        || is_descriptor
        || is_editors_askpass
        || value.starts_with("() {")
        || (OF_PI_SESSION.contains(&name) && shell.contains_key("PI_SESSION_ID"))
        // A person sets this to a script of theirs, and Claude Code to a file of one session.
        || (name == "CLAUDE_ENV_FILE" && shell.contains_key("CLAUDECODE"))
}
