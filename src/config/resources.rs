//! `[resources]`: what the scope of one monitor, job or agent may take of the machine.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::model::limits::Key;
use crate::model::limits::Table;
use crate::model::wait::exit::ResourceLimits;

/// Stib's own worker is in the scope too, and must fit beside a shell.
const MIN_MEMORY: u64 = 16 << 20;
const MIN_TASKS: u64 = 4;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    #[serde(with = "AsWritten")]
    pub monitor: ResourceLimits,
    #[serde(with = "AsWritten")]
    pub job: ResourceLimits,
    #[serde(with = "AsWritten")]
    pub agent: ResourceLimits,
}

impl Resources {
    pub fn monitor_table(&self) -> Table {
        let description = "What one monitor may take of the machine, with all that its command starts. \
            A run that goes past its memory or task limit fails, with an event that names the limit. \
            These limits need systemd and cgroup v2, so a standalone daemon has none.";
        table(description, self.monitor)
    }

    pub fn job_table(&self) -> Table {
        let description = "What one job may take of the machine, with all that it starts. Past its memory \
            limit, the kernel kills the largest of its processes, and its event says so.";
        table(description, self.job)
    }

    pub fn agent_table(&self) -> Table {
        let description = "What one agent may take of the machine. Past its memory limit, the kernel \
            kills the largest of the agent's processes. An agent that is running keeps the limits \
            with which it started.";
        table(description, self.agent)
    }
}

fn table(description: &'static str, ceilings: ResourceLimits) -> Table {
    let key = |name, description, amount: Option<String>| Key {
        name,
        description,
        value: Some(format!("\"{}\"", amount.unwrap_or("off".into()))),
    };
    let keys = vec![
        key(
            "memory",
            r#"A size from "16M" up, such as "512M" or "2G". With a limit, there is no swap."#,
            ceilings.memory.map(|bytes| format!("{}K", bytes / 1024)),
        ),
        key(
            "tasks",
            r#"How many processes and threads, from 4 up. With "off", systemd's DefaultTasksMax applies."#,
            ceilings.tasks.map(|tasks| tasks.to_string()),
        ),
        key(
            "cpu",
            r#"A share of one core, such as "50%" or "200%"."#,
            ceilings.cpu.map(|share| format!("{share}%")),
        ),
    ];
    Table { description, keys }
}

/// [`ResourceLimits`] as the settings file spells them.
#[derive(Deserialize)]
#[serde(remote = "ResourceLimits", deny_unknown_fields)]
struct AsWritten {
    #[serde(default, deserialize_with = "memory")]
    memory: Option<u64>,
    #[serde(default, deserialize_with = "tasks")]
    tasks: Option<u64>,
    #[serde(default, deserialize_with = "cpu")]
    cpu: Option<u64>,
}

/// Reads a number with a unit, or "off". Letter case and spaces are ignored.
fn amount<'de, D: Deserializer<'de>>(
    input: D,
    (least, expected): (u64, &str),
    scale_of: impl Fn(&str) -> Option<u64>,
) -> Result<Option<u64>, D::Error> {
    let typed = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text.to_lowercase().replace(char::is_whitespace, ""),
        other => other.to_string(),
    };
    if typed == "off" {
        return Ok(None);
    }
    let unit = typed.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = typed[..typed.len() - unit.len()].parse::<f64>().ok();
    // Above 2^50 a float is no longer exact, and systemd's own arithmetic overflows.
    let allowed = least as f64..=(1u64 << 50) as f64;
    (number.zip(scale_of(unit)))
        .map(|(number, scale)| number * scale as f64)
        .filter(|amount| allowed.contains(amount))
        .map(|amount| Some(amount as u64))
        .ok_or_else(|| D::Error::custom(format!("expected {expected}, or \"off\"")))
}

fn memory<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    let expected = "a size from \"16M\" up, such as \"512M\" or \"2G\"";
    amount(input, (MIN_MEMORY, expected), |unit| {
        let letter = unit.strip_suffix("ib").or(unit.strip_suffix('b'));
        let power = ["k", "m", "g", "t"]
            .iter()
            .position(|known| *known == letter.unwrap_or(unit))?;
        Some(1024 << (10 * power))
    })
}

fn tasks<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    let expected = "a number of processes and threads from 4 up";
    amount(input, (MIN_TASKS, expected), |unit| {
        unit.is_empty().then_some(1)
    })
}

fn cpu<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    let expected = "a share of one core from \"1%\" up, such as \"50%\" or \"200%\"";
    amount(input, (1, expected), |unit| (unit == "%").then_some(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<ResourceLimits, toml::de::Error> {
        toml::from_str(&format!("[monitor]\n{line}")).map(|all: Resources| all.monitor)
    }

    #[test]
    fn amounts_are_read_as_people_write_them() {
        for size in ["1536M", "1536 MiB", "1.5g", " 1.5 GB "] {
            let memory = read(&format!("memory = '{size}'")).unwrap().memory;
            assert_eq!(memory, Some(1536 << 20), "{size}");
        }
        let both = read("tasks = 64\ncpu = '150 %'\nmemory = 'Off'").unwrap();
        assert_eq!(
            (both.tasks, both.cpu, both.memory),
            (Some(64), Some(150), None)
        );
    }

    #[test]
    fn an_amount_without_its_unit_or_that_nothing_fits_in_is_refused() {
        for line in [
            "memory = 536870912",
            "memory = '1M'",
            "memory = '99999T'",
            "memory = 'lots'",
            "tasks = 1",
            "tasks = -5",
            "tasks = true",
            "cpu = 2",
            "cpu = '0%'",
        ] {
            let message = read(line).unwrap_err().to_string();
            assert!(message.contains("or \"off\""), "{line}: {message}");
        }
    }
}
