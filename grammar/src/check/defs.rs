//! The skill's own `def`s and the libraries'. A library is read when first named, and a `def` checked when first called.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    Checker,
    calls::{PASSED, find_builtin, qualified},
    names::{Binding, Env, Place},
};
use crate::{
    Code, Def, Expr, Source, Span, Type, limits,
    syntax::{Block, BlockKind, Definition, Name, NamedTypes, parse_block},
};

/// The name of the skill's own library.
const OWN: &str = "";

#[derive(Default)]
pub(super) struct Defs {
    libraries: HashMap<String, Library>,
    /// How many are being checked, each for a call in the last.
    open: usize,
    /// How many expressions enclose the one being checked, through calls too.
    depth: usize,
    /// The greatest depth reached in the `def` being checked.
    deepest: usize,
}

struct Library {
    source: Source,
    defs: IndexMap<String, State>,
}

enum State {
    Written(Definition),
    Checking,
    Checked(Rc<Checked>),
    Failed,
}

pub(super) struct Checked {
    pub def: Arc<Def>,
    /// One for each parameter.
    pub defaults: Vec<Option<Value>>,
    pub result: Type,
    pub place: (Source, Span),
    /// The depth of its body, with its calls written out.
    height: usize,
}

impl Checked {
    pub fn signature(&self) -> String {
        let param = |((name, ty), default): (&(String, Type), &Option<Value>)| match default {
            Some(default) => format!("{name}: {ty} = {default}"),
            None => format!("{name}: {ty}"),
        };
        let params: Vec<_> = self
            .def
            .params
            .iter()
            .zip(&self.defaults)
            .map(param)
            .collect();
        format!("{}({}): {}", self.def.name, params.join(", "), self.result)
    }
}

impl Defs {
    pub fn has_own(&self, name: &str) -> bool {
        self.libraries
            .get(OWN)
            .is_some_and(|own| own.defs.contains_key(name))
    }
}

