//! `skillrun graph`

use std::process::ExitCode;

use serde::Serialize;
use serde_json::Value;
use skillrun_grammar::{Expr, Graph, OnFail, Options, Step, StepKind, Work};
use skillrun_runtime::base::text::one_line;

use crate::{
    context::Context,
    report::{
        output::{self, Ink},
        table::table,
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun graph implement
  skillrun graph ./release.md --format json
  skillrun graph review --format mermaid     For a README or a pull request")]
pub struct Args {
    /// A skill's name, /name, plugin:name or path
    skill: String,

    /// Show a plain skill as one step, without inferring its steps
    #[arg(long)]
    single_step: bool,

    /// What to print on stdout
    #[arg(long, visible_alias = "output-format", value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Mermaid,
}

#[derive(Serialize)]
struct Shape<'a> {
    name: &'a str,
    description: &'a str,
    file: &'a str,
    plain: bool,
    /// False if the skill has no `allowed-tools`, and leaves its tools to the settings.
    lists_tools: bool,
    allowed_tools: &'a [String],
    disallowed_tools: &'a [String],
    inputs: Vec<Typed<'a>>,
    steps: Vec<Node<'a>>,
    exit: Node<'a>,
}

#[derive(Serialize)]
struct Node<'a> {
    id: &'a str,
    title: &'a str,
    kind: StepKind,
    after: Vec<&'a str>,
    line: usize,
    outputs: Vec<Typed<'a>>,
    verify: Vec<&'a str>,
    /// Its conditions, gates and handling of failure, in short.
    traits: Vec<String>,
}

#[derive(Serialize)]
struct Typed<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    ty: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<&'a Value>,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    let project = context.project()?;
    let (graph, _) = project.graph_of(
        &project.catalog.find(&args.skill)?,
        Options {
            single_step: args.single_step,
        },
    )?;
    match args.format {
        Format::Text => output::print(&Shape::of(&graph).text(Ink::stdout()))?,
        Format::Json => output::print_json(&Shape::of(&graph))?,
        Format::Mermaid => output::print(&mermaid(&graph))?,
    }
    Ok(ExitCode::SUCCESS)
}

impl<'a> Shape<'a> {
    fn of(graph: &'a Graph) -> Self {
        let front = &graph.frontmatter;
        let inputs = graph.inputs.iter().map(|input| Typed {
            name: &input.name,
            ty: input.ty.to_string(),
            default: input.default.as_ref(),
        });
        Self {
            name: &graph.name,
            description: &graph.description,
            file: graph.source.name(),
            plain: graph.plain,
            lists_tools: front.allowed_tools.is_some(),
            allowed_tools: front.allowed_tools.as_deref().unwrap_or_default(),
            disallowed_tools: &front.disallowed_tools,
            inputs: inputs.collect(),
            steps: graph
                .steps
                .iter()
                .map(|step| Node::of(graph, step))
                .collect(),
            exit: Node::of(graph, &graph.exit),
        }
    }

    fn text(&self, ink: Ink) -> String {
        let mut text = format!(
            "{}  {}\n",
            ink.bold(self.name),
            one_line(self.description, 100)
        );
        for Typed { name, ty, default } in &self.inputs {
            let default = default
                .map(|value| format!(" = {value}"))
                .unwrap_or_default();
            text += &format!(
                "{}\n",
                one_line(&format!("input {name}: {ty}{default}"), 200)
            );
        }
        if self.lists_tools {
            text += &format!("tools {}\n", one_line(&self.allowed_tools.join(", "), 400));
        }
        let exit =
            Some(&self.exit).filter(|exit| !exit.verify.is_empty() || !exit.outputs.is_empty());
        let row = |(index, node): (usize, &Node)| {
            let previous = index.checked_sub(1).map(|previous| self.steps[previous].id);
            let is_in_line = node.after == Vec::from_iter(previous) || index == self.steps.len();
            let after = if node.after.is_empty() {
                "start".to_owned()
            } else {
                node.after.join(", ")
            };
            let notes = (!is_in_line)
                .then(|| format!("after {after}"))
                .into_iter()
                .chain(node.traits.iter().cloned());
            let cells = [
                node.id,
                kind_name(node.kind),
                &node.verify.len().to_string(),
                node.title,
                &notes.collect::<Vec<_>>().join("; "),
            ];
            cells.map(|cell| one_line(cell, 160))
        };
        let rows = self.steps.iter().chain(exit).enumerate().map(row);
        text + "\n" + &table(["STEP", "KIND", ">CHECKS", "TITLE", "NOTES"], rows, ink)
    }
}

