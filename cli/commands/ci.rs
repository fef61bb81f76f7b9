use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{bail, ensure};
use skillrun_grammar::{Graph, Trigger};
use skillrun_runtime::{
    base::text::printable,
    engine,
    manage::batch::list::{self, Shard},
    model::{ModelChoice, Providers},
    project::{Project, catalog::Origin, plugin::LOCK_FILE},
};

use crate::{
    ci::{
        Batch, HEADER, Pipeline, github, gitlab, kubernetes,
        pin::{self, Pin},
    },
    context::Context,
    flags::pair,
    report::output,
};

const GITLAB_FILE: &str = ".gitlab-ci.yml";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun ci init deploy      Write a GitHub Actions workflow for a skill")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a CI file from a skill's triggers, secrets and approvals
    Init(Init),
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun ci init                                          A workflow for each skill with a cron or on trigger
  skillrun ci init deploy --target gitlab
  skillrun ci init triage --event-input text=issue.body     Fill an input from the event
  skillrun ci init upgrade --batch repos.jsonl --shards 10  A matrix of batch shards
  skillrun ci init upgrade --batch repos.jsonl --target kubernetes --image IMAGE")]
struct Init {
    /// A skill's name or path [default: each with a `cron` or `on` trigger]
    skill: Option<String>,

    /// The system to write for
    #[arg(long, value_enum, default_value_t)]
    target: Target,

    /// Install skillrun from this install.sh, .tar.gz archive or git URL [default: this release, or the CI variable SKILLRUN_SOURCE]
    #[arg(long, value_name = "URL", value_parser = literal)]
    source: Option<String>,

    /// The SHA-256 of that file, or the commit of that repository [default: what it has now]
    #[arg(long, value_name = "HEX", value_parser = checksum, requires = "source")]
    checksum: Option<String>,

    /// Write no job that pushes a passing run's change
    #[arg(long)]
    no_publish: bool,

    /// On GitHub, approve only by starting the workflow, as on plans without required reviewers
    #[arg(long)]
    no_reviewers: bool,

    /// On GitLab, put the jobs in this stage [default: one that .gitlab-ci.yml lists]
    #[arg(long, value_parser = literal)]
    stage: Option<String>,

    /// Run the jobs in this container image
    #[arg(long, value_parser = literal)]
    image: Option<String>,

    /// The model that the jobs use
    #[arg(long, value_parser = literal)]
    model: Option<String>,

    /// Pass one more secret to the jobs, such as a hook's
    #[arg(long, value_name = "NAME", value_parser = variable)]
    secret: Vec<String>,

    /// Fill an input from a field of GitHub's event, or from a GitLab variable
    #[arg(long, value_name = "NAME=FIELD", value_parser = event_input, requires = "skill")]
    event_input: Vec<(String, String)>,

    /// Run the skill over this list, as `skillrun batch` does
    #[arg(long, value_name = "LIST", value_parser = literal, requires = "skill")]
    batch: Option<String>,

    /// How many jobs share the batch
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = 1..=200, requires = "batch")]
    shards: i64,

    /// Write to this file, or to stdout for -
    #[arg(short, long, value_name = "FILE", requires = "skill")]
    output: Option<PathBuf>,

    /// Replace a file that is already there
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Target {
    #[default]
    Github,
    Gitlab,
    Kubernetes,
}

