//! Calls of built-in functions and of `def`s.

use serde_json::Value;

use super::{
    Checker, Mention,
    expr::Typed,
    lists::{FUNCTIONS, FunctionSpec, ITEMS},
    names::{Env, Place, join_names},
};
use crate::{
    Builtin, Code, Evidence, Expr, ExprKind, Span, StepIndex, Type,
    syntax::{Argument, Name, Term, TermKind},
};

/// A built-in function, as the checker and an editor know it.
pub(super) struct BuiltinSpec {
    pub name: &'static str,
    pub builtin: Builtin,
    /// Empty if it takes none.
    param: &'static str,
    pub doc: &'static str,
}

const fn spec(
    name: &'static str,
    param: &'static str,
    builtin: Builtin,
    doc: &'static str,
) -> BuiltinSpec {
    BuiltinSpec {
        name,
        builtin,
        param,
        doc,
    }
}

#[rustfmt::skip]
pub(super) const BUILTINS: &[BuiltinSpec] = &[
    spec("len", "value", Builtin::Len, "The number of items in a list, or of characters in a string."),
    spec("exists", "glob", Builtin::Exists, "Whether any path matches the glob, or one of a list of globs."),
    spec("read", "path", Builtin::Read, "The text of a file."),
    spec("changed", "glob", Builtin::Changed, "Whether a matching file changed since the step first started; in `exit`, the run."),
    spec("judge", "claim", Builtin::Judge, "Whether a separate, read-only model finds the claim true."),
    spec("project.command", "name", Builtin::ProjectCommand, "The project's command of that name."),
    spec("project.has", "name", Builtin::ProjectHas, "Whether the project has a command of that name."),
    spec("project.paths", "name", Builtin::ProjectPaths, "The project's globs of that name."),
    spec("project.inline_tests", "", Builtin::InlineTests, "A hash of the tests that sit inside Rust source files, where `protect` can't reach them alone."),
    spec("project.inline_settings", "", Builtin::InlineSettings, "A hash of the test and lint settings inside manifests, whose other parts must stay open to change."),
    spec("tests.pass", "except", Builtin::Evidence(Evidence::Pass), "Whether each test that passed in the baseline passes, and each new one. `except` lists the older tests that may be amended."),
    spec("tests.red", "", Builtin::Evidence(Evidence::Red), "Whether a new or changed test fails on the source as the run found it, twice running."),
    spec("tests.fixed", "names", Builtin::Evidence(Evidence::Fixed), "Whether the tests that `tests.red()` saw fail now pass. In a skill without it, those that failed in the baseline, or the named ones among them."),
    spec("tests.failing", "", Builtin::Evidence(Evidence::Failing), "The tests that fail now, known or not."),
    spec("tests.amended", "", Builtin::Evidence(Evidence::Amended), "The test files, fixtures and settings that the run changed, and whether a test fails without the change."),
    spec("tests.baseline", "", Builtin::Evidence(Evidence::Baseline), "The suite as the run found it. It is `usable` if a new failure can be told from those that it has."),
    spec("tests.mentioned", "text", Builtin::Evidence(Evidence::Mentioned), "The tests that failed in the baseline, and that a text such as a CI log mentions."),
    spec("lint.pass", "", Builtin::Evidence(Evidence::LintPass), "Whether the linter finds nothing that the run added. It holds if the project has no linter."),
    spec("lint.fixed", "", Builtin::Evidence(Evidence::LintFixed), "Whether the linter finds nothing at all, without having been silenced."),
    spec("lint.findings", "", Builtin::Evidence(Evidence::LintFindings), "What the linter finds now."),
    spec("file.valid_json", "path", Builtin::ValidJson, "Whether the file is valid JSON."),
    spec("file.valid_yaml", "path", Builtin::ValidYaml, "Whether the file is valid YAML."),
    spec("csv.read", "path", Builtin::CsvRead, "The rows of a CSV file, as records of strings by header."),
    spec("csv.text", "rows", Builtin::CsvText, "A list of records as CSV, in which no text is a formula."),
    spec("sql.check", "glob", Builtin::SqlCheck, "Whether the migrations make each table and column that these files name."),
];

