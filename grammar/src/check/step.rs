//! Checks one step, in the order in which it runs, so that each statement sees the values made before it.

use super::{
    Checker,
    names::{Binding, Env, Place},
};
use crate::{
    Action, Approval, Ask, Builtin, Check, Code, Each, Ending, Expr, ExprKind, OnFail, Output,
    Prose, Retry, Span, Step, StepIndex, Type, Work, Worker,
    document::{Criterion, Form, Section, criteria},
    overlay::Target,
    syntax::{
        ApproveStatement, Block, BlockKind, Condition, Declaration, Keyword, Loop, Name,
        OnFailClause, Term,
    },
};

impl Checker<'_> {
    /// The index after the last step's is the exit protocol.
    pub(super) fn step(&mut self, index: StepIndex, block: &Block) -> Step {
        let section = self.document.steps.get(index);
        let env = &mut Env::new(Place::Step(index));
        let named = block
            .each
            .iter()
            .map(|each| &each.item)
            .chain(block.runs.iter().flat_map(|(name, _)| name));
        env.later = named
            .map(|name| &name.text)
            .chain(self.signatures[index].values.keys())
            .cloned()
            .collect();

        // These bound the whole step, so they can read none of its values.
        let timeout = block.timeout.as_ref().map(|time| self.duration(time, env));
        let time_limit = block
            .time_limit
            .as_ref()
            .map(|time| self.duration(time, env));
        let when = block
            .when
            .as_ref()
            .map(|test| self.narrowing_condition(test, None, env));
        let each = block.each.as_ref().map(|each| self.each(index, each, env));
        let requires = self.narrowing_conditions(&block.requires, env);
        let asks = block
            .asks
            .iter()
            .filter_map(|ask| self.ask(ask, env))
            .collect();
        let approvals = block
            .approvals
            .iter()
            .map(|approval| self.approval(approval, env))
            .collect();
        let scope = self.scope(block, env, time_limit);
        let retry = block.retry.as_ref().map(|(times, every)| Retry {
            times: *times,
            every: every.as_ref().map(|time| self.duration(time, env)),
        });
        let prose = section
            .map(|section| self.step_prose(section, env))
            .unwrap_or_default();
        let work = self.work(index, block, env);
        let outputs = self.outputs(&block.outputs, &work, section.is_none(), env);
        let (undo, undo_verifies) = self.undo(block, env);
        let waits = block
            .waits
            .iter()
            .map(|wait| self.wait(wait, env))
            .collect();
        let mut verifies = self.narrowing_conditions(&block.verifies, env);
        if section.is_none() && self.document.is_plain() {
            verifies.extend(self.success_criteria());
        }
        let ending = |(test, label): &(Term, Name)| Ending {
            when: self.condition(test, None, env),
            label: label.text.clone(),
        };
        let endings = block.endings.iter().map(ending).collect();
        let on_fail = self.on_fail(index, block, &work);
        if let Some(editor_index) = &mut self.editor_index {
            editor_index.locals.push(std::mem::take(&mut env.locals));
        }
        let exit_span = || {
            self.document
                .blocks
                .of(BlockKind::Exit)
                .next()
                .map(|fence| fence.span)
        };
        let step = Step {
            id: self.id(index).to_owned(),
            title: self.signatures[index].title.clone(),
            prose,
            span: section
                .map(|section| section.span)
                .or_else(exit_span)
                .unwrap_or_default(),
            has_block: section.is_none_or(|section| section.block.is_some())
                || self
                    .document
                    .overlays_on(Target::Step(index))
                    .next()
                    .is_some(),
            rests_on_report: block
                .find(Keyword::Verify)
                .is_none_or(|span| span.start > self.document.outline.body.end),
            after: self.order.after[index].clone(),
            when,
            each,
            requires,
            asks,
            approvals,
            worker: self.worker(block, &work, on_fail),
            work,
            outputs,
            waits,
            verifies,
            timeout,
            retry,
            escalate: block.escalate.as_ref().map(|model| model.text.clone()),
            on_fail,
            undo,
            undo_verifies,
            finally: self.finally(index, block, on_fail),
            endings,
            idempotent: block.find(Keyword::Idempotent).is_some(),
            scope,
        };
        self.check_polls(&step);
        step
    }

    /// A condition that the rest of the step can rely on.
    fn narrowing_condition(&mut self, test: &Term, message: Option<&Term>, env: &mut Env) -> Check {
        let check = self.condition(test, message, env);
        self.narrow(test, true, env);
        check
    }

    fn narrowing_conditions(&mut self, conditions: &[Condition], env: &mut Env) -> Vec<Check> {
        conditions
            .iter()
            .map(|condition| {
                let mut check =
                    self.narrowing_condition(&condition.test, condition.message.as_ref(), env);
                self.add_throughout(&mut check, condition, env);
                check
            })
            .collect()
    }

    fn declare(&mut self, name: &Name, binding: Binding, env: &mut Env) {
        self.check_not_reserved(name);
        self.index_value(name.span, &name.text, &binding);
        if env.locals.insert(name.text.clone(), binding).is_some() {
            self.duplicate("value", name);
        }
    }

    fn each(&mut self, index: StepIndex, each: &Loop, env: &mut Env) -> Each {
        let (list, item) = self.list_to_loop_over(&each.list, env);
        self.signatures[index].item = item.clone();
        self.declare(&each.item, Binding::named(&each.item, item), env);
        Each {
            name: each.item.text.clone(),
            list,
            parallel: each.parallel,
        }
    }

    fn ask(&mut self, ask: &Declaration, env: &mut Env) -> Option<Ask> {
        let prompt = self.expect(ask.value.as_ref()?, &Type::String, env);
        self.declare(&ask.name, Binding::of(ask), env);
        Some(Ask {
            name: ask.name.text.clone(),
            ty: ask.ty.clone(),
            prompt,
        })
    }

    fn approval(&mut self, written: &ApproveStatement, env: &mut Env) -> Approval {
        let known = env.facts.len();
        let when = written.when.as_ref();
        let approval = Approval {
            when: when.map(|test| self.narrowing_condition(test, None, env)),
            prompt: self.expect(&written.prompt, &Type::String, env),
            within: written.within.as_ref().map(|time| self.duration(time, env)),
        };
        env.facts.truncate(known);
        approval
    }

    fn step_prose(&mut self, section: &Section, env: &Env) -> Prose {
        let below = Span::new(section.head.end, section.span.end);
        let indent = section.form.indent();
        // The title is left out, unless it is running text, holds placeholders, or is all there is.
        let is_running_text = section.block.is_none() && matches!(section.form, Form::Item { .. });
        let keeps_title = is_running_text
            || !self.document.has_words(below)
            || self.scanner.has_placeholders(section.head);
        let range = if keeps_title {
            section.head.to(section.span)
        } else {
            below
        };
        let prose = self.prose(&self.document.text_in(range), indent, env);
        match &self.frontmatter.description {
            Some(description) if prose.is_empty() && section.block.is_none() => {
                Prose::literal(description)
            }
            _ => prose,
        }
    }

    fn work(&mut self, index: StepIndex, block: &Block, env: &mut Env) -> Work {
        let kinds = [Keyword::Run, Keyword::Use, Keyword::Manual].into_iter();
        let mut kinds = kinds.filter_map(|keyword| block.find(keyword));
        if let (Some(first), Some(second)) = (kinds.next(), kinds.next()) {
            let message = format!(
                "a step cannot have both `{}` and `{}`",
                self.text(first),
                self.text(second)
            );
            self.report
                .add(Code::Misplaced, second, message)
                .hint("make it two steps");
        }
        let mut actions = Vec::new();
        for (name, term) in &block.runs {
            let command = self.expect(term, &Type::Command, env);
            name.iter()
                .for_each(|name| self.declare(name, Binding::named(name, Type::Command), env));
            actions.push(Action {
                name: name.as_ref().map(|name| name.text.clone()),
                command,
            });
        }
        if let Some((skill, (name, arguments))) = self.signatures[index]
            .callee
            .clone()
            .zip(block.call.as_ref())
        {
            let call = self.use_of(skill, name, arguments, env);
            for output in &call.skill.exit.outputs {
                let binding = self.signatures[index].values[&output.name].clone();
                self.declare(
                    &Name {
                        text: output.name.clone(),
                        span: name.span,
                    },
                    binding,
                    env,
                );
            }
            return Work::Use(call);
        }
        let needs_model = |section: &Section| {
            section.block.is_none()
                || block.outputs.iter().any(|output| output.value.is_none())
                || self
                    .document
                    .has_words(Span::new(section.head.end, section.span.end))
        };
        if block
            .find(Keyword::Run)
            .or(block.find(Keyword::Use))
            .is_some()
        {
            Work::Run(actions)
        } else if block.find(Keyword::Manual).is_some() {
            Work::Manual
        } else if self.document.steps.get(index).is_some_and(needs_model) {
            Work::Model
        } else {
            Work::None
        }
    }

    fn outputs(
        &mut self,
        declared: &[Declaration],
        work: &Work,
        is_exit: bool,
        env: &mut Env,
    ) -> Vec<Output> {
        for output in declared.iter().filter(|output| output.value.is_none()) {
            if !matches!(work, Work::Model) {
                let place = if is_exit {
                    "the exit protocol"
                } else if matches!(work, Work::Manual) {
                    "a `manual` step"
                } else {
                    "a step with `run` or `use`"
                };
                self.report
                    .add(
                        Code::Misplaced,
                        output.name.span,
                        format!("no model returns `{}`: {place} has none", output.name.text),
                    )
                    .hint(format!(
                        "give it a value: `output {}: {} = …`",
                        output.name.text, output.ty
                    ));
            }
            self.declare(&output.name, Binding::of(output), env);
        }
        let output = |output: &Declaration| {
            let value = output
                .value
                .as_ref()
                .map(|term| self.expect(term, &output.ty, env));
            if value.is_some() {
                self.declare(&output.name, Binding::of(output), env);
            }
            Output {
                name: output.name.text.clone(),
                ty: output.ty.clone(),
                doc: output.doc.clone(),
                value,
                span: output.name.span,
            }
        };
        declared.iter().map(output).collect()
    }

    fn on_fail(&mut self, index: StepIndex, block: &Block, work: &Work) -> OnFail {
        let span = block.find(Keyword::On).unwrap_or_default();
        match &block.on_fail {
            None | Some(OnFailClause::Stop) => OnFail::Stop,
            Some(OnFailClause::Undo) => OnFail::Undo,
            Some(OnFailClause::Continue) => {
                if index == self.exit_index() {
                    self.report
                        .add(
                            Code::Misplaced,
                            span,
                            "a run passes only if its exit protocol holds",
                        )
                        .hint("move checks that may fail to a step with `on fail continue`");
                }
                OnFail::Continue
            }
            Some(OnFailClause::Fix { max }) => {
                if matches!(work, Work::Model) {
                    self.report
                        .add(Code::Misplaced, span, "`on fail fix` is for a step that needs no model")
                        .hint("use `retry`; or have the runner do the work with `run`, or remove the text below the title");
                }
                if matches!(work, Work::Manual) {
                    self.report
                        .add(Code::Misplaced, span, "no model can fix a `manual` step")
                        .hint("use `retry`, which asks the person again");
                }
                OnFail::Fix { max: *max }
            }
            Some(OnFailClause::Goto {
                step,
                max,
                only_if_rejected,
            }) => self
                .step_named(step)
                .map_or(OnFail::Stop, |step| OnFail::Goto {
                    step,
                    max: *max,
                    only_if_rejected: *only_if_rejected,
                }),
        }
    }

    fn worker(&mut self, block: &Block, work: &Work, on_fail: OnFail) -> Worker {
        if !matches!(work, Work::Model) && !matches!(on_fail, OnFail::Fix { .. }) {
            for keyword in [
                Keyword::Model,
                Keyword::Agent,
                Keyword::Context,
                Keyword::Tools,
                Keyword::Escalate,
            ] {
                if let Some(span) = block.find(keyword) {
                    let word = self.text(span).to_owned();
                    self.report.add(
                        Code::NoEffect,
                        span,
                        format!("`{word}` has no effect, since no model works on this step"),
                    );
                }
            }
        }
        block
            .agent
            .iter()
            .for_each(|agent| self.check_agent(agent, Code::UnknownName));
        let tools = self.tools(&block.tools);
        Worker {
            model: block.model.as_ref().map(|model| model.text.clone()),
            agent: block.agent.as_ref().map(|agent| agent.text.clone()),
            fresh_context: block.find(Keyword::Context).is_some(),
            tools: block.find(Keyword::Tools).map(|_| tools),
        }
    }

    /// A judged check for each thing that the skill's closing checklists ask for.
    fn success_criteria(&self) -> Vec<Check> {
        let check = |Criterion { heading, span }: Criterion<'_>| {
            let text = self.text(span).trim();
            let claim = format!(
                "The run meets this part of the skill's \"{heading}\", as far as it applies to the run:\n{text}"
            );
            let claim = Expr::literal(claim, span);
            let expr = Expr {
                kind: ExprKind::Builtin(Builtin::Judge, vec![claim]),
                span,
            };
            let label = if text.contains('\n') { heading } else { text };
            Check {
                expr,
                text: format!("judge({})", serde_json::Value::from(label)),
                message: None,
                throughout: None,
            }
        };
        criteria(self.document).into_iter().map(check).collect()
    }
}
