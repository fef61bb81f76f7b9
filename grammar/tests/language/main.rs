//! The language through its public interface: text in, a graph or diagnostics out.

mod assist;
mod checker;
mod frontmatter;
mod hardening;
mod prose;
mod robustness;
mod shell;
mod steps;
mod values;

use skillrun_grammar::{Compiled, Graph, Options, Resolver, Source, compile};

const GIT: &str = "# The current branch.\ndef branch() = `git branch --show-current`.stdout\n\
                   def log(count: int = 1) = `git log -n {{count}}`\ndef on(name: string) = branch() == name\n";

const SKILLS: [(&str, &str); 4] = [
    ("broken-skill", "## A\n```step\nverify nothing\n```\n"),
    ("loop", "## A\n```step\nuse example\n```\n"),
    ("example", "## A\n```step\nuse loop\n```\n"),
    (
        "deploy",
        "```skill\ninput env: \"staging\" | \"prod\"\ninput force: bool = false\n```\n\
         ## Go\n```step\nrun `make deploy`\n```\n```exit\noutput url: string = \"https://{{env}}\"\n```\n",
    ),
];

struct Fixtures;

impl Resolver for Fixtures {
    fn library(&self, namespace: &str) -> Option<Source> {
        (namespace == "git").then(|| Source::new("git.skill", GIT))
    }

    fn skill(&self, name: &str) -> Option<Source> {
        SKILLS
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(name, text)| Source::new(format!("{name}.md"), text))
    }

    fn has_agent(&self, name: &str) -> bool {
        name == "reviewer"
    }

    fn libraries(&self) -> Vec<String> {
        vec!["git".into()]
    }

    fn skills(&self) -> Vec<String> {
        SKILLS.map(|(name, _)| name.to_owned()).into()
    }

    fn agents(&self) -> Vec<String> {
        vec!["reviewer".into()]
    }
}

fn source(text: &str) -> Source {
    Source::new("example.md", text)
}

fn compiled(text: &str) -> Compiled {
    compile("example", source(text), &Fixtures, Options::default())
}

#[track_caller]
fn graph(text: &str) -> Graph {
    let Compiled { graph, diagnostics } = compiled(text);
    graph.unwrap_or_else(|| panic!("{text}\n{diagnostics:#?}"))
}

/// Each error as `code at «text»`.
fn errors(text: &str) -> Vec<String> {
    let errors = compiled(text)
        .diagnostics
        .into_iter()
        .filter(|found| found.is_error());
    errors
        .map(|error| {
            format!(
                "{} at «{}»",
                error.code,
                error.source_file.slice(error.span)
            )
        })
        .collect()
}

/// A skill in short: `---` parts the blocks, which are steps `a`, `b`, … unless they start with `skill:` or `exit:`.
/// A line that starts with `> ` is prose.
fn skill(blocks: &str) -> String {
    let mut titles = 'A'..='Z';
    let block = |block: &str| {
        let (prose, statements): (Vec<_>, Vec<_>) = block
            .trim()
            .lines()
            .map(str::trim)
            .partition(|line| line.starts_with("> "));
        let prose = prose.join("\n").replace("> ", "");
        let statements = statements.join("\n");
        match statements.split_once(':') {
            Some((kind @ ("skill" | "exit"), rest)) => {
                format!("{prose}\n```{kind}\n{}\n```\n", rest.trim())
            }
            _ => format!(
                "## {}\n{prose}\n```step\n{statements}\n```\n",
                titles.next().unwrap()
            ),
        }
    };
    blocks.split("---").map(block).collect()
}