pub(super) fn find_builtin(name: &str) -> Option<&'static BuiltinSpec> {
    BUILTINS.iter().find(|spec| spec.name == name)
}

/// A function's name, after that of its library.
pub(super) fn qualified(library: Option<&str>, name: &str) -> String {
    library.map_or_else(|| name.to_owned(), |library| format!("{library}.{name}"))
}

pub(super) const PASSED: &str = "passed";
pub(super) const PASSED_DOC: &str =
    "Whether the step passed, and its checks still hold for the files as they are now.";

impl BuiltinSpec {
    pub fn signature(&self) -> String {
        format!("{}({}): {}", self.name, self.param, self.result())
    }

    fn result(&self) -> Type {
        match self.builtin {
            Builtin::Len => Type::Int,
            Builtin::Read | Builtin::CsvText | Builtin::InlineTests | Builtin::InlineSettings => {
                Type::String
            }
            Builtin::Evidence(function) => function.result(),
            Builtin::CsvRead => Type::Json.list(),
            Builtin::ProjectCommand => Type::Command,
            Builtin::ProjectPaths => Type::String.list(),
            Builtin::Exists
            | Builtin::Changed
            | Builtin::Judge
            | Builtin::ProjectHas
            | Builtin::ValidJson
            | Builtin::ValidYaml
            | Builtin::SqlCheck => Type::Bool,
        }
    }
}

/// A parameter's name, and whether a call may leave it out.
pub(super) type Param<'a> = (&'a str, bool);

