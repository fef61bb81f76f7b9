//! Looks up every name and type, and builds the [`Graph`].

mod arithmetic;
mod assist;
mod calls;
mod defs;
mod expr;
mod fields;
mod flow;
mod frontmatter;
mod lists;
mod names;
mod operators;
mod order;
mod recovery;
mod scope;
mod signatures;
mod step;
mod subtyping;
mod template;
mod tightening;
mod timing;
mod tools;
mod uses;

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

pub(crate) use self::uses::Callees;
use self::{
    assist::EditorIndex,
    defs::Defs,
    names::{Binding, Env, Place},
    order::Order,
    signatures::StepSignature,
};
pub use self::{
    assist::{
        Analysis, Completion, CompletionKind, Mention, Symbol, analyze, check_library, complete,
    },
    scope::HOOK_EVENTS,
    tools::INERT_TOOLS,
};
use crate::{
    Code, Frontmatter, Graph, Input, Let, Resolver, Span,
    diagnostic::Report,
    document::{Document, Fence},
    limits,
    overlay::Target,
    prose::Scanner,
    syntax::{Block, BlockKind, Declaration, LetStatement, Name, NamedTypes, parse_block},
};

pub(crate) struct Checker<'a> {
    document: &'a Document,
    frontmatter: &'a Frontmatter,
    scanner: Scanner<'a>,
    resolver: &'a dyn Resolver,
    callees: &'a mut Callees,
    report: &'a mut Report,
    inputs: IndexMap<String, Binding>,
    types: NamedTypes,
    /// Those checked so far, which are all that an expression can read.
    lets: IndexMap<String, Binding>,
    defs: Defs,
    /// By id, one for each step and then one for the exit protocol.
    signatures: IndexMap<String, StepSignature>,
    order: Order,
    /// Names from statements that could not be read.
    unparsed_names: HashSet<String>,
    editor_index: Option<EditorIndex>,
}

impl<'a> Checker<'a> {
    pub fn new(
        document: &'a Document,
        frontmatter: &'a Frontmatter,
        resolver: &'a dyn Resolver,
        callees: &'a mut Callees,
        report: &'a mut Report,
    ) -> Self {
        Self {
            document,
            frontmatter,
            scanner: Scanner::new(document, frontmatter),
            resolver,
            callees,
            report,
            inputs: IndexMap::new(),
            types: NamedTypes::new(),
            lets: IndexMap::new(),
            defs: Defs::default(),
            signatures: IndexMap::new(),
            order: Order::default(),
            unparsed_names: HashSet::new(),
            editor_index: None,
        }
    }

    /// The graph is only to be used if the report has no error.
    pub fn check(&mut self, name: &str) -> Option<Graph> {
        let document = self.document;
        if let Some(extra) = document.steps.get(limits::STEPS) {
            let message = format!("a skill can have at most {} steps", limits::STEPS);
            self.report
                .add(Code::TooLarge, extra.label(&document.source), message);
            return None;
        }
        let skill = self.parse(BlockKind::Skill, document.blocks.of(BlockKind::Skill));
        let has_own_turn_limit = skill.limits.turns.is_some();
        let mut skill = self.tighten(Target::Skill, skill);
        let mut blocks = Vec::new();
        for (index, step) in document.steps.iter().enumerate() {
            let block = self.parse(BlockKind::Step, &step.block);
            blocks.push(self.tighten(Target::Step(index), block));
        }
        let exit = self.parse(BlockKind::Exit, document.blocks.of(BlockKind::Exit));
        blocks.push(self.tighten(Target::Exit, exit));

        let inputs = skill
            .inputs
            .iter()
            .filter_map(|input| self.input(input))
            .collect();
        self.check_frontmatter(name);
        self.declare_steps(&blocks);
        self.order_steps(&blocks);
        let defs = self.declare_defs(std::mem::take(&mut skill.defs));
        let env = &mut Env::new(Place::Skill);
        env.later = skill.lets.iter().map(|it| it.name.text.clone()).collect();
        let lets = skill
            .lets
            .iter()
            .map(|it| self.let_statement(it, env))
            .collect();
        for name in &defs {
            self.def(None, name);
        }
        let time_limit = skill
            .time_limit
            .as_ref()
            .map(|time| self.duration(time, env));
        let scope = self.scope(&skill, env, time_limit);
        let shared = self.prose(&document.shared_text(), 0, env);
        let mut steps: Vec<_> = blocks
            .iter()
            .enumerate()
            .map(|(index, block)| self.step(index, block))
            .collect();
        let total_steps = self.total_steps();
        if total_steps <= limits::STEPS {
            self.check_flow(&steps, &blocks);
        }
        let exit = steps.pop()?;
        if steps
            .iter()
            .all(|step| !step.has_block && step.prose.is_empty())
            && exit.verifies.is_empty()
            && exit.outputs.is_empty()
            && !self.report.has_errors()
        {
            self.report.add(
                Code::EmptySkill,
                document.source.line_at(0),
                "the skill has no text and no steps",
            );
        }
        Some(Graph {
            name: name.to_owned(),
            description: self.frontmatter.summary(),
            source: document.source.clone(),
            frontmatter: self.frontmatter.clone(),
            plain: document.is_plain() && document.overlays.is_empty(),
            inferred: !steps.is_empty() && document.steps.iter().all(|step| step.block.is_none()),
            shared,
            inputs,
            lets,
            scope,
            has_own_turn_limit,
            steps,
            exit,
            total_steps,
        })
    }

