//! Projects and their members.

use std::path::Path;

use super::{Result, Store, StoreError, json};
use crate::model::ids::ProjectId;
use crate::model::project::Project;

impl Store {
    pub fn project(&self, id: ProjectId) -> Result<Project> {
        let found = self.document("SELECT body FROM projects WHERE id = ?", [id.0])?;
        found.ok_or(StoreError::Missing("project"))
    }

    pub fn project_with_key(&self, key: &str) -> Result<Option<Project>> {
        self.document("SELECT body FROM projects WHERE key = ?", [key])
    }

    pub fn projects_at(&self, path: &Path) -> Result<Vec<Project>> {
        self.documents(
            "SELECT body FROM projects WHERE path = ? ORDER BY id",
            [path.to_string_lossy()],
        )
    }

    pub fn save_project(&self, project: &Project) -> Result<()> {
        self.execute(
            "INSERT INTO projects VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET key = ?2, path = ?3, body = ?4",
            (
                project.id.0,
                &project.key,
                project.path.to_string_lossy(),
                json(project)?,
            ),
        )?;
        self.execute("DELETE FROM members WHERE project = ?", [project.id.0])?;
        project.members.iter().try_for_each(|member| {
            self.execute(
                "INSERT INTO members VALUES (?, ?)",
                (project.id.0, member.0),
            )
        })
    }
}