pub fn run(
    Args {
        command: Command::Init(args),
    }: Args,
    context: &Context,
) -> anyhow::Result<ExitCode> {
    let project = context.project()?;
    let skills = args
        .skill
        .clone()
        .map_or_else(|| triggered(&project), |skill| vec![skill]);
    ensure!(
        !skills.is_empty(),
        "no skill here has a `cron` or `on` trigger; name one, as in `skillrun ci init deploy`"
    );
    ensure!(
        args.target != Target::Gitlab
            || args
                .event_input
                .iter()
                .all(|(_, field)| variable(field).is_ok()),
        "on GitLab, --event-input takes a variable's name, such as CI_MERGE_REQUEST_TITLE"
    );
    let top = context.host.project_root();
    ensure!(
        args.target == Target::Github || !args.no_reviewers,
        "--no-reviewers is for GitHub"
    );
    ensure!(
        args.target == Target::Gitlab || args.stage.is_none(),
        "--stage is for GitLab"
    );
    ensure!(
        args.target != Target::Kubernetes || args.source.is_none(),
        "a Kubernetes job installs nothing: put skillrun in its --image"
    );
    let pin = Pin::resolve(&context.host, args.source.clone(), args.checksum.clone());
    let stage = args.stage.clone().unwrap_or_else(|| {
        gitlab::stage_in(&fs_err::read_to_string(top.join(GITLAB_FILE)).unwrap_or_default())
    });
    let first_repo = args.first_repo()?;
    // A listed folder keeps its change, since it is on the cluster's volume.
    let is_kept = args.target == Target::Kubernetes && first_repo.is_none();
    for skill in &skills {
        let (file, graph) = context.checked_skill(&project, skill)?;
        let path = file
            .path
            .as_ref()
            .filter(|_| file.plugin.is_none())
            .map(|path| context.host.workspace.join(path));
        ensure!(
            path.as_ref().is_none_or(|path| path.starts_with(top)),
            "`{skill}` is outside this repository, where CI can't find it; copy it to .claude/skills/"
        );
        let relative = Path::new(skill)
            .strip_prefix(&context.host.workspace)
            .map(|path| format!("./{}", path.display()));
        let skill = literal(&relative.unwrap_or_else(|_| skill.clone()))
            .map_err(|why| anyhow::anyhow!("`{skill}`: {why}"))?;
        if let Some((name, _)) = args
            .event_input
            .iter()
            .find(|(name, _)| graph.inputs.iter().all(|input| input.name != *name))
        {
            bail!("--event-input: `{}` has no input `{name}`", graph.name);
        }
        let pipeline = Pipeline {
            graph: &graph,
            skill: &skill,
            dir: context.host.workspace.strip_prefix(top)?.to_owned(),
            pin: &pin,
            image: args.image.as_deref(),
            model: args.model.as_deref(),
            secrets: args.secrets(&project, &graph),
            event_inputs: &args.event_input,
            has_plugins: context.host.workspace.join(LOCK_FILE).exists(),
            batch: args.batch.as_deref().map(|list| Batch {
                list,
                shards: args.shards as u32,
                first_repo: first_repo.clone(),
            }),
            publishes: !args.no_publish
                && !is_kept
                && engine::may_change_files(context.project()?, file.clone())?,
            has_reviewers: !args.no_reviewers,
            stage: &stage,
        };
        pipeline.check_inputs()?;
        args.write(&pipeline, top, skills.len() == 1)?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Init {
    fn write(&self, pipeline: &Pipeline, top: &Path, is_alone: bool) -> anyhow::Result<()> {
        let name = format!("{}.yml", pipeline.slug());
        let (text, mut notes, place) = match self.target {
            Target::Github => (
                github::workflow(pipeline)?,
                github::notes(pipeline),
                Path::new(".github/workflows").join(name),
            ),
            Target::Gitlab => (
                gitlab::jobs(pipeline)?,
                gitlab::notes(pipeline),
                Path::new(".gitlab").join(name),
            ),
            Target::Kubernetes => (
                kubernetes::jobs(pipeline)?,
                kubernetes::notes(pipeline),
                Path::new("kubernetes").join(name),
            ),
        };
        let mut path = self.output.clone().unwrap_or_else(|| top.join(&place));
        if path == Path::new("-") {
            return Ok(output::print(&text)?);
        }
        if self.target == Target::Gitlab && self.output.is_none() {
            // GitLab reads one file. If that is someone's own, or another skill's, ours has to be included from it.
            let is_ours = |main: String| {
                main.starts_with(HEADER)
                    && main.contains(&format!("\nskillrun:{}:\n", pipeline.slug()))
            };
            if is_alone
                && fs_err::read_to_string(top.join(GITLAB_FILE))
                    .map_or(!top.join(GITLAB_FILE).exists(), is_ours)
            {
                path = top.join(GITLAB_FILE);
            } else {
                notes.push(format!(
                    "Add `include: {}` to {GITLAB_FILE}. To give the skill's inputs, use `include:inputs`.",
                    place.display()
                ));
            }
        }
        let is_free = !path.exists() || fs_err::read(&path)? == text.as_bytes();
        ensure!(
            is_free || self.force,
            "{} is already there and differs; pass --force to replace it",
            path.display()
        );
        output::write_file(&path, &text)?;
        output::tell(&printable(&format!(
            "Wrote {}",
            path.strip_prefix(top).unwrap_or(&path).display()
        )));
        notes
            .iter()
            .flat_map(|note| note.lines())
            .for_each(|note| output::tell(&format!("  {}", printable(note))));
        if pipeline.asks() {
            output::warn(
                "nobody can answer an `ask` or do a `manual` step in CI: the job will stop there, and leave a bundle to resume by hand",
            );
        }
        Ok(())
    }

    /// The first repository that the batch's list names by URL. An earlier step of the job may yet write the list.
    fn first_repo(&self) -> anyhow::Result<Option<String>> {
        let Some(path) = self
            .batch
            .as_deref()
            .map(Path::new)
            .filter(|path| path.exists())
        else {
            return Ok(None);
        };
        let items = list::read(path, Shard::WHOLE)?;
        Ok(items.iter().find_map(|item| item.repo().map(str::to_owned)))
    }

    /// Each variable that the jobs need, and whether they can do without it.
    fn secrets(&self, project: &Project, graph: &Graph) -> BTreeMap<String, bool> {
        let mut secrets: BTreeMap<_, _> = self
            .secret
            .iter()
            .map(|name| (name.clone(), false))
            .collect();
        if engine::may_use_model(graph) {
            let providers = Providers::new(
                &project.host,
                &project.config,
                &project.settings,
                ModelChoice::default(),
            );
            let default = self.model.as_deref().or(project.config.model.as_deref());
            let named = graph.skills().into_iter().flat_map(|graph| {
                let steps = graph
                    .steps
                    .iter()
                    .flat_map(|step| [&step.worker.model, &step.escalate]);
                steps
                    .chain([&graph.frontmatter.model])
                    .flatten()
                    .map(String::as_str)
            });
            let models = default.map_or(vec!["anthropic/any", "openai/any"], |model| vec![model]);
            let models = models
                .into_iter()
                .chain(named)
                .chain(project.config.fallback_models.iter().map(String::as_str));
            secrets.extend(models.filter_map(|model| Some((providers.key_variable(model)?, true))));
        }
        for secret in graph.skills().into_iter().flat_map(Graph::secrets) {
            *secrets.entry(secret.name.clone()).or_insert(true) &= secret.optional;
        }
        secrets
    }
}

fn triggered(project: &Project) -> Vec<String> {
    let is_for_ci = |trigger: &Trigger| matches!(trigger, Trigger::Cron(_) | Trigger::On(_));
    let own = project
        .catalog
        .skills()
        .into_iter()
        .filter(|skill| skill.scope == Origin::Project);
    own.filter(|skill| skill.triggers.iter().any(is_for_ci))
        .map(|skill| skill.name)
        .collect()
}

/// CI systems expand `$` in places where no quoting helps.
fn literal(text: &str) -> Result<String, &'static str> {
    if text.contains(|c: char| c == '$' || c.is_control()) {
        return Err("a CI file can't safely hold `$` or a control character here");
    }
    Ok(text.to_owned())
}

fn checksum(text: &str) -> Result<String, &'static str> {
    pin::is_checksum(text)
        .then(|| text.to_ascii_lowercase())
        .ok_or("write a whole SHA-256 or commit, in hexadecimal")
}

fn field(text: &str) -> Result<String, &'static str> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    text.split('.')
        .all(is_name)
        .then(|| text.to_owned())
        .ok_or("use letters, digits and `_`, with `.` between names")
}

fn variable(text: &str) -> Result<String, &'static str> {
    field(text)
        .ok()
        .filter(|name| !name.contains('.'))
        .ok_or("use letters, digits and `_`")
}

fn event_input(text: &str) -> Result<(String, String), &'static str> {
    let (name, path) = pair(text)?;
    Ok((name, field(path.trim_start_matches("github.event."))?))
}
