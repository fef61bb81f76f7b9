//! CI files for a skill. A [`Pipeline`] says what the skill needs; each system has one writer.

mod events;
pub mod github;
pub mod gitlab;
pub mod kubernetes;
mod script;

use std::{collections::BTreeMap, path::PathBuf};

use skillrun_grammar::{Graph, Input, Trigger};

/// The first line of every file that we write starts with this.
pub const HEADER: &str = "# Written by `skillrun ci init`";

pub struct Pipeline<'a> {
    pub graph: &'a Graph,
    /// The skill's name or path, as `skillrun run` takes it.
    pub skill: &'a str,
    /// The workspace, from the top of the repository.
    pub dir: PathBuf,
    /// A git URL or a release archive to install skillrun from.
    pub source: Option<&'a str>,
    pub image: Option<&'a str>,
    pub model: Option<&'a str>,
    /// Each variable that the jobs need, and whether they can do without it.
    pub secrets: BTreeMap<String, bool>,
    /// For an input, the part of the event that fills it.
    pub event_inputs: &'a [(String, String)],
    pub has_plugins: bool,
    pub batch: Option<Batch<'a>>,
}

#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub list: &'a str,
    pub shards: u32,
}

impl Pipeline<'_> {
    /// The skill's name as a file, job or Kubernetes object may have it.
    pub fn slug(&self) -> String {
        let words = self
            .graph
            .name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        slug.truncate(40);
        // Names in other scripts must still give different files.
        if slug.is_empty() || !self.graph.name.is_ascii() {
            let sum = self.graph.name.bytes().fold(0u32, |sum, byte| {
                sum.wrapping_mul(31).wrapping_add(byte.into())
            });
            slug = format!("{slug}-skill-{sum:08x}");
        }
        slug.trim_matches('-').to_owned()
    }

    /// How many times a run can pause for approval, if no step is repeated.
    pub fn approvals(&self) -> usize {
        let counts = self
            .graph
            .skills()
            .into_iter()
            .flat_map(|graph| &graph.steps)
            .map(|step| step.approvals.len());
        if self.batch.is_some() {
            0
        } else {
            counts.sum()
        }
    }

    /// A batch takes its inputs from its list.
    fn inputs(&self) -> &[Input] {
        if self.batch.is_some() {
            &[]
        } else {
            &self.graph.inputs
        }
    }

    /// A skill that declares no inputs may still take free text.
    fn takes_arguments(&self) -> bool {
        self.batch.is_none() && self.graph.takes_arguments()
    }

    fn schedules(&self) -> impl Iterator<Item = &str> {
        self.graph
            .frontmatter
            .triggers
            .iter()
            .filter_map(|trigger| match trigger {
                Trigger::Cron(schedule) => Some(schedule.as_str()),
                _ => None,
            })
    }

    fn document(&self, notes: &[String], content: &serde_json::Value) -> anyhow::Result<String> {
        let notes: String = notes
            .iter()
            .flat_map(|note| note.lines())
            .map(|line| format!("# {line}\n"))
            .collect();
        Ok(format!(
            "{HEADER}, and yours to edit.\n{notes}{}",
            serde_yaml::to_string(content)?
        ))
    }
}

/// The variable that carries an input's value to the command line.
fn variable(input: &Input) -> String {
    format!("INPUT_{}", field_name(input).to_ascii_uppercase())
}

/// An input's name as a form or a variable may have it: in ASCII.
fn field_name(input: &Input) -> String {
    input
        .name
        .chars()
        .map(|c| {
            if c.is_ascii() {
                c.to_string()
            } else {
                format!("u{:x}", u32::from(c))
            }
        })
        .collect()
}