impl Checker<'_> {
    /// Gives their names. None is checked yet, since a `def` may read a `let` and a `let` may call a `def`.
    pub(super) fn declare_defs(&mut self, defs: Vec<Definition>) -> Vec<Name> {
        let names: Vec<_> = defs.iter().map(|def| def.name.clone()).collect();
        for name in names
            .iter()
            .filter(|name| name.text == PASSED || find_builtin(&name.text).is_some())
        {
            self.report
                .add(
                    Code::Duplicate,
                    name.span,
                    format!("`{}` is built in", name.text),
                )
                .hint("choose another name");
        }
        self.add_library(OWN, defs);
        names
    }

    /// None if there is no such `def`, and then None again if it has errors.
    pub(super) fn def(
        &mut self,
        library: Option<&str>,
        name: &Name,
    ) -> Option<Option<Rc<Checked>>> {
        let key = library.unwrap_or(OWN);
        let found = self.library(key)?;
        let source = found.source.clone();
        let state = match std::mem::replace(found.defs.get_mut(&name.text)?, State::Checking) {
            State::Written(definition) if self.defs.open >= limits::NESTING => {
                self.too_large(name.span, State::Written(definition))
            }
            State::Written(definition) => {
                self.in_source(source, |this| this.check_def(library, &definition))
            }
            State::Checking => {
                self.report.add(
                    Code::Recursion,
                    name.span,
                    format!("`{}` calls itself", name.text),
                );
                State::Checking
            }
            known => known,
        };
        let checked = if let State::Checked(checked) = &state {
            Some(checked.clone())
        } else {
            None
        };
        let checked = checked.filter(|checked| self.can_descend(checked.height, name.span));
        self.library(key)?.defs.insert(name.text.clone(), state);
        Some(checked)
    }

    /// Checks one level further into an expression, unless that is too deep.
    pub(super) fn descend<T>(
        &mut self,
        span: Span,
        check: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        if !self.can_descend(1, span) {
            return None;
        }
        self.defs.depth += 1;
        let checked = check(self);
        self.defs.depth -= 1;
        checked
    }

    fn can_descend(&mut self, levels: usize, span: Span) -> bool {
        let depth = self.defs.depth + levels;
        if depth > limits::EXPRESSION_DEPTH {
            self.report.add(
                Code::TooLarge,
                span,
                "this expression nests too deeply with its calls written out",
            );
            return false;
        }
        self.defs.deepest = self.defs.deepest.max(depth);
        true
    }

    pub(super) fn has_def(&mut self, library: Option<&str>, name: &str) -> bool {
        let library = self.library(library.unwrap_or(OWN));
        library.is_some_and(|library| library.defs.contains_key(name))
    }

    pub(super) fn def_names(&mut self, library: &str) -> Vec<String> {
        self.library(library)
            .map(|library| library.defs.keys().cloned().collect())
            .unwrap_or_default()
    }

    fn check_def(&mut self, library: Option<&str>, definition: &Definition) -> State {
        let env = &mut Env::new(Place::Def {
            library: library.map(str::to_owned),
        });
        let mut defaults = Vec::new();
        for param in &definition.params {
            self.check_not_reserved(&param.name);
            defaults.push(
                self.default_of(param)
                    .or(param.ty.is_optional().then_some(Value::Null)),
            );
            if env
                .locals
                .insert(param.name.text.clone(), Binding::of(param))
                .is_some()
            {
                self.duplicate("parameter", &param.name);
            }
        }
        let outside = std::mem::replace(&mut self.defs.deepest, self.defs.depth);
        self.defs.open += 1;
        let (body, result) = self.infer(&definition.body, env);
        self.defs.open -= 1;
        let height = std::mem::replace(&mut self.defs.deepest, outside) - self.defs.depth;
        if size(&body) > limits::EXPRESSION_NODES {
            return self.too_large(definition.name.span, State::Failed);
        }

        let def = Def {
            name: qualified(library, &definition.name.text),
            params: definition
                .params
                .iter()
                .map(|param| (param.name.text.clone(), param.ty.clone()))
                .collect(),
            body,
            text: self.report.source.slice(definition.body.span).to_owned(),
            doc: definition.doc.clone(),
        };
        State::Checked(Rc::new(Checked {
            def: Arc::new(def),
            defaults,
            result,
            place: (self.report.source.clone(), definition.name.span),
            height,
        }))
    }

    fn too_large(&mut self, span: Span, state: State) -> State {
        self.report.add(
            Code::TooLarge,
            span,
            "this `def` is too large with all its calls written out",
        );
        state
    }

    fn library(&mut self, name: &str) -> Option<&mut Library> {
        if !self.defs.libraries.contains_key(name) && name != OWN {
            let source = self.resolver.library(name)?;
            let whole = Span::new(0, source.text().len());
            self.in_source(source, |this| {
                let mut block = Block::default();
                parse_block(
                    &mut block,
                    BlockKind::Library,
                    whole,
                    0,
                    &mut NamedTypes::new(),
                    this.report,
                );
                this.unparsed_names.extend(block.unparsed_names);
                this.add_library(name, block.defs);
            });
        }
        self.defs.libraries.get_mut(name)
    }

    fn add_library(&mut self, name: &str, written: Vec<Definition>) {
        let mut defs = IndexMap::new();
        for def in written {
            if defs.contains_key(&def.name.text) {
                self.duplicate("function", &def.name);
            }
            defs.entry(def.name.text.clone())
                .or_insert(State::Written(def));
        }
        self.defs.libraries.insert(
            name.to_owned(),
            Library {
                source: self.report.source.clone(),
                defs,
            },
        );
    }

    /// Does `work` with spans that refer to another file.
    fn in_source<T>(&mut self, source: Source, work: impl FnOnce(&mut Self) -> T) -> T {
        let own = std::mem::replace(&mut self.report.source, source);
        let done = work(self);
        self.report.source = own;
        done
    }
}

fn size(expr: &Expr) -> usize {
    let mut nodes = 0;
    expr.walk(&mut |_| nodes += 1);
    nodes
}
