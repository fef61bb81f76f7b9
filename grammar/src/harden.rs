//! Adds blocks to a skill and leaves its prose as it is.

use serde::Deserialize;

use crate::{
    EXIT_ID, Graph, Options, Span,
    braces::{Braces, classify},
    diagnostic::Report,
    document::{Document, Form},
    syntax::BlockKind,
};

/// Statements for one block.
#[derive(Debug, Clone, Deserialize)]
pub struct Addition {
    /// A step's id, `skill` or `exit`.
    pub target: String,
    pub statements: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AdditionError {
    #[error("there is no step `{0}`; a target is `skill`, `exit` or a step's id")]
    UnknownStep(String),
    #[error("the whole file is one step, so it can take only `skill` and `exit` blocks")]
    WholeFile,
    #[error("a statement for `{0}` has a code fence in it")]
    Fence(String),
}

/// The skill's text with the additions, which has not been checked yet.
/// A plain skill's braces are escaped, since its prose is a template from now on.
pub fn add_blocks(graph: &Graph, additions: &[Addition]) -> Result<String, AdditionError> {
    let source = &graph.source;
    let body = graph.frontmatter.body_span();
    let document = Document::read(
        &graph.name,
        source,
        body,
        Options::default(),
        &mut Report::new(source),
    );
    let mut by_target = indexmap::IndexMap::<_, Vec<&str>>::new();
    for Addition { target, statements } in additions
        .iter()
        .filter(|addition| !addition.statements.is_empty())
    {
        if statements.iter().any(|statement| statement.contains("```")) {
            return Err(AdditionError::Fence(target.clone()));
        }
        by_target.entry(target.as_str()).or_default().extend(
            statements
                .iter()
                .flat_map(|statement| statement.trim().lines()),
        );
    }
    // At one offset, a step's block goes before the others.
    by_target.sort_by_key(|&target, _| (target == EXIT_ID, target == "skill"));
    let mut insertions = by_target
        .iter()
        .map(|(target, lines)| place(graph, &document, target, lines))
        .collect::<Result<Vec<_>, _>>()?;
    if graph.plain && !insertions.is_empty() {
        insertions.extend(template_braces(&document).map(|offset| (offset, "\\".to_owned())));
    }
    insertions.sort_by_key(|(offset, _)| *offset);
    let mut text = String::new();
    let mut done = 0;
    for (offset, inserted) in insertions {
        text.extend([&source.text()[done..offset], &inserted]);
        done = offset;
    }
    Ok(text + &source.text()[done..])
}

/// What to insert, and where.
fn place(
    graph: &Graph,
    document: &Document,
    target: &str,
    lines: &[&str],
) -> Result<(usize, String), AdditionError> {
    let step = graph
        .steps
        .iter()
        .position(|step| step.id == target)
        .and_then(|index| document.steps.get(index));
    let (kind, existing, range, indent) = match (step, BlockKind::named(target)) {
        (_, Some(kind @ (BlockKind::Skill | BlockKind::Exit))) => (
            kind,
            document.blocks.of(kind).last(),
            document.outline.body,
            0,
        ),
        (Some(step), _) if step.form == Form::WholeFile && step.block.is_none() => {
            return Err(AdditionError::WholeFile);
        }
        (Some(step), _) => (
            BlockKind::Step,
            step.block.as_ref(),
            step.span,
            step.form.indent(),
        ),
        (None, _) => return Err(AdditionError::UnknownStep(target.to_owned())),
    };
    let indented = |indent: usize, lines: &[&str]| {
        lines
            .iter()
            .map(|line| format!("\n{:indent$}{line}", ""))
            .collect::<String>()
    };
    let end_of_text = |range: Span| {
        let text = document.source.slice(range).trim_end();
        range.start
            + text
                .strip_suffix("\n\n---")
                .unwrap_or(text)
                .trim_end()
                .len()
    };
    Ok(match existing {
        Some(block) => (
            document.source.line_at(end_of_text(block.span)).start - 1,
            indented(block.indent, lines),
        ),
        None => {
            let opening = format!("```{kind}");
            // A step's default id changes once it has a block, and other statements may name it.
            let is_named =
                kind != BlockKind::Step || lines.iter().any(|line| line.starts_with("id "));
            let opening = if is_named {
                opening
            } else {
                format!("{opening}\n{:indent$}id {target}", "")
            };
            let gap = if indent == 0 { "\n" } else { "" };
            (
                end_of_text(range),
                gap.to_owned()
                    + &indented(indent, &[&[opening.as_str()], lines, &["```"]].concat()),
            )
        }
    })
}

/// Where each `{{` is that Handlebars would act on.
fn template_braces(document: &Document) -> impl Iterator<Item = usize> {
    let source = &document.source;
    let body = document.outline.body;
    let text = source.slice(body);
    let is_template = move |&(at, _): &(usize, &str)| {
        let is_quoted = document
            .outline
            .fence_at(body.start + at)
            .is_some_and(|fence| !fence.is_command(source));
        !is_quoted && !matches!(classify(&text[..at], &text[at + 2..]), Braces::Foreign)
    };
    text.match_indices("{{")
        .filter(is_template)
        .map(move |(at, _)| body.start + at)
}
