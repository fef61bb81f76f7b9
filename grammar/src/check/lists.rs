//! Indexes, comprehensions, `items()`, and the functions on lists and text.

use serde_json::Value;

use super::{
    Checker,
    arithmetic::Durations,
    expr::Typed,
    names::{Binding, Env, Fact},
};
use crate::{
    Code, ExprKind, Function, Span, Type,
    syntax::{Argument, Comprehension, Name, Term, TermKind},
};

/// A function of its arguments alone, as the checker and an editor know it.
pub(super) struct FunctionSpec {
    pub name: &'static str,
    function: Function,
    params: &'static [&'static str],
    /// Its result's type, for an editor.
    result: &'static str,
    pub doc: &'static str,
}

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionSpec] = &[
    FunctionSpec::new("sum", Function::Sum, &["list"], "T", "The sum of a list of numbers or durations."),
    FunctionSpec::new("min", Function::Min, &["list"], "T", "The least item. An empty list is an error."),
    FunctionSpec::new("max", Function::Max, &["list"], "T", "The greatest item. An empty list is an error."),
    FunctionSpec::new("any", Function::Any, &["list"], "bool", "Whether some item is true."),
    FunctionSpec::new("all", Function::All, &["list"], "bool", "Whether no item is false."),
    FunctionSpec::new("sorted", Function::Sorted, &["list"], "[T]", "Numbers, durations or strings, least first."),
    FunctionSpec::new("unique", Function::Unique, &["list"], "[T]", "The list without repeats."),
    FunctionSpec::new("join", Function::Join, &["list", "separator"], "string", "The items as one text."),
    FunctionSpec::new("split", Function::Split, &["text", "separator"], "[string]", "The parts between the separators."),
    FunctionSpec::new("int", Function::Int, &["value"], "int", "The whole number that a text spells. Anything else is an error."),
    FunctionSpec::new("number", Function::Number, &["value"], "number", "The number that a text spells. Anything else is an error."),
];

pub(super) const ITEMS: &str = "items";
pub(super) const ITEMS_DOC: &str = "Each item of a `for` step, with its status and its outputs.";
const ITEM_STATUSES: [&str; 5] = ["passed", "tolerated", "failed", "undone", "pending"];

impl FunctionSpec {
    const fn new(
        name: &'static str,
        function: Function,
        params: &'static [&'static str],
        result: &'static str,
        doc: &'static str,
    ) -> Self {
        Self {
            name,
            function,
            params,
            result,
            doc,
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|spec| spec.name == name)
    }

    pub fn signature(&self) -> String {
        format!("{}({}): {}", self.name, self.params.join(", "), self.result)
    }
}

