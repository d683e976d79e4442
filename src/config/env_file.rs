//! A person's private `env` file: the secrets that their agents and monitors get, and that the
//! daemon never sees.

use std::io;
use std::path::{Path, PathBuf};

use crate::model::environment::Environment;

const LINE_ENDS: [char; 2] = ['\n', '\r'];

pub struct EnvFile {
    pub path: PathBuf,
    /// The file's assignments and comments in order: the text of each, and an assignment's name and
    /// value.
    pieces: Vec<(String, Option<(String, String)>)>,
}

pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl EnvFile {
    pub fn load(config_folder: &Path) -> io::Result<Self> {
        let path = config_folder.join("env");
        let text = super::read(&path)?;
        Self::parse(path, &text)
    }

    pub fn parse(path: PathBuf, text: &str) -> io::Result<Self> {
        let text = match text.contains('\n') {
            true => text.replace("\r\n", "\n"),
            false => text.replace('\r', "\n"),
        };
        // Each line keeps its end, since a carriage return within quotes is part of the value.
        let text = text.trim_start_matches('\u{feff}');
        let mut lines = text.split_inclusive(LINE_ENDS).zip(1..);
        let mut pieces = Vec::new();
        while let Some((line, number)) = lines.next() {
            let mut piece = line.to_owned();
            if line.trim().is_empty() || line.trim().starts_with('#') {
                pieces.push((piece, None));
                continue;
            }
            // The line is not shown, since it may hold a secret.
            let refused = |why| super::invalid(&path, &format!("line {number} {why}"));
            let assignment = loop {
                let (name, value) = split(&piece)
                    .ok_or_else(|| refused("is not NAME=value. Correct or delete it"))?;
                if let Some(value) = unquote(value) {
                    break (name.to_owned(), value);
                }
                let (more, _) = lines
                    .next()
                    .ok_or_else(|| refused("opens a quote that nothing closes. Close it"))?;
                piece += more;
            };
            pieces.push((piece, Some(assignment)));
        }
        Ok(Self { path, pieces })
    }

    pub fn variables(&self) -> Environment {
        self.pieces
            .iter()
            .filter_map(|(_, assignment)| assignment.clone())
            .collect()
    }

    /// Returns whether the file had the variable.
    pub fn remove(&mut self, name: &str) -> bool {
        let before = self.pieces.len();
        self.pieces
            .retain(|(_, assignment)| assignment.as_ref().is_none_or(|(other, _)| other != name));
        self.pieces.len() < before
    }

    pub fn set(&mut self, name: &str, value: &str) {
        let line = format!("{name}='{}'", value.replace('\'', r"'\''"));
        self.remove(name);
        self.pieces.push((line, Some((name.into(), value.into()))));
    }

    pub fn save(&self) -> io::Result<()> {
        // Resolving the path keeps a symbolic link, such as one into a folder of dotfiles, intact.
        let path = self.path.canonicalize().unwrap_or(self.path.clone());
        super::write_private(&path, &self.text())
    }

    pub fn text(&self) -> String {
        let line = |(piece, _): &(String, _)| {
            // Reading takes one carriage return from before each line feed.
            let piece = piece.trim_end_matches(LINE_ENDS).replace("\r\n", "\r\r\n");
            piece + "\n"
        };
        self.pieces.iter().map(line).collect()
    }
}

fn split(assignment: &str) -> Option<(&str, &str)> {
    let (name, value) = assignment.split_once('=')?;
    let name = name.trim();
    let name = name.strip_prefix("export ").unwrap_or(name).trim();
    (is_name(name) && !value.contains('\0')).then_some((name, value.trim()))
}

/// Reads a quoted value as a shell does, without expansion, and any other value literally, up to a
/// comment. Returns `None` while a quote is open.
fn unquote(value: &str) -> Option<String> {
    if value.starts_with(['"', '\'']) {
        return shlex::split(value).map(|words| words.join(" "));
    }
    Some(
        value
            .split(" #")
            .next()
            .unwrap_or(value)
            .trim_end()
            .to_owned(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> (tempfile::TempDir, io::Result<EnvFile>) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("env"), text).unwrap();
        let file = EnvFile::load(folder.path());
        (folder, file)
    }

    #[test]
    fn the_usual_ways_to_write_a_variable_agree() {
        for text in [
            "KEY=a b",
            "\u{feff}KEY=a b\r\n",
            "# note\n\n  export KEY = \"a b\"  # why\n",
            "# note\rKEY=a b\r",
            "KEY='a b'",
            "KEY=a b # why",
        ] {
            let variables = load(text).1.unwrap().variables();
            assert_eq!(variables, [("KEY".into(), "a b".into())].into(), "{text}");
        }
    }

    #[test]
    fn a_bad_line_is_named_and_not_shown() {
        for text in ["A=1\nsk-secret", "A=1\nB='sk-secret\nC=3"] {
            let message = load(text).1.err().unwrap().to_string();
            assert!(
                message.contains("line 2") && !message.contains("sk-secret"),
                "{message}"
            );
        }
    }

    #[test]
    fn a_saved_file_has_the_changes_and_keeps_its_comments() {
        let (_folder, file) = load("# mine\nKEY=old\n");
        let mut file = file.unwrap();
        file.set("NEW", "it's");
        assert!(file.remove("KEY"));
        file.save().unwrap();
        let saved = std::fs::read_to_string(&file.path).unwrap();
        assert_eq!(saved, "# mine\nNEW='it'\\''s'\n");
    }
}