impl<'a> Node<'a> {
    fn of(graph: &'a Graph, step: &'a Step) -> Self {
        let callee = if let Work::Use(call) = &step.work {
            Some(&call.skill)
        } else {
            None
        };
        let outputs = callee
            .into_iter()
            .flat_map(|skill| &skill.exit.outputs)
            .chain(&step.outputs);
        let on_fail = match step.on_fail {
            OnFail::Stop => None,
            OnFail::Continue => Some("continue".to_owned()),
            OnFail::Undo => Some("undo".to_owned()),
            OnFail::Fix { max } => Some(format!("fix max {max}")),
            OnFail::Goto { step, max, .. } => {
                Some(format!("goto {} max {max}", graph.steps[step].id))
            }
        };
        let written = |expr: &Expr| graph.source.slice(expr.span).trim();
        let traits = (step.when.iter().map(|when| format!("when {}", when.text)))
            .chain(step.each.iter().map(|each| {
                format!(
                    "for {} in {}",
                    each.name,
                    graph.source.slice(each.list.span)
                )
            }))
            .chain(step.asks.iter().map(|ask| format!("ask {}", ask.name)))
            .chain(
                step.approvals
                    .first()
                    .map(|approval| match &approval.within {
                        Some(time) => format!("approve within {}", written(time)),
                        None => "approve".to_owned(),
                    }),
            )
            .chain(step.finally.map(|_| "finally".to_owned()))
            .chain(
                step.timeout
                    .iter()
                    .map(|time| format!("timeout {}", written(time))),
            )
            .chain(step.worker.has_no_tools().then(|| "tools none".to_owned()))
            .chain(step.waits.iter().map(|wait| format!("wait {}", wait.text)))
            .chain(callee.map(|skill| format!("use {}", skill.name)))
            .chain(
                step.worker
                    .agent
                    .iter()
                    .map(|agent| format!("agent {agent}")),
            )
            .chain(step.undo.first().map(|_| "has undo".to_owned()))
            .chain(
                step.endings
                    .iter()
                    .map(|ending| format!("may end as \"{}\"", ending.label)),
            )
            .chain(on_fail.map(|action| format!("{} {action}", step.on_fail.trigger())));
        Self {
            id: &step.id,
            title: &step.title,
            kind: step.kind(),
            after: step
                .after
                .iter()
                .map(|&before| graph.steps[before].id.as_str())
                .collect(),
            line: graph.source.line(step.span),
            outputs: outputs
                .map(|output| Typed {
                    name: &output.name,
                    ty: output.ty.to_string(),
                    default: None,
                })
                .collect(),
            verify: step
                .verifies
                .iter()
                .map(|check| check.text.as_str())
                .collect(),
            traits: traits.collect(),
        }
    }
}

fn kind_name(kind: StepKind) -> &'static str {
    match kind {
        StepKind::Model => "model",
        StepKind::Run => "run",
        StepKind::Use => "use",
        StepKind::Manual => "manual",
        StepKind::Check => "check",
    }
}

/// Nodes are numbered, since an id such as `end` is a word of Mermaid's own.
fn mermaid(graph: &Graph) -> String {
    let exit = Some(&graph.exit).filter(|exit| !exit.verifies.is_empty() || graph.steps.is_empty());
    let mut nodes = String::new();
    let mut edges = String::new();
    for (index, step) in graph.steps.iter().chain(exit).enumerate() {
        let (open, close) = match step.kind() {
            StepKind::Model => ("(", ")"),
            StepKind::Run => ("[", "]"),
            StepKind::Use => ("[[", "]]"),
            StepKind::Manual => ("[/", "/]"),
            StepKind::Check => ("{{", "}}"),
        };
        let title = if step.title.is_empty() {
            &step.id
        } else {
            &step.title
        };
        let when = step
            .when
            .as_ref()
            .map(|when| format!("<br>when {}", mermaid_text(&when.text)))
            .unwrap_or_default();
        nodes += &format!(
            "    s{index}{open}\"{}{when}\"{close}\n",
            mermaid_text(title)
        );
        let arrow = if step.finally.is_some() {
            "-.->|finally|"
        } else if step.approvals.is_empty() {
            "-->"
        } else {
            "-->|approve|"
        };
        edges.extend(
            step.after
                .iter()
                .map(|before| format!("    s{before} {arrow} s{index}\n")),
        );
        if let OnFail::Goto {
            step: target, max, ..
        } = step.on_fail
        {
            let trigger = step.on_fail.trigger();
            edges += &format!("    s{index} -.->|{trigger}, max {max}| s{target}\n");
        }
    }
    format!("flowchart TD\n{nodes}{edges}")
}

/// Mermaid reads HTML, Markdown and directives in a label, so all punctuation that could start one is a character code.
fn mermaid_text(text: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii_punctuation() && !".,-/'?=".contains(c) {
            format!("#{};", u32::from(c))
        } else {
            c.to_string()
        }
    };
    one_line(text, 80).chars().map(escape).collect()
}