impl Checker<'_> {
    pub(super) fn function_call(
        &mut self,
        spec: &FunctionSpec,
        arguments: &[Argument],
        span: Span,
        env: &mut Env,
    ) -> Typed {
        let params: Vec<_> = spec.params.iter().map(|name| (*name, false)).collect();
        let given = self.bind(spec.name, &params, arguments, span);
        let given: Vec<_> = given.into_iter().collect::<Option<_>>()?;
        let (first, ty) = self.present_value(given[0], env);
        let result = match result_type(spec.function, ty.required()) {
            Ok(result) => result,
            Err(wanted) => {
                self.mismatch(given[0].span, &ty, wanted, false);
                return None;
            }
        };
        if let Some(durations) = Durations::of(&[&result]) {
            let millis = ExprKind::Apply(spec.function, vec![durations.in_millis(first)]);
            return Some((durations.restored(millis, span), result));
        }
        let separator = given
            .get(1)
            .map(|term| self.expect(term, &Type::String, env));
        let arguments = [first].into_iter().chain(separator).collect();
        Some((ExprKind::Apply(spec.function, arguments), result))
    }

    pub(super) fn index(&mut self, base: &Term, key: &Term, env: &mut Env) -> Typed {
        let (of, ty) = self.infer_value(base, env);
        let (key, item) = match (ty.required(), &key.kind) {
            (Type::Never, _) => return None,
            (Type::Json, _) => (self.present_value(key, env).0, Type::Json),
            (Type::List(item), _) => (self.expect(key, &Type::Int, env), (**item).clone()),
            (Type::Record(_), TermKind::Literal(Value::String(text))) => {
                let name = Name {
                    text: text.clone(),
                    span: key.span,
                };
                (
                    self.expect(key, &Type::String, env),
                    self.field_type(&ty, &name)?,
                )
            }
            (Type::Record(fields), _) => {
                let common = fields
                    .iter()
                    .try_fold(Type::Never, |common, (_, ty)| common.unify(ty));
                (
                    self.expect(key, &Type::String, env),
                    common.unwrap_or(Type::Json),
                )
            }
            _ => {
                self.mismatch(base.span, &ty, "a list or a record", false);
                return None;
            }
        };
        if ty.is_optional() && ty.required().item().is_some() {
            let index = Function::Index { optional: true };
            return Some((ExprKind::Apply(index, vec![of, key]), item.optional()));
        }
        let optional = item.is_optional() && ty.required().item().is_none();
        Some((
            ExprKind::Apply(Function::Index { optional }, vec![of, key]),
            item,
        ))
    }

    pub(super) fn comprehension(&mut self, written: &Comprehension, env: &mut Env) -> Typed {
        let Comprehension {
            value,
            name,
            list,
            filter,
        } = written;
        let (list, item) = self.list_to_loop_over(list, env);
        let binding = Binding::named(name, item);
        self.check_not_reserved(name);
        self.index_value(name.span, &name.text, &binding);
        env.items.push((name.text.clone(), binding));
        // What is known of an outer value of that name says nothing of the item.
        let outer_facts = env.facts.clone();
        let is_about_item = |text: &str| text.split(['.', '[']).next() == Some(&name.text);
        env.facts
            .retain(|fact| !matches!(fact, Fact::Present(text) if is_about_item(text)));
        let filter = filter.as_ref().map(|test| {
            let checked = self.expect_condition(test, env);
            self.narrow(test, true, env);
            Box::new(checked)
        });
        let (value, ty) = self.infer(value, env);
        env.facts = outer_facts;
        env.items.pop();
        let kind = ExprKind::Comprehension {
            value: Box::new(value),
            list: Box::new(list),
            filter,
        };
        // As anywhere that data is wanted, a command stands for whether it succeeds.
        Some((
            kind,
            if ty == Type::Command { Type::Bool } else { ty }.list(),
        ))
    }

    /// The list after `in`, and the type of its items.
    pub(super) fn list_to_loop_over(&mut self, term: &Term, env: &mut Env) -> (crate::Expr, Type) {
        let (list, ty) = self.infer(term, env);
        let item = ty.required().item();
        if ty.item().is_none() {
            self.mismatch(term.span, &ty, "a list", item.is_some());
        }
        (list, item.cloned().unwrap_or(Type::Never))
    }

    pub(super) fn items(&mut self, arguments: &[Argument], span: Span, env: &Env) -> Typed {
        let (step, at) = self.step_argument(ITEMS, arguments, span)?;
        if !self.signatures[step].repeats {
            let message = format!("the step `{}` has no `for`", self.id(step));
            self.report
                .add(Code::WrongType, at, message)
                .hint("read its outputs by name");
            return None;
        }
        self.check_has_finished(step, at, env);
        let signature = &self.signatures[step];
        let values = signature.values.iter();
        let mut outputs = Type::Record(
            values
                .map(|(name, it)| (name.clone(), it.ty.clone()))
                .collect(),
        );
        if signature.continues_on_failure || self.is_in_finally(env) {
            outputs = outputs.optional();
        }
        let fields = [
            ("item", signature.item.clone()),
            (
                "status",
                Type::OneOf(ITEM_STATUSES.map(str::to_owned).into()),
            ),
            ("outputs", outputs),
        ];
        let record = Type::Record(fields.map(|(name, ty)| (name.to_owned(), ty)).into());
        Some((ExprKind::Items(step), record.list()))
    }
}

/// The type that a function gives for its first argument, or else what it wanted there.
fn result_type(function: Function, argument: &Type) -> Result<Type, &'static str> {
    let is_text = |ty: &Type| ty.is_assignable_to(&Type::String);
    let is_amount = |ty: &Type| ty.is_assignable_to(&Type::Number) || *ty == Type::Duration;
    let item = argument.item();
    let ordered = item
        .filter(|item| is_amount(item) || is_text(item))
        .cloned();
    let ordered = ordered.ok_or("a list of numbers, durations or strings");
    let parsed =
        |result| (is_text(argument) || argument.is_assignable_to(&Type::Number)).then_some(result);
    match function {
        Function::Sum => item
            .filter(|item| is_amount(item))
            .cloned()
            .ok_or("a list of numbers or durations"),
        Function::Min | Function::Max => ordered,
        Function::Sorted => ordered.map(Type::list),
        Function::Any | Function::All => {
            let flags = item.filter(|item| item.is_assignable_to(&Type::Bool));
            flags.map(|_| Type::Bool).ok_or("a list of `bool`")
        }
        Function::Unique => item.map(|item| item.clone().list()).ok_or("a list"),
        Function::Join => item.map(|_| Type::String).ok_or("a list"),
        Function::Split => is_text(argument)
            .then(|| Type::String.list())
            .ok_or("a string"),
        Function::Int => parsed(Type::Int).ok_or("a string or a number"),
        Function::Number => parsed(Type::Number).ok_or("a string or a number"),
        Function::Arithmetic(_)
        | Function::Index { .. }
        | Function::Present { .. }
        | Function::ToMillis
        | Function::FromMillis => Ok(Type::Json),
    }
}
