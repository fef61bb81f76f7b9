//! What a name means where it is written, and whether its value is there by then.

use indexmap::IndexMap;

use super::Checker;
use crate::{
    Code, Span, StepIndex, Type, Var,
    syntax::{Declaration, Name},
};

/// A declared value.
#[derive(Clone)]
pub(super) struct Binding {
    pub ty: Type,
    pub span: Span,
    pub doc: Option<String>,
}

impl Binding {
    pub fn of(declaration: &Declaration) -> Binding {
        Binding {
            ty: declaration.ty.clone(),
            span: declaration.name.span,
            doc: declaration.doc.clone(),
        }
    }

    /// For what is declared nowhere in the file, such as a field.
    pub fn unplaced(ty: Type) -> Binding {
        Binding {
            ty,
            span: Span::default(),
            doc: None,
        }
    }

    pub fn named(name: &Name, ty: Type) -> Binding {
        Binding {
            ty,
            span: name.span,
            doc: None,
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Place {
    /// The `skill` block and the shared text, which apply before any step has run.
    Skill,
    /// A step, or the exit protocol after the last.
    Step(StepIndex),
    /// The body of a `def`, in this library or else in the skill.
    Def { library: Option<String> },
}

/// Something that the conditions around an expression have established.
#[derive(Clone, PartialEq)]
pub(super) enum Fact {
    /// The value with this text is not null.
    Present(String),
    /// The run did not end early with this label, or with any.
    NotEnded(Option<String>),
}

/// All that an expression can see.
pub(super) struct Env {
    pub place: Place,
    /// A step's values so far, or the parameters of a `def`.
    pub locals: IndexMap<String, Binding>,
    /// The step's values that are still to come.
    pub later: Vec<String>,
    pub in_hook: bool,
    /// The items of the comprehensions around the expression, outermost first.
    pub items: Vec<(String, Binding)>,
    pub facts: Vec<Fact>,
}

impl Env {
    pub fn new(place: Place) -> Env {
        Env {
            place,
            locals: IndexMap::new(),
            later: Vec::new(),
            in_hook: false,
            items: Vec::new(),
            facts: Vec::new(),
        }
    }
}

impl Checker<'_> {
    pub(super) fn id(&self, step: StepIndex) -> &str {
        self.signatures.get_index(step).map_or("", |(id, _)| id)
    }

    pub(super) fn exit_index(&self) -> StepIndex {
        self.document.steps.len()
    }

    pub(super) fn find_step(&self, id: &str) -> Option<StepIndex> {
        self.signatures
            .get_index_of(id)
            .filter(|&step| step != self.exit_index())
    }

    pub(super) fn step_named(&mut self, name: &Name) -> Option<StepIndex> {
        let step = self.find_step(&name.text);
        step.inspect(|&step| self.index_step(name.span, step));
        if step.is_none() && !self.unparsed_names.contains(&name.text) {
            let ids = || self.signatures.keys().take(self.document.steps.len());
            self.report
                .add(
                    Code::UnknownName,
                    name.span,
                    format!("no step has the id `{}`", name.text),
                )
                .hint(format!("the ids are: {}", join_names(ids())))
                .suggest(&name.text, ids());
        }
        step
    }

    pub(super) fn find_value(&self, name: &str, env: &Env) -> Option<(Var, Binding)> {
        let builtin = |var, ty, doc: &str| {
            let mut binding = Binding::unplaced(ty);
            binding.doc = Some(doc.to_owned());
            Some((var, binding))
        };
        if let Some(depth) = env.items.iter().rposition(|(item, _)| item == name) {
            return Some((Var::Item(depth), env.items[depth].1.clone()));
        }
        match (env.locals.get_full(name), &env.place) {
            (Some((index, _, binding)), Place::Def { .. }) => {
                Some((Var::Param(index), binding.clone()))
            }
            (Some((_, _, binding)), _) => Some((Var::Local(name.to_owned()), binding.clone())),
            (None, Place::Def { library: Some(_) }) => None,
            _ if name == "event" && env.in_hook => {
                builtin(Var::Event, Type::Json, "What the hook is told, as JSON.")
            }
            _ if self.inputs.contains_key(name) => {
                Some((Var::Input(name.to_owned()), self.inputs[name].clone()))
            }
            _ if let Some(binding) = self.lets.get(name) => {
                Some((Var::Let(name.to_owned()), binding.clone()))
            }
            _ if name == "run" && self.find_step(name).is_none() => builtin(
                Var::Run,
                Type::Record(vec![("id".to_owned(), Type::String)]),
                "This run.",
            ),
            (_, Place::Step(step)) if name == "ended" && *step == self.exit_index() => {
                let labels = self
                    .order
                    .ending_steps
                    .iter()
                    .flat_map(|&step| self.signatures[step].endings.clone())
                    .collect();
                builtin(
                    Var::Ended,
                    Type::OneOf(labels).optional(),
                    "The label of the `end when` that ended the run.",
                )
            }
            _ => None,
        }
    }

    /// Reports a name that has no value here.
    pub(super) fn value(&mut self, name: &Name, env: &Env) -> Option<(Var, Type)> {
        let text = &name.text;
        if let Some((var, binding)) = self.find_value(text, env) {
            self.index_value(name.span, text, &binding);
            return Some((var, binding.ty));
        }
        let has_own_error = self.unparsed_names.contains(text)
            || matches!(env.place, Place::Step(step) if self.signatures[step].has_unknown_outputs);
        if has_own_error || self.report.is_full() {
            return None;
        }
        let owner = self
            .signatures
            .iter()
            .find(|(_, signature)| signature.values.contains_key(text));
        if env.later.contains(text) && env.place == Place::Skill {
            self.report
                .add(
                    Code::NotMadeYet,
                    name.span,
                    format!("`{text}` is not made yet"),
                )
                .hint("a `let` reads only those above it");
        } else if env.later.contains(text) {
            self.report
                .add(
                    Code::NotMadeYet,
                    name.span,
                    format!("`{text}` is not made yet at this point of the step"),
                )
                .hint("a step goes: when, for, require, ask, approve, the work, wait, outputs, verify, end when");
        } else if let Some((id, _)) = owner.filter(|_| !matches!(env.place, Place::Def { .. })) {
            self.report
                .add(
                    Code::UnknownName,
                    name.span,
                    format!("`{text}` belongs to the step `{id}`"),
                )
                .hint(format!("write `{id}.{text}`"));
        } else if self.find_step(text).is_some() {
            self.report
                .add(
                    Code::WrongType,
                    name.span,
                    format!("`{text}` is a step, not a value"),
                )
                .hint(format!(
                    "read an output, as in `{text}.name`, or write `passed({text})`"
                ));
        } else if text == "event" || text == "ended" {
            let place = if text == "event" {
                "a `hook` statement"
            } else {
                "the `exit` block"
            };
            self.report
                .add(
                    Code::Misplaced,
                    name.span,
                    format!("`{text}` can be read only in {place}"),
                )
                .hint("a `def` can take it as a parameter");
        } else {
            let known = env
                .locals
                .keys()
                .chain(self.inputs.keys())
                .chain(self.lets.keys())
                .chain(self.signatures.keys())
                .map(String::as_str);
            let hint = if self.defs.has_own(text) {
                format!("call it: `{text}()`")
            } else if text
                .split_once('-')
                .is_some_and(|(left, _)| self.find_value(left, env).is_some())
            {
                format!("to subtract, write `{}`", text.replace('-', " - "))
            } else {
                format!("declare it, as in `input {text}: string` in a `skill` block")
            };
            self.report
                .add(
                    Code::UnknownName,
                    name.span,
                    format!("`{text}` is not defined"),
                )
                .hint(hint)
                .suggest(text, known.chain(["true", "false", "null"]));
        }
        None
    }

    /// The step that `name` means in `name.field`, unless a value with fields has that name.
    pub(super) fn step_before_dot(&self, name: &str, env: &Env) -> Option<StepIndex> {
        let has_fields = |(_, binding): (Var, Binding)| {
            matches!(
                binding.ty.required(),
                Type::Record(_) | Type::Json | Type::Command
            )
        };
        let is_library = matches!(env.place, Place::Def { library: Some(_) });
        self.find_step(name)
            .filter(|_| !is_library && !self.find_value(name, env).is_some_and(has_fields))
    }

    /// `step.name`, as the reader sees it.
    pub(super) fn output(
        &mut self,
        step: StepIndex,
        at: Span,
        name: &Name,
        env: &Env,
    ) -> Option<(Var, Type)> {
        let signature = &self.signatures[step];
        let Some(binding) = signature.values.get(&name.text) else {
            if !signature.has_unknown_outputs && !self.unparsed_names.contains(&name.text) {
                let message = format!("the step `{}` has no output `{}`", self.id(step), name.text);
                let hint = if signature.values.is_empty() {
                    format!("declare it there: `output {}: TYPE`", name.text)
                } else {
                    format!("it has: {}", join_names(signature.values.keys()))
                };
                self.report
                    .add(Code::UnknownName, name.span, message)
                    .hint(hint)
                    .suggest(&name.text, signature.values.keys());
            }
            return None;
        };
        if env.place == Place::Step(step) {
            return self.value(name, env);
        }
        let mut ty = if signature.repeats {
            binding.ty.clone().list()
        } else {
            binding.ty.clone()
        };
        if self.may_lack_outputs(step, env) {
            ty = ty.optional();
        }
        let binding = Binding {
            ty: ty.clone(),
            ..binding.clone()
        };
        self.index_value(name.span, &name.text, &binding);
        self.index_step(at, step);
        self.check_has_finished(step, at, env).then(|| {
            (
                Var::Output {
                    step,
                    name: name.text.clone(),
                },
                ty,
            )
        })
    }

    pub(super) fn may_lack_outputs(&self, step: StepIndex, env: &Env) -> bool {
        !self.is_known_to_have_run(step, env) && self.signatures[step].continues_on_failure
            || self.why_not_run(step, env).is_some()
    }

    pub(super) fn is_in_finally(&self, env: &Env) -> bool {
        matches!(env.place, Place::Step(reader) if self.signatures[reader].is_finally)
    }

    /// Whether `step` has ended, or never will, when `reader` starts.
    pub(super) fn can_read(&self, reader: StepIndex, step: StepIndex) -> bool {
        match self.signatures[reader].is_finally {
            true => step < reader || !self.signatures[step].is_finally,
            false => self.order.waits_for(reader, step),
        }
    }

    pub(super) fn check_has_finished(&mut self, step: StepIndex, at: Span, env: &Env) -> bool {
        let id = self.id(step);
        let (message, hint) = match env.place {
            Place::Step(reader) if self.can_read(reader, step) => return true,
            Place::Step(reader) if reader == step => (
                format!("`{id}` is this step itself"),
                "name an earlier step".to_owned(),
            ),
            Place::Step(_) if self.signatures[step].is_finally => (
                format!("`{id}` is a `finally` step, which runs after this one"),
                "read the value in another `finally` step below it".to_owned(),
            ),
            Place::Step(reader) if reader < step => (
                format!("`{id}` comes after this step"),
                "move this step below it".to_owned(),
            ),
            Place::Step(_) => (
                format!("this step does not wait for `{id}`"),
                format!("add `{id}` to its `after`"),
            ),
            Place::Skill => (
                format!("this applies from the first step on, before `{id}` has run"),
                "move it into a later step".to_owned(),
            ),
            Place::Def { .. } => (
                format!("a `def` cannot read the step `{id}`"),
                "pass the value as an argument".to_owned(),
            ),
        };
        self.report.add(Code::NotMadeYet, at, message).hint(hint);
        false
    }

    /// Why a step may have been skipped when the reader starts.
    pub(super) fn why_not_run(&self, step: StepIndex, env: &Env) -> Option<String> {
        let Place::Step(reader) = env.place else {
            return None;
        };
        if self.is_known_to_have_run(step, env) {
            return None;
        }
        if self.is_in_finally(env) {
            return Some("a `finally` step also runs after a failure".to_owned());
        }
        if let Some(when) = &self.signatures[step].when {
            let is_shared = when.is_stable
                && self.signatures[reader]
                    .when
                    .as_ref()
                    .is_some_and(|own| own.text == when.text);
            if !is_shared {
                return Some(format!("it is skipped unless {}", when.text));
            }
        }
        if reader != self.exit_index() || env.facts.contains(&Fact::NotEnded(None)) {
            return None;
        }
        let may_skip_it = self
            .order
            .ending_steps
            .iter()
            .filter(|&&ender| ender != step && !self.order.waits_for(ender, step));
        let mut labels = may_skip_it.flat_map(|&ender| &self.signatures[ender].endings);
        let label =
            labels.find(|label| !env.facts.contains(&Fact::NotEnded(Some((*label).clone()))))?;
        Some(format!("the run may end as \"{label}\" before it"))
    }

    /// One of its outputs is known not to be null.
    fn is_known_to_have_run(&self, step: StepIndex, env: &Env) -> bool {
        env.facts.iter().any(|fact| matches!(fact, Fact::Present(text) if text.split_once('.').is_some_and(|(id, _)| id == self.id(step))))
    }
}

/// The first few, for a hint.
pub(super) fn join_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names
        .by_ref()
        .take(16)
        .map(|name| name.as_ref().to_owned())
        .collect();
    shown.join(", ") + if names.next().is_some() { ", …" } else { "" }
}
