//! What other steps can know of a step: its id, its values and whether it is sure to run.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;

use super::{Checker, calls::find_builtin, names::Binding};
use crate::{
    Builtin, Code, EXIT_ID, Graph, Span, Type,
    document::slug,
    syntax::{Block, Keyword, OnFailClause, Term, TermKind},
};

/// The most words of running text that go into an inferred step's id.
const ID_WORDS: usize = 6;

/// What other steps can know of a step before its body is checked.
pub(super) struct StepSignature {
    pub title: String,
    /// Its `id`, or else its title.
    pub span: Span,
    /// Outputs and answers, as the step itself sees them.
    pub values: IndexMap<String, Binding>,
    /// It has a `for`, so that others see each value as a list.
    pub repeats: bool,
    /// The type of its `for` item, which is `json` until the step has been checked.
    pub item: Type,
    pub is_finally: bool,
    pub when: Option<When>,
    pub continues_on_failure: bool,
    pub verifies: bool,
    /// The labels of its `end when` lines.
    pub endings: Vec<String>,
    pub callee: Option<Arc<Graph>>,
    /// It calls a skill that could not be checked, so any output may exist.
    pub has_unknown_outputs: bool,
}

pub(super) struct When {
    pub text: String,
    /// It reads only values, so that it comes out the same wherever it is written.
    pub is_stable: bool,
}

impl Checker<'_> {
    pub(super) fn declare_steps(&mut self, blocks: &[Block]) {
        for (index, (id, block)) in self.ids(blocks).into_iter().zip(blocks).enumerate() {
            let signature = self.signature(index, block);
            if let Some(input) = self
                .inputs
                .get(&id)
                .filter(|_| !signature.values.is_empty() && id != EXIT_ID)
            {
                let line = self.document.source.line(input.span);
                self.report
                    .add(
                        Code::Duplicate,
                        signature.span,
                        format!("`{id}` names both this step and the input on line {line}"),
                    )
                    .hint("give the step another `id`");
            }
            self.signatures.insert(id, signature);
        }
    }

    /// All different, even where that took an error.
    fn ids(&mut self, blocks: &[Block]) -> Vec<String> {
        let steps = &self.document.steps;
        let mut ids = vec![String::new(); steps.len()];
        // For each id that is taken, the last number put after it.
        let mut taken = HashMap::from([(EXIT_ID.to_owned(), 1)]);
        // Written ids choose first, and inferred steps last.
        let mut turns: Vec<_> = (0..steps.len()).collect();
        turns.sort_by_key(|&index| (blocks[index].id.is_none(), steps[index].block.is_none()));
        for index in turns {
            let step = &steps[index];
            let written = &blocks[index].id;
            let words = if step.block.is_some() {
                usize::MAX
            } else {
                ID_WORDS
            };
            let wanted = match (written, slug(&step.title, words)) {
                (Some(id), _) => id.text.clone(),
                (None, slug) if slug.is_empty() => format!("step_{}", index + 1),
                (None, slug) if slug == EXIT_ID => format!("{slug}_step"),
                (None, slug) => slug,
            };
            if let Some(id) = written {
                self.check_not_reserved(id);
            }
            if taken.contains_key(&wanted) && step.block.is_some() {
                let span = written
                    .as_ref()
                    .map_or(step.label(&self.document.source), |id| id.span);
                let other = if wanted == EXIT_ID {
                    "the exit protocol"
                } else {
                    "another step"
                };
                self.report
                    .add(
                        Code::Duplicate,
                        span,
                        format!("{other} has the id `{wanted}`"),
                    )
                    .hint("give this one its own, with `id name`");
            }
            let mut id = wanted.clone();
            while taken.contains_key(&id) {
                id = format!(
                    "{wanted}_{}",
                    taken
                        .entry(wanted.clone())
                        .and_modify(|last| *last += 1)
                        .or_insert(2)
                );
            }
            taken.insert(id.clone(), 1);
            ids[index] = id;
        }
        ids.push(EXIT_ID.to_owned());
        ids
    }

    fn signature(&mut self, index: usize, block: &Block) -> StepSignature {
        let section = self.document.steps.get(index);
        let callee = block.call.as_ref().and_then(|(name, _)| self.callee(name));
        let mut values = IndexMap::new();
        if let Some((callee, (name, _))) = callee.as_ref().zip(block.call.as_ref()) {
            for output in &callee.exit.outputs {
                values.insert(
                    output.name.clone(),
                    Binding {
                        ty: output.ty.clone(),
                        span: name.span,
                        doc: output.doc.clone(),
                    },
                );
            }
        }
        for declaration in block.asks.iter().chain(&block.outputs) {
            values
                .entry(declaration.name.text.clone())
                .or_insert_with(|| Binding::of(declaration));
        }
        let label = section.map(|section| section.label(&self.document.source));
        StepSignature {
            title: section
                .map_or("Exit protocol", |section| &section.title)
                .to_owned(),
            span: block
                .id
                .as_ref()
                .map(|id| id.span)
                .or(label)
                .unwrap_or_default(),
            values,
            repeats: block.each.is_some(),
            item: Type::Json,
            is_finally: block.find(Keyword::Finally).is_some(),
            when: block.when.as_ref().map(|when| When {
                text: self.text(when.span).to_owned(),
                is_stable: is_stable(when),
            }),
            continues_on_failure: matches!(block.on_fail, Some(OnFailClause::Continue)),
            verifies: block.find(Keyword::Verify).is_some(),
            endings: block
                .endings
                .iter()
                .map(|(_, label)| label.text.clone())
                .collect(),
            has_unknown_outputs: callee.is_none() && block.find(Keyword::Use).is_some(),
            callee,
        }
    }
}

fn is_stable(term: &Term) -> bool {
    match &term.kind {
        TermKind::Literal(_) | TermKind::Name(_) => true,
        TermKind::Field(inner, _) | TermKind::Not(inner) | TermKind::Negate(inner) => {
            is_stable(inner)
        }
        TermKind::Binary(_, left, right) | TermKind::Index(left, right) => {
            is_stable(left) && is_stable(right)
        }
        TermKind::Call {
            namespace: None,
            name,
            arguments,
        } if find_builtin(&name.text).is_some_and(|spec| spec.builtin == Builtin::Len) => {
            arguments.iter().all(|argument| is_stable(&argument.value))
        }
        _ => term.constant().is_some(),
    }
}
