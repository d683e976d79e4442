//! Runs the queries of `queries.graphql`.

use serde_json::{Map, Value};

use crate::sources::github::address::Repo;
use crate::sources::github::backend::{Backend, Query};
use crate::sources::github::client::Client;
use crate::sources::github::fault::Fault;
use crate::sources::github::graphql::{Document, Reply};

pub struct Queries(Document);

impl Default for Queries {
    fn default() -> Self {
        Self(Document::new(include_str!("queries.graphql")))
    }
}

impl Queries {
    /// Runs a query that starts at `repo`.
    pub fn of_repo(
        &mut self,
        client: &mut Client<impl Backend>,
        repo: &Repo,
        operation: &str,
        variables: &[(&str, Value)],
    ) -> Result<Reply, Fault> {
        let (owner, name) = repo.name.split_once('/').unwrap_or_default();
        let names = [("owner", owner.into()), ("name", name.into())];
        self.run(client, &repo.host, operation, &[&names, variables].concat())
    }

    /// Runs a query. The reply has data, which errors may have left nulls in.
    pub fn run(
        &mut self,
        client: &mut Client<impl Backend>,
        host: &str,
        operation: &str,
        variables: &[(&str, Value)],
    ) -> Result<Reply, Fault> {
        let variables: Map<_, _> = variables
            .iter()
            .map(|(name, value)| (name.to_string(), value.clone()))
            .collect();
        loop {
            let query = Query {
                document: &self.0.to_string(),
                operation,
                variables: &variables,
            };
            let reply = client.query(host, query)?;
            if !reply.data.is_null() {
                return Ok(reply);
            }
            if !self.0.drop_rejected(&reply) {
                // What was left out may be the cause.
                *self = Self::default();
                return Err(reply.fault());
            }
        }
    }
}
