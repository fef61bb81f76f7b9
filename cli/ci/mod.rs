//! CI files for a skill. A [`Pipeline`] says what the skill needs; each system has one writer.

mod events;
pub mod github;
pub mod gitlab;
pub mod kubernetes;
pub mod pin;
mod script;
mod yaml;

use std::{collections::BTreeMap, path::PathBuf};

use skillrun_grammar::{Graph, Input, Step, Trigger, Work};

use self::pin::Pin;

/// The first line of every file that we write starts with this.
pub const HEADER: &str = "# Written by `skillrun ci init`";

/// What a job may take beyond the skill's own time limit, which should strike first.
const SPARE_MINUTES: u64 = 60;
/// For a skill that may take hours, and doesn't say how many. GitHub's own runners allow no more.
const LONG_MINUTES: u64 = 360;

/// What a skill needs of a CI system.
pub struct Pipeline<'a> {
    pub graph: &'a Graph,
    /// The skill's name or path, as `skillrun run` takes it.
    pub skill: &'a str,
    /// The workspace, from the top of the repository.
    pub dir: PathBuf,
    pub pin: &'a Pin,
    pub image: Option<&'a str>,
    pub model: Option<&'a str>,
    /// Each variable that the jobs need, and whether they can do without it.
    pub secrets: BTreeMap<String, bool>,
    /// For an input, the part of the event that fills it.
    pub event_inputs: &'a [(String, String)],
    pub has_plugins: bool,
    pub batch: Option<Batch<'a>>,
    /// Whether a further job turns a passing run's change into a pull request.
    pub publishes: bool,
    /// Whether GitHub can make a job wait for reviewers here.
    pub has_reviewers: bool,
    /// The stage of GitLab's jobs.
    pub stage: &'a str,
}

/// A list to run the skill over.
pub struct Batch<'a> {
    pub list: &'a str,
    pub shards: u32,
    /// The first repository that it names by URL.
    pub first_repo: Option<String>,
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
        match self.batch {
            Some(_) => 0,
            None => self.steps().map(|step| step.approvals.len()).sum(),
        }
    }

    /// Those of the skills that it uses too.
    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.graph
            .skills()
            .into_iter()
            .flat_map(|graph| &graph.steps)
    }

    /// Whether a step may wait for an answer or for work that only a person can give.
    pub fn asks(&self) -> bool {
        self.steps()
            .any(|step| !step.asks.is_empty() || matches!(step.work, Work::Manual))
    }

    /// Whether it has commands of its own or gates, as a deployment does, so that two runs must not overlap.
    fn has_effects(&self) -> bool {
        self.steps()
            .any(|step| matches!(step.work, Work::Run(_)) || !step.approvals.is_empty())
    }

    /// Whether its author wrote a `git tag` command. Only then are a run's tags pushed.
    fn makes_tags(&self) -> bool {
        self.graph.skills().into_iter().any(|graph| {
            let commands = graph.steps.iter().flat_map(|step| match &step.work {
                Work::Run(actions) => actions.as_slice(),
                _ => &[],
            });
            commands
                .map(|action| graph.source.slice(action.command.span))
                .any(|command| command.contains("git tag "))
        })
    }

    /// The first repository that a batch clones, if it clones any.
    fn first_repo(&self) -> Option<&str> {
        self.batch.as_ref()?.first_repo.as_deref()
    }

    /// The time limit of a job that runs the skill.
    fn minutes(&self) -> u64 {
        let takes_its_time = |step: &Step| {
            let watches = step.verifies.iter().any(|check| check.throughout.is_some());
            watches || step.timeout.is_some() || !step.waits.is_empty()
        };
        let scope = &self.graph.scope;
        match scope.limits.time {
            Some(limit) => limit.as_secs() / 60 + SPARE_MINUTES,
            None if scope.time_limit.is_some() || self.steps().any(takes_its_time) => LONG_MINUTES,
            None => SPARE_MINUTES,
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

    /// Refuses inputs that one variable would have to carry.
    pub fn check_inputs(&self) -> anyhow::Result<()> {
        let mut names = BTreeMap::new();
        for input in self.inputs() {
            if let Some(other) = names.insert(variable(input), &input.name) {
                anyhow::bail!(
                    "the inputs `{other}` and `{}` would share the variable {}; rename one",
                    input.name,
                    variable(input)
                );
            }
        }
        Ok(())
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
}

/// A YAML file of one or more documents, under the notes.
fn document(notes: &[String], documents: &[serde_json::Value]) -> anyhow::Result<String> {
    let notes: String = notes
        .iter()
        .flat_map(|note| note.lines())
        .map(|line| format!("# {line}\n"))
        .collect();
    let documents = documents
        .iter()
        .map(yaml::text)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(format!(
        "{HEADER}, and yours to edit.\n{notes}{}",
        documents.join("---\n")
    ))
}

/// The name of the `number`th job that approves, counted from 1.
fn approval_name(number: usize) -> String {
    match number {
        1 => "approve".to_owned(),
        _ => format!("approve-{number}"),
    }
}

/// The variable that carries an input's value to the command line.
fn variable(input: &Input) -> String {
    let name = field_name(input).replace('-', "_");
    format!("INPUT_{}", name.to_ascii_uppercase())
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
