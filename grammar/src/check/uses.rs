//! `use`: a skill is checked together with the skills that it calls.

use std::{collections::HashMap, sync::Arc};

use super::{
    Checker, Mention,
    calls::Param,
    names::{Env, join_names},
};
use crate::{
    Code, Diagnostic, Graph, Options, Span, Use,
    compile::compile_within,
    limits,
    syntax::{Argument, Name},
};

/// Shared by a skill and all that it calls. Files are known by their sources' names.
#[derive(Default)]
pub(crate) struct Callees {
    /// The files being checked, outermost first.
    pub open: Vec<String>,
    /// Each file is checked once: its graph, or its first error.
    done: HashMap<String, Result<Arc<Graph>, Option<Diagnostic>>>,
}

impl Checker<'_> {
    pub(super) fn callee(&mut self, name: &Name) -> Option<Arc<Graph>> {
        let Some(source) = self.resolver.skill(&name.text) else {
            let added = self.report.add(
                Code::UnknownName,
                name.span,
                format!("there is no skill `{}`", name.text),
            );
            added.hint("`skillrun list` shows the skills").suggest(
                &name.text,
                std::iter::once_with(|| self.resolver.skills()).flatten(),
            );
            return None;
        };
        let file = source.name().to_owned();
        if self.callees.open.contains(&file) {
            self.report.add(
                Code::Recursion,
                name.span,
                format!("`{}` would call itself", name.text),
            );
            return None;
        }
        if self.callees.open.len() > limits::NESTING {
            self.report.add(
                Code::TooLarge,
                name.span,
                "skills call each other too deeply",
            );
            return None;
        }
        if !self.callees.done.contains_key(&file) {
            let compiled = compile_within(
                &name.text,
                source,
                self.resolver,
                Options::default(),
                self.callees,
            );
            let error = compiled.diagnostics.into_iter().find(Diagnostic::is_error);
            self.callees
                .done
                .insert(file.clone(), compiled.graph.map(Arc::new).ok_or(error));
        }
        match &self.callees.done[&file] {
            Ok(graph) => return Some(graph.clone()),
            Err(Some(error)) if error.code == Code::Recursion => {
                self.report.add(error.code, name.span, &error.message)
            }
            Err(error) => {
                let first = error
                    .as_ref()
                    .map(|error| format!("{}:{}: {error}", error.source_file.name(), error.line()));
                self.report
                    .add(
                        Code::BrokenCallee,
                        name.span,
                        format!("the skill `{}` has errors", name.text),
                    )
                    .hint(first.unwrap_or_default())
            }
        };
        None
    }

    /// The number of steps, with those of the used skills.
    pub(super) fn total_steps(&mut self) -> usize {
        let mut total_steps = 0;
        for signature in self.signatures.values().take(self.document.steps.len()) {
            total_steps += 1 + signature
                .callee
                .as_ref()
                .map_or(0, |skill| skill.total_steps);
            if total_steps > limits::STEPS {
                let message = format!(
                    "with the skills that it uses, this one has over {} steps",
                    limits::STEPS
                );
                self.report.add(Code::TooLarge, signature.span, message);
                break;
            }
        }
        total_steps
    }

    pub(super) fn use_of(
        &mut self,
        skill: Arc<Graph>,
        name: &Name,
        arguments: &[Argument],
        env: &mut Env,
    ) -> Use {
        let params: Vec<Param> = skill
            .inputs
            .iter()
            .map(|input| (input.name.as_str(), !input.is_required()))
            .collect();
        self.index_mention(|_| {
            let inputs: Vec<_> = skill
                .inputs
                .iter()
                .map(|input| format!("{}: {}", input.name, input.ty))
                .collect();
            let definition = Some((skill.source.clone(), Span::default()));
            Mention {
                span: name.span,
                signature: format!("{}({})", name.text, inputs.join(", ")),
                doc: Some(skill.description.clone()),
                definition,
            }
        });
        let given = self.bind(&name.text, &params, arguments, name.span);
        let arguments = (skill.inputs.iter().zip(given))
            .filter_map(|(input, term)| {
                Some((input.name.clone(), self.expect(term?, &input.ty, env)))
            })
            .collect();
        Use {
            skill,
            arguments,
            span: name.span,
        }
    }

    pub(super) fn check_agent(&mut self, name: &Name, code: Code) {
        if !self.resolver.has_agent(&name.text) {
            let agents = self.resolver.agents();
            self.report
                .add(
                    code,
                    name.span,
                    format!("there is no agent `{}`", name.text),
                )
                .hint(format!("the agents are: {}", join_names(&agents)))
                .suggest(&name.text, &agents);
        }
    }
}
