//! `skillrun check`

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context as _;
use miette::Severity;
use serde::Serialize;
use skillrun_grammar::{Code, Diagnostic, Span, nearest};
use skillrun_runtime::{
    base::text::{count, one_line, printable},
    config::Host,
    project::{
        catalog::{Checked, Role},
        plugin::{Finding, is_plugin},
    },
    record::views::Place,
};

use crate::{
    context::Context,
    report::{
        diagnostics,
        github::{self, Annotation, Level},
        history::ListFormat,
        output,
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  skillrun check                             All of the project's skills and agents
  skillrun check release.md ./my-plugin      Files, folders, plugins, or skills by name
  skillrun check --format json
  skillrun check --explain maybe-missing     What a diagnostic means")]
pub struct Args {
    /// Files, folders or skills' names; by default, the project's skills and agents
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Fail on warnings too
    #[arg(long)]
    strict: bool,

    /// Explain a diagnostic's code, or `all` of them
    #[arg(long, value_name = "CODE", conflicts_with_all = ["paths", "strict", "format"])]
    explain: Option<String>,

    /// What to print on stdout
    #[arg(long, visible_alias = "output-format", value_enum, default_value_t)]
    format: ListFormat,
}

#[derive(Serialize)]
struct Outcome<'a> {
    skills: usize,
    agents: usize,
    errors: usize,
    warnings: usize,
    diagnostics: Vec<Problem<'a>>,
}

#[derive(Serialize)]
struct Problem<'a> {
    file: String,
    #[serde(flatten)]
    range: Option<Range>,
    severity: &'static str,
    code: Option<&'static str>,
    message: &'a str,
    hint: Option<&'a str>,
}

/// Lines and characters, counted from 1.
#[derive(Serialize)]
struct Range {
    line: usize,
    column: usize,
    end_line: usize,
    end_column: usize,
}

pub fn run(args: Args, context: &Context) -> anyhow::Result<ExitCode> {
    if let Some(name) = &args.explain {
        output::print(&explain(name)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let catalog = context.project()?.catalog;
    let checked = if args.paths.is_empty() {
        catalog.check_project()
    } else {
        catalog.check_paths(&args.paths)?
    };
    let outcome = Outcome::of(&checked);
    anyhow::ensure!(
        args.paths.is_empty()
            || outcome.skills + outcome.agents + outcome.diagnostics.len() > 0
            || args.paths.iter().any(|path| is_plugin(path)),
        "there is no skill or agent in {}",
        args.paths
            .iter()
            .map(|path| path.display().to_string())
            .collect::<Vec<_>>()
            .join(", ")
    );
    match args.format {
        ListFormat::Json => output::print_json(&outcome)?,
        ListFormat::Text => {
            let folded = print_problems(&checked, &context.host);
            output::print(&outcome.summary(folded))?;
        }
    }
    Ok(u8::from(outcome.errors > 0 || args.strict && outcome.warnings > 0).into())
}

/// Among many skills, that some are plain is said once. Gives their number.
fn print_problems(checked: &Checked, host: &Host) -> usize {
    let mut folded = 0;
    for file in &checked.files {
        for diagnostic in &file.diagnostics {
            if file.plain && diagnostic.code == Code::Unverified && checked.files.len() > 1 {
                folded += 1;
            } else {
                diagnostics::print(std::slice::from_ref(diagnostic), host);
            }
        }
    }
    for Finding {
        path,
        message,
        error,
    } in &checked.findings
    {
        let (level, word) = if *error {
            (Level::Error, "error")
        } else {
            (Level::Warning, "warning")
        };
        output::tell(&format!(
            "{word}: {}: {}\n\n",
            one_line(&path.display().to_string(), 400),
            printable(message)
        ));
        github::annotate(
            &Annotation {
                level,
                place: Some(Place { path, line: 1 }),
                title: "skillrun check",
                message,
            },
            host,
        );
    }
    folded
}

impl<'a> Outcome<'a> {
    fn of(checked: &'a Checked) -> Self {
        let in_files = checked
            .files
            .iter()
            .flat_map(|file| &file.diagnostics)
            .map(Problem::of_diagnostic);
        let diagnostics: Vec<_> = in_files
            .chain(checked.findings.iter().map(Problem::of_finding))
            .collect();
        let files = |role| {
            checked
                .files
                .iter()
                .filter(|file| file.role == role)
                .count()
        };
        let problems = |severity| {
            diagnostics
                .iter()
                .filter(|problem| problem.severity == label(severity))
                .count()
        };
        let errors = problems(Severity::Error);
        let warnings = problems(Severity::Warning);
        Self {
            skills: files(Role::Skill),
            agents: files(Role::Agent),
            errors,
            warnings,
            diagnostics,
        }
    }

    fn summary(&self, plain: usize) -> String {
        let agents = if self.agents > 0 {
            format!(" and {}", count(self.agents, "agent"))
        } else {
            String::new()
        };
        let found = match (self.errors, self.warnings) {
            (0, 0) => "no problems".to_owned(),
            (errors, warnings) => {
                format!("{}, {}", count(errors, "error"), count(warnings, "warning"))
            }
        };
        let mut text = format!("Checked {}{agents}: {found}.", count(self.skills, "skill"));
        if plain > 0 {
            text += &format!(
                "\nWarning (unverified): {} with no checks. `skillrun harden SKILL` proposes some.",
                count(plain, "plain skill")
            );
        }
        text
    }
}

impl<'a> Problem<'a> {
    fn of_diagnostic(diagnostic: &'a Diagnostic) -> Self {
        let source = &diagnostic.source_file;
        let start = diagnostic.span;
        let end = Span::new(start.end, start.end);
        Self {
            file: source.name().to_owned(),
            range: Some(Range {
                line: source.line(start),
                column: source.column(start),
                end_line: source.line(end),
                end_column: source.column(end),
            }),
            severity: label(diagnostic.code.severity()),
            code: Some(diagnostic.code.as_str()),
            message: &diagnostic.message,
            hint: diagnostic.hint.as_deref(),
        }
    }

    fn of_finding(finding: &'a Finding) -> Self {
        let severity = label(if finding.error {
            Severity::Error
        } else {
            Severity::Warning
        });
        Self {
            file: finding.path.display().to_string(),
            range: None,
            severity,
            code: None,
            message: &finding.message,
            hint: None,
        }
    }
}

fn label(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Advice => "note",
    }
}

/// One code's meaning, example and hint, or those of `all`.
fn explain(name: &str) -> anyhow::Result<String> {
    let section = |code: &Code| {
        let level = label(code.severity());
        let example = code.example();
        let title = code.title();
        let explanation = code.explanation();
        let hint = code.hint();
        format!(
            "## {code}\n\n{title} ({level}). {explanation}\n\n````markdown\n{example}````\n\nHint: {hint}.\n"
        )
    };
    if name == "all" {
        let sections: Vec<_> = Code::ALL.iter().map(section).collect();
        return Ok(sections.join("\n"));
    }
    Code::named(name).as_ref().map(section).with_context(|| {
        match nearest(name, Code::ALL.iter().map(|code| code.as_str())) {
            Some(meant) => format!("there is no diagnostic `{name}`. Did you mean `{meant}`?"),
            None => format!(
                "there is no diagnostic `{name}`. `skillrun check --explain all` lists them"
            ),
        }
    })
}