impl Checker<'_> {
    pub(super) fn call(
        &mut self,
        namespace: Option<&Name>,
        name: &Name,
        arguments: &[Argument],
        span: Span,
        env: &mut Env,
    ) -> Typed {
        let library = match (namespace, &env.place) {
            (Some(namespace), _) => Some(namespace.text.clone()),
            (None, _) if name.text == PASSED => return self.passed(arguments, span, env),
            (None, Place::Def { library }) if find_builtin(&name.text).is_none() => library.clone(),
            (None, _) => None,
        };
        let full = qualified(library.as_deref(), &name.text);
        // A plugin's library may have had the name first.
        let yields = |spec: &&BuiltinSpec| matches!(spec.builtin, Builtin::Evidence(_));
        let is_shadowed = find_builtin(&full).filter(yields).is_some()
            && self.def(library.as_deref(), name).is_some();
        if let Some(spec) = find_builtin(&full).filter(|_| !is_shadowed) {
            self.index_built_in(name.span, || spec.signature(), spec.doc);
            return self.builtin_call(spec, arguments, span, env);
        }
        // A skill's own `def` of such a name comes first.
        if namespace.is_none() && !self.has_def(library.as_deref(), &name.text) {
            if name.text == ITEMS {
                return self.items(arguments, span, env);
            }
            if let Some(spec) = FunctionSpec::named(&name.text) {
                self.index_built_in(name.span, || spec.signature(), spec.doc);
                return self.function_call(spec, arguments, span, env);
            }
        }
        let Some(def) = self.def(library.as_deref(), name) else {
            self.unknown_function(namespace, library.as_deref(), name);
            return None;
        };
        let def = def?;
        self.index_mention(|_| Mention {
            span: name.span,
            signature: def.signature(),
            doc: def.def.doc.clone(),
            definition: Some(def.place.clone()),
        });
        let params = def.def.params.iter().zip(&def.defaults);
        let wanted: Vec<Param> = params
            .clone()
            .map(|((name, _), default)| (name.as_str(), default.is_some()))
            .collect();
        let given = self.bind(&full, &wanted, arguments, span);
        let values = params
            .zip(given)
            .map(|(((_, ty), default), given)| match given {
                Some(term) => self.expect(term, ty, env),
                None => Expr::literal(default.clone(), span),
            });
        Some((
            ExprKind::Call(def.def.clone(), values.collect()),
            def.result.clone(),
        ))
    }

    /// The argument for each parameter, by position or by name.
    pub(super) fn bind<'t>(
        &mut self,
        callee: &str,
        params: &[Param],
        arguments: &'t [Argument],
        span: Span,
    ) -> Vec<Option<&'t Term>> {
        let names = || params.iter().map(|(name, _)| *name);
        let takes = || {
            if params.is_empty() {
                "it takes none".to_owned()
            } else {
                format!("it takes: {}", join_names(names()))
            }
        };
        let mut given = vec![None; params.len()];
        let mut is_valid = true;
        for (position, Argument { name, value }) in arguments.iter().enumerate() {
            let index = name.as_ref().map_or(Some(position), |name| {
                names().position(|param| param == name.text)
            });
            let at = name.as_ref().map_or(value.span, |name| name.span);
            let message = match (index.and_then(|index| given.get_mut(index)), name) {
                (Some(place @ None), _) => {
                    *place = Some(value);
                    continue;
                }
                (Some(_), _) => "this argument is given twice".to_owned(),
                (None, Some(name)) => format!("`{callee}` has no parameter `{}`", name.text),
                (None, None) => format!("too many arguments for `{callee}`"),
            };
            is_valid = false;
            self.report
                .add(Code::WrongArguments, at, message)
                .hint(takes())
                .suggest(
                    name.as_ref().map_or("", |name| &name.text),
                    names().filter(|_| index.is_none()),
                );
        }
        let missing: Vec<_> = params
            .iter()
            .zip(&given)
            .filter(|((_, optional), given)| !optional && given.is_none())
            .collect();
        if is_valid && !missing.is_empty() {
            let missing = join_names(missing.iter().map(|((name, _), _)| format!("`{name}`")));
            self.report
                .add(
                    Code::WrongArguments,
                    span,
                    format!("`{callee}` needs {missing}"),
                )
                .hint(takes());
        }
        given
    }

    fn builtin_call(
        &mut self,
        spec: &BuiltinSpec,
        arguments: &[Argument],
        span: Span,
        env: &mut Env,
    ) -> Typed {
        let takes_names =
            matches!(spec.builtin, Builtin::Evidence(function) if function.takes_names());
        let param = (spec.param, takes_names || spec.builtin == Builtin::Changed);
        let params = Vec::from_iter((!spec.param.is_empty()).then_some(param));
        let Some(&given) = self.bind(spec.name, &params, arguments, span).first() else {
            return Some((ExprKind::Builtin(spec.builtin, Vec::new()), spec.result()));
        };
        let value = match (given, spec.builtin) {
            (None, _) if takes_names => Expr {
                kind: ExprKind::List(Vec::new()),
                span,
            },
            (Some(term), _) if takes_names => self.expect(term, &Type::String.list(), env),
            (None, _) => Expr::literal("**", span),
            (Some(term), Builtin::Exists | Builtin::Changed | Builtin::SqlCheck) => {
                self.globs(term, env)
            }
            (Some(term), Builtin::CsvText) => self.records(term, env),
            (
                Some(term),
                Builtin::Read | Builtin::CsvRead | Builtin::ValidJson | Builtin::ValidYaml,
            ) => self.expect(term, &Type::Path, env),
            (Some(term), Builtin::Len) => self.text_or_list(term, &Type::Json, env),
            (Some(term), _) => self.expect(term, &Type::String, env),
        };
        Some((ExprKind::Builtin(spec.builtin, vec![value]), spec.result()))
    }

    /// A glob or a list of them.
    pub(super) fn globs(&mut self, term: &Term, env: &mut Env) -> Expr {
        let written = if let TermKind::List(items) = &term.kind {
            items.as_slice()
        } else {
            std::slice::from_ref(term)
        };
        for term in written {
            if let TermKind::Literal(Value::String(glob)) = &term.kind {
                let problem = match glob.matches('{').count() {
                    _ if glob.is_empty() => Some("it is empty".to_owned()),
                    braces if braces > crate::limits::NESTING => {
                        Some("it has too many braces".to_owned())
                    }
                    _ => globset::Glob::new(glob)
                        .err()
                        .map(|error| error.kind().to_string()),
                };
                if let Some(problem) = problem {
                    self.report.add(
                        Code::InvalidValue,
                        term.span,
                        format!("this is not a glob: {problem}"),
                    );
                }
            }
        }
        self.text_or_list(term, &Type::String, env)
    }

    fn records(&mut self, term: &Term, env: &mut Env) -> Expr {
        let (expr, ty) = self.present_value(term, env);
        if !ty
            .required()
            .is_assignable_to(&Type::Record(Vec::new()).list())
        {
            self.mismatch(term.span, &ty, "a list of records", false);
        }
        expr
    }

    fn text_or_list(&mut self, term: &Term, item: &Type, env: &mut Env) -> Expr {
        let (expr, ty) = self.infer(term, env);
        let is_accepted = |ty: &Type| {
            ty.is_assignable_to(&Type::String) || ty.is_assignable_to(&item.clone().list())
        };
        if !is_accepted(&ty) {
            self.mismatch(
                term.span,
                &ty,
                "a string or a list",
                is_accepted(ty.required()),
            );
        }
        self.not_null(expr, &ty, *item == Type::String)
    }

    /// The step that a function's only argument names, and where it does.
    pub(super) fn step_argument(
        &mut self,
        function: &str,
        arguments: &[Argument],
        span: Span,
    ) -> Option<(StepIndex, Span)> {
        let term = self.bind(function, &[("step", false)], arguments, span)[0]?;
        let TermKind::Name(id) = &term.kind else {
            self.report
                .add(
                    Code::WrongType,
                    term.span,
                    format!("`{function}` takes the id of a step"),
                )
                .hint("write the id without quotes");
            return None;
        };
        let name = Name {
            text: id.clone(),
            span: term.span,
        };
        Some((self.step_named(&name)?, term.span))
    }

    fn passed(&mut self, arguments: &[Argument], span: Span, env: &Env) -> Typed {
        let (step, at) = self.step_argument(PASSED, arguments, span)?;
        let id = self.id(step).to_owned();
        if !self.signatures[step].verifies {
            self.report.add(
                Code::NothingToPass,
                at,
                format!("the step `{id}` has no `verify`"),
            );
        } else if self.check_has_finished(step, at, env)
            && !self.is_in_finally(env)
            && let Some(why) = self.why_not_run(step, env)
        {
            let hint = match self.signatures[step].when {
                Some(_) => {
                    "give this step the same `when`, or repeat that step's check here".to_owned()
                }
                None => format!("write `ended != null or passed({id})`"),
            };
            self.report
                .add(
                    Code::MaybeMissing,
                    at,
                    format!("`{id}` need not have run: {why}"),
                )
                .hint(hint);
        }
        Some((ExprKind::Passed(step), Type::Bool))
    }

    fn unknown_function(&mut self, namespace: Option<&Name>, library: Option<&str>, name: &Name) {
        if self.unparsed_names.contains(&name.text) {
            return;
        }
        let known = self.function_names(library.unwrap_or_default());
        if let Some(namespace) = namespace.filter(|_| known.is_empty()) {
            let libraries = self.resolver.libraries();
            self.report
                .add(
                    Code::UnknownName,
                    namespace.span,
                    format!("there is no library `{}`", namespace.text),
                )
                .hint(format!("the libraries are: {}", join_names(&libraries)))
                .suggest(&namespace.text, &libraries);
            return;
        }
        let message = match library {
            Some(library) => format!("`{library}` has no function `{}`", name.text),
            None => format!("there is no function `{}`", name.text),
        };
        self.report
            .add(Code::UnknownName, name.span, message)
            .hint(format!("there are: {}", join_names(&known)))
            .suggest(&name.text, &known);
    }

    /// The functions of a library, or with `""` those that need no prefix.
    pub(super) fn function_names(&mut self, library: &str) -> Vec<String> {
        let builtins = BUILTINS
            .iter()
            .map(|spec| spec.name)
            .chain([PASSED, ITEMS])
            .chain(FUNCTIONS.iter().map(|spec| spec.name))
            .map(|name| name.split_once('.').unwrap_or(("", name)));
        let builtins = builtins
            .filter(|(namespace, _)| *namespace == library)
            .map(|(_, name)| name.to_owned());
        builtins.chain(self.def_names(library)).collect()
    }
}
