//! Projects and their members.

use std::path::Path;

use rusqlite::Params;

use crate::model::board::project::Project;
use crate::model::ids::{ProjectId, Uid};
use crate::store::repair::records::{self, Table};
use crate::store::{Result, Store, StoreError, encode};

impl Store {
    fn projects_where(
        &self,
        condition: &str,
        parameters: impl Params + Clone,
    ) -> Result<Vec<Project>> {
        let sql = format!("SELECT body, id FROM projects WHERE {condition}");
        self.records(Table::Projects, &sql, parameters, records::project)
    }

    pub fn project(&self, id: ProjectId) -> Result<Project> {
        let found = self.projects_where("id = ?", [id.0])?.pop();
        if let Some(project) = found {
            return Ok(project);
        }
        self.insert_unreadable_project(id)?;
        let found = self.projects_where("id = ?", [id.0])?.pop();
        found.ok_or(StoreError::Missing("project"))
    }

    pub fn project_with_key(&self, key: &str) -> Result<Option<Project>> {
        Ok(self.projects_where("key = ?", [key])?.pop())
    }

    pub fn projects_at(&self, path: &Path) -> Result<Vec<Project>> {
        self.projects_where("path = ? ORDER BY id", [path.to_string_lossy()])
    }

    /// The projects that have this member, or for `None` all projects.
    pub fn projects_of(&self, member: Option<Uid>) -> Result<Vec<Project>> {
        self.projects_where(
            "?1 IS NULL OR id IN (SELECT project FROM members WHERE person = ?1) ORDER BY key",
            [member.map(|person| person.0)],
        )
    }

    pub fn count_projects(&self, member: Uid) -> Result<usize> {
        self.count("SELECT count(*) FROM members WHERE person = ?", [member.0])
    }

    pub fn save_project(&self, project: &Project) -> Result<()> {
        self.execute(
            "INSERT INTO projects VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT (id) DO UPDATE SET key = ?2, path = ?3, body = ?4",
            (
                project.id.0,
                &project.key,
                project.path.to_string_lossy(),
                encode(project)?,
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
