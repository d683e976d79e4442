//! `stib setup`: adding Stib to an agent's own settings, and taking it out again.

pub mod edits;

use std::io;
use std::path::{Path, PathBuf};

use crate::api::checks::Check;
use crate::model::agent::AgentKind;
use crate::sys::paths::{self, Lookup};
use edits::Edits;

/// The files of a plugin or package: each file's relative path and text.
pub type Package = Vec<(&'static str, String)>;

type Plan = fn(&Setup, &mut Edits) -> io::Result<()>;

/// How one agent is set up.
pub struct Installer {
    /// The agent's folder of settings.
    pub folder: fn(Lookup) -> PathBuf,
    pub is_installed: fn(&Setup) -> bool,
    pub install: Plan,
    pub uninstall: Plan,
    pub plugin: Option<Plugin>,
    /// The path of `stib` that the installed files name, if they name one.
    pub named_program: fn(&Setup) -> Option<String>,
    /// The doctor's check for a problem that remains when the files are up to date.
    pub other_problem: fn(&Setup) -> Option<Check>,
}

/// The plugin or package through which an agent runs `stib hook`.
pub struct Plugin {
    pub files: fn(&Setup) -> Package,
    /// The flag that loads the plugin from a folder, for one session.
    pub load_flag: &'static str,
}

/// The set-up of one agent for one person.
pub struct Setup {
    pub agent: AgentKind,
    pub installer: &'static Installer,
    /// The agent's folder of settings.
    pub folder: PathBuf,
    /// Where the agent's plugin is kept when it is not in `folder`.
    pub copy: PathBuf,
    pub home: PathBuf,
    pub search_path: String,
    /// The path by which hooks and rules name `stib`.
    pub program: String,
}

impl Setup {
    pub fn new(
        agent: AgentKind,
        installer: &'static Installer,
        lookup: Lookup,
    ) -> io::Result<Self> {
        let data = paths::DATA_HOME.stib_folder(lookup);
        let mut setup = Self {
            agent,
            installer,
            folder: (installer.folder)(lookup),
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
        (self.installer.is_installed)(self)
    }

    pub fn install(&self) -> io::Result<Edits> {
        self.plan(self.installer.install)
    }

    pub fn uninstall(&self) -> io::Result<Edits> {
        self.plan(self.installer.uninstall)
    }

    fn plan(&self, plan: Plan) -> io::Result<Edits> {
        let mut edits = Edits::under(&self.folder);
        plan(self, &mut edits)?;
        Ok(edits)
    }

    /// Writes the plugin into a folder of Stib's own, and returns that folder.
    pub fn write_copy(&self, plugin: &Plugin) -> io::Result<&Path> {
        let mut edits = Edits::under(&self.copy);
        for (name, text) in (plugin.files)(self) {
            edits.write_own(self.copy.join(name), Some(text))?;
        }
        edits.apply()?;
        Ok(&self.copy)
    }
}

/// Whether `file` is, or links to, the `stib` that is installed beside this program.
pub fn is_this_stib(file: &Path) -> bool {
    let both = file.canonicalize().ok().zip(paths::sibling("stib").ok());
    both.is_some_and(|(real, own)| real == own)
}
