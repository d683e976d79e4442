//! `stib setup`: adding Stib to an agent's own settings, and taking it out again.

pub mod edits;

use std::io;
use std::path::{Path, PathBuf};

use edits::Edits;
use crate::model::agent::AgentKind;
use crate::sys::paths::{Lookup, self};

/// The files of a plugin or package: each file's relative path and text.
type Package = Vec<(&'static str, String)>;

/// The set-up of one agent for one person.
pub struct Setup {
    agent: AgentKind,
    /// The agent's folder of settings.
    folder: PathBuf,
    /// Where Claude Code's plugin or Pi's package is kept when it is not in `folder`.
    copy: PathBuf,
    home: PathBuf,
    search_path: String,
    /// How hooks and rules name `stib`.
    program: String,
}

impl Setup {
    pub fn of(agent: AgentKind, lookup: Lookup) -> io::Result<Self> {
        let data = paths::base(lookup, "XDG_DATA_HOME", ".local/share");
        let mut setup = Self {
            agent,
            folder: paths::agent_folder(agent, lookup),
            copy: data.join("agents").join(agent.name()),
            home: lookup("HOME").unwrap_or_default().into(),
            search_path: lookup("PATH").unwrap_or_default(),
            program: paths::sibling("stib")?.to_string_lossy().into(),
        };
        // Prefer the path on PATH, since it outlasts an update.
        let found = paths::find_program("stib", &setup.search_path);
        if let Some(found) = found.filter(|found| found.is_absolute() && is_this_stib(found)) {
            setup.program = found.to_string_lossy().into();
        }
        Ok(setup)
    }

    pub fn is_installed(&self) -> bool {
        match self.agent {
            AgentKind::Claude => claude::is_installed(self),
            AgentKind::Pi => pi::is_installed(self),
            _ => codex::is_installed(self),
        }
    }

    pub fn install(&self) -> io::Result<Edits> {
        self.plan(match self.agent {
            AgentKind::Claude => claude::install,
            AgentKind::Pi => pi::install,
            _ => codex::install,
        })
    }

    pub fn uninstall(&self) -> io::Result<Edits> {
        self.plan(match self.agent {
            AgentKind::Claude => claude::uninstall,
            AgentKind::Pi => pi::uninstall,
            _ => codex::uninstall,
        })
    }

    fn plan(&self, plan: fn(&Self, &mut Edits) -> io::Result<()>) -> io::Result<Edits> {
        let mut edits = Edits::under(&self.folder);
        plan(self, &mut edits)?;
        Ok(edits)
    }

    /// Writes Claude Code's plugin or Pi's package into a folder of Stib's own, and names that.
    pub fn write_copy(&self) -> io::Result<&Path> {
        let mut edits = Edits::under(&self.copy);
        let package = match self.agent {
            AgentKind::Claude => claude::plugin(&self.program),
            _ => pi::package(),
        };
        for (name, text) in package {
            edits.write_own(self.copy.join(name), Some(text))?;
        }
        edits.apply()?;
        Ok(&self.copy)
    }
}

fn is_this_stib(file: &Path) -> bool {
    let both = file.canonicalize().ok().zip(paths::sibling("stib").ok());
    both.is_some_and(|(real, own)| real == own)
}
