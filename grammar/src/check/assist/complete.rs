//! What can be typed at a place in a skill.

use super::after_checking;
use crate::{
    HOOK_EVENTS, Resolver, Source, Span, StepIndex, Type,
    check::{
        Checker,
        calls::{PASSED, PASSED_DOC, find_builtin, qualified},
        fields::{COMMAND_PARTS, part_type},
        lists::{FunctionSpec, ITEMS, ITEMS_DOC},
        names::{Binding, Env, Place},
    },
    document::holding,
    syntax::{BUDGETS, BlockKind, Keyword, Name, STATEMENTS, StatementSyntax, TYPES},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Completion {
    pub label: String,
    pub kind: CompletionKind,
    /// A type or a signature.
    pub detail: String,
    pub doc: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CompletionKind {
    Keyword,
    Value,
    Step,
    Function,
    /// A library, a skill or an agent.
    Module,
}

/// Everything that fits at `offset`, whatever part of a word is typed there already.
pub fn complete(
    name: &str,
    source: &Source,
    resolver: &dyn Resolver,
    offset: usize,
) -> Vec<Completion> {
    after_checking(name, source, resolver, |checker| checker.complete(offset)).0
}

impl Checker<'_> {
    fn complete(&mut self, offset: usize) -> Vec<Completion> {
        let document = self.document;
        let line = document
            .source
            .slice(Span::new(document.source.line_at(offset).start, offset));
        let before = line.trim_end_matches(is_name_char);
        let block = document
            .blocks
            .at(offset)
            .filter(|(_, fence)| (fence.content.start..=fence.content.end).contains(&offset));
        let kind = block.map(|(kind, _)| kind);
        let env = self.env_at(offset, kind);
        let in_braces = before.rfind("{{") > before.rfind("}}");
        let in_literal = !in_braces
            && (before.matches('`').count() % 2 == 1 || before.matches('"').count() % 2 == 1);
        if !in_braces && (kind.is_none() || in_literal || before.contains('#')) {
            return Vec::new();
        }
        if let Some(owner) = before.strip_suffix('.') {
            return self.members(owner, &env);
        }
        let Some(kind) = kind else {
            return self.values(&env);
        };
        let last = before.trim_end().chars().next_back();
        let mut typed = before.split_whitespace();
        let Some(first) = typed.next() else {
            return statements(kind);
        };
        let keyword = StatementSyntax::named(first).map(|syntax| syntax.keyword);
        match (keyword, typed.collect::<Vec<_>>().as_slice()) {
            (Some(Keyword::After), _) => self
                .steps(|step| env.place != Place::Step(step))
                .chain(words(CompletionKind::Keyword, ["start"]))
                .collect(),
            (Some(Keyword::On), ["fail" | "reject", "goto"]) => {
                self.steps(|step| self.is_readable(step, &env)).collect()
            }
            _ if before.ends_with("passed(") => self
                .steps(|step| self.is_readable(step, &env) && self.signatures[step].verifies)
                .collect(),
            _ if before.ends_with("items(") => self
                .steps(|step| self.is_readable(step, &env) && self.signatures[step].repeats)
                .collect(),
            (Some(Keyword::Tools), []) => words(CompletionKind::Keyword, ["none"]),
            (Some(Keyword::On), []) => words(CompletionKind::Keyword, ["fail", "reject"]),
            (Some(Keyword::On), ["reject"]) => words(CompletionKind::Keyword, ["goto"]),
            (Some(Keyword::On), ["fail"]) => words(
                CompletionKind::Keyword,
                ["stop", "continue", "undo", "fix", "goto"],
            ),
            (Some(Keyword::Limit), []) => {
                words(CompletionKind::Keyword, BUDGETS.map(|(name, _)| name))
            }
            (Some(Keyword::Context), []) => words(CompletionKind::Keyword, ["fresh"]),
            (Some(Keyword::Hook), []) => words(CompletionKind::Keyword, HOOK_EVENTS),
            (Some(Keyword::Use), []) => words(CompletionKind::Module, self.resolver.skills()),
            (Some(Keyword::Agent), []) => words(CompletionKind::Module, self.resolver.agents()),
            (
                Some(
                    Keyword::Input
                    | Keyword::Output
                    | Keyword::Ask
                    | Keyword::Def
                    | Keyword::Let
                    | Keyword::Type,
                ),
                _,
            ) if (!before.contains('=') || keyword == Some(Keyword::Type)) && !in_braces => {
                match last {
                    Some(':' | '[' | '=') => {
                        let names = TYPES.map(|(name, _)| name).into_iter();
                        words(
                            CompletionKind::Keyword,
                            names.chain(self.types.keys().map(String::as_str)),
                        )
                    }
                    _ => Vec::new(),
                }
            }
            (
                Some(
                    Keyword::Id
                    | Keyword::Secret
                    | Keyword::Limit
                    | Keyword::Tools
                    | Keyword::Model
                    | Keyword::Escalate
                    | Keyword::Retry
                    | Keyword::On,
                ),
                _,
            ) => Vec::new(),
            (_, typed) => [
                words(
                    CompletionKind::Keyword,
                    clause_words(keyword, typed).iter().copied(),
                ),
                self.values(&env),
                self.functions(""),
                words(CompletionKind::Module, self.resolver.libraries()),
            ]
            .concat(),
        }
    }

    fn env_at(&self, offset: usize, block: Option<BlockKind>) -> Env {
        let step = match block {
            Some(BlockKind::Exit) => Some(self.exit_index()),
            Some(BlockKind::Skill) => None,
            _ => holding(&self.document.steps, offset, |step| {
                Span::new(step.span.start, step.span.end + 1)
            }),
        };
        let locals = step
            .and_then(|step| self.editor_index.as_ref()?.locals.get(step))
            .cloned()
            .unwrap_or_default();
        Env {
            locals,
            ..Env::new(step.map_or(Place::Skill, Place::Step))
        }
    }

    fn is_readable(&self, step: StepIndex, env: &Env) -> bool {
        matches!(env.place, Place::Step(reader) if self.can_read(reader, step))
    }

    fn steps(&self, is_wanted: impl Fn(StepIndex) -> bool) -> impl Iterator<Item = Completion> {
        (0..self.exit_index())
            .filter(move |&step| is_wanted(step))
            .map(|step| Completion {
                label: self.id(step).to_owned(),
                kind: CompletionKind::Step,
                detail: self.signatures[step].title.clone(),
                doc: None,
            })
    }

    fn values(&self, env: &Env) -> Vec<Completion> {
        let values = env
            .locals
            .iter()
            .chain(&self.inputs)
            .chain(&self.lets)
            .map(|(name, binding)| value(name, &binding.ty, binding.doc.clone()));
        values
            .chain(self.steps(|step| {
                self.is_readable(step, env) && !self.signatures[step].values.is_empty()
            }))
            .collect()
    }

    /// What may follow the dot after `owner`.
    fn members(&mut self, owner: &str, env: &Env) -> Vec<Completion> {
        let path = &owner[owner
            .trim_end_matches(|c| is_name_char(c) || c == '.')
            .len()..];
        let mut names = path.split('.');
        let first = names.next().unwrap_or_default();
        let (outputs, base) = match (
            self.step_before_dot(first, env),
            self.find_value(first, env),
        ) {
            _ if first.is_empty() && owner[..owner.len() - path.len()].ends_with('`') => {
                (None, Some(Type::Command))
            }
            (Some(step), _) => (Some(&self.signatures[step].values), None),
            (None, value) => (None, value.map(|(_, binding)| binding.ty)),
        };
        let base = match (outputs, outputs.and_then(|_| names.next())) {
            (Some(outputs), None) => {
                let outputs = outputs
                    .iter()
                    .map(|(name, Binding { ty, doc, .. })| value(name, ty, doc.clone()));
                return outputs
                    .collect::<Vec<_>>()
                    .into_iter()
                    .chain(self.functions(first))
                    .collect();
            }
            (Some(outputs), Some(name)) => outputs.get(name).map(|binding| binding.ty.clone()),
            (None, _) => base,
        };
        let fields = match base
            .and_then(|base| names.try_fold(base, |ty, name| ty.required().field(name).cloned()))
        {
            Some(Type::Command) => COMMAND_PARTS
                .map(|(name, part)| value(name, &part_type(part), None))
                .into_iter()
                .chain(words(CompletionKind::Function, ["stdin"]))
                .collect(),
            Some(ty) => ty
                .required()
                .fields()
                .iter()
                .map(|(name, ty)| value(name, ty, None))
                .collect(),
            None => Vec::new(),
        };
        [
            fields,
            if path.is_empty() {
                Vec::new()
            } else {
                self.functions(path)
            },
        ]
        .concat()
    }

    pub(super) fn functions(&mut self, library: &str) -> Vec<Completion> {
        let names = self.function_names(library);
        let library = Some(library).filter(|library| !library.is_empty());
        let function = |label: String| {
            let full = qualified(library, &label);
            let (detail, doc) = match find_builtin(&full) {
                Some(spec) => (spec.signature(), Some(spec.doc.to_owned())),
                None if full == PASSED => {
                    (format!("{PASSED}(step): bool"), Some(PASSED_DOC.to_owned()))
                }
                None if full == ITEMS && !self.has_def(None, ITEMS) => (
                    format!("{ITEMS}(step): [{{item, status, outputs}}]"),
                    Some(ITEMS_DOC.to_owned()),
                ),
                None if let Some(spec) = FunctionSpec::named(&full)
                    && !self.has_def(None, &full) =>
                {
                    (spec.signature(), Some(spec.doc.to_owned()))
                }
                None => {
                    let def = self.def(
                        library,
                        &Name {
                            text: label.clone(),
                            span: Span::default(),
                        },
                    )??;
                    (def.signature(), def.def.doc.clone())
                }
            };
            Some(Completion {
                label,
                kind: CompletionKind::Function,
                detail,
                doc,
            })
        };
        names.into_iter().filter_map(function).collect()
    }
}

/// The words that can go on with a statement, after those that are typed.
fn clause_words(keyword: Option<Keyword>, typed: &[&str]) -> &'static [&'static str] {
    match (keyword, typed) {
        (Some(Keyword::Wait), []) => &["until"],
        (Some(Keyword::Wait), ["until", _, ..]) => &["every", "max"],
        (Some(Keyword::Undo), []) => &["always", "verify"],
        (Some(Keyword::Approve), [_, ..]) => &["within", "when"],
        (Some(Keyword::Verify), [_, ..]) if typed.contains(&"throughout") => &["every"],
        (Some(Keyword::Verify), [_, ..]) => &["throughout"],
        _ => &[],
    }
}

fn statements(kind: BlockKind) -> Vec<Completion> {
    let allowed = STATEMENTS
        .iter()
        .filter(|syntax| syntax.blocks.contains(&kind));
    allowed
        .map(|syntax| Completion {
            label: syntax.word.to_owned(),
            kind: CompletionKind::Keyword,
            detail: syntax.usage.to_owned(),
            doc: Some(syntax.meaning.to_owned()),
        })
        .collect()
}

fn words(
    kind: CompletionKind,
    labels: impl IntoIterator<Item = impl Into<String>>,
) -> Vec<Completion> {
    labels
        .into_iter()
        .map(|label| Completion {
            label: label.into(),
            kind,
            detail: String::new(),
            doc: None,
        })
        .collect()
}

fn value(name: &str, ty: &Type, doc: Option<String>) -> Completion {
    Completion {
        label: name.to_owned(),
        kind: CompletionKind::Value,
        detail: ty.to_string(),
        doc,
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}