    fn parse<'f>(&mut self, kind: BlockKind, fences: impl IntoIterator<Item = &'f Fence>) -> Block {
        let mut block = Block::default();
        for fence in fences {
            self.parse_into(&mut block, kind, fence);
        }
        for &(syntax, span) in &block.keywords {
            self.index_built_in(span, || syntax.usage.to_owned(), syntax.meaning);
        }
        for named in &block.types {
            self.index_value(named.name.span, &named.name.text, &Binding::of(named));
        }
        block
    }

    fn parse_into(&mut self, block: &mut Block, kind: BlockKind, fence: &Fence) {
        parse_block(
            block,
            kind,
            fence.content,
            fence.indent,
            &mut self.types,
            self.report,
        );
        self.unparsed_names.extend(block.unparsed_names.drain(..));
    }

    fn input(&mut self, input: &Declaration) -> Option<Input> {
        let default = self.default_of(input);
        if self.inputs.contains_key(&input.name.text) {
            self.duplicate("input", &input.name);
            return None;
        }
        self.check_not_reserved(&input.name);
        self.index_value(input.name.span, &input.name.text, &Binding::of(input));
        self.inputs
            .insert(input.name.text.clone(), Binding::of(input));
        let Declaration { name, ty, doc, .. } = input;
        Some(Input {
            name: name.text.clone(),
            ty: ty.clone(),
            default,
            doc: doc.clone(),
            span: name.span,
        })
    }

    fn let_statement(&mut self, written: &LetStatement, env: &mut Env) -> Let {
        let LetStatement {
            name,
            ty,
            value,
            doc,
        } = written;
        let (value, ty) = match ty {
            Some(ty) => (self.expect(value, ty, env), ty.clone()),
            None => self.infer_value(value, env),
        };
        let binding = Binding {
            doc: doc.clone(),
            ..Binding::named(name, ty.clone())
        };
        self.check_not_reserved(name);
        self.index_value(name.span, &name.text, &binding);
        let names_a_step = self
            .signatures
            .get(&name.text)
            .is_some_and(|step| !step.values.is_empty());
        if self.lets.insert(name.text.clone(), binding).is_some()
            || self.inputs.contains_key(&name.text)
            || names_a_step
        {
            self.duplicate("name", name);
        }
        Let {
            name: name.text.clone(),
            ty,
            value,
        }
    }

    fn default_of(&mut self, declaration: &Declaration) -> Option<Value> {
        let term = declaration.value.as_ref()?;
        let Some(value) = term.default_value() else {
            self.report
                .add(
                    Code::InvalidValue,
                    term.span,
                    "a default must be written out",
                )
                .hint("make the type optional, and use `??` where the value is read");
            return Some(Value::Null);
        };
        Some(self.admit(value, &declaration.ty, term.span))
    }

    fn check_not_reserved(&mut self, name: &Name) {
        let is_word = [
            "true", "false", "null", "not", "and", "or", "in", "matches", "else", "this",
        ]
        .contains(&name.text.as_str());
        if is_word || name.text.bytes().all(|byte| byte.is_ascii_digit()) {
            self.report
                .add(
                    Code::Duplicate,
                    name.span,
                    format!("`{}` has a meaning of its own", name.text),
                )
                .hint("choose another name");
        }
    }

    fn duplicate(&mut self, what: &str, name: &Name) {
        self.report.add(
            Code::Duplicate,
            name.span,
            format!("the {what} `{}` is declared twice", name.text),
        );
    }

    /// The source text of something in the file being checked.
    fn text(&self, span: Span) -> &str {
        self.report.source.slice(span)
    }
}
