//! Checks the names in a Handlebars template against what the step can see.

use handlebars::{
    Path, Template,
    template::{BlockParam, HelperTemplate, Parameter, TemplateElement},
};
use serde_json::Value;

use super::{
    Checker,
    names::{Env, Place},
};
use crate::{
    Code, Prose, Span, StepIndex, Type,
    prose::{FRAGMENT_HELPER, ProseBuilder},
    syntax::Name,
};

const BLOCKS: [&str; 4] = ["if", "unless", "each", "with"];
/// Each with the number of its parameters.
const HELPERS: [(&str, usize); 11] = [
    ("eq", 2),
    ("ne", 2),
    ("gt", 2),
    ("gte", 2),
    ("lt", 2),
    ("lte", 2),
    ("and", 2),
    ("or", 2),
    ("not", 1),
    ("len", 1),
    ("lookup", 2),
];

impl Checker<'_> {
    pub(super) fn prose(&mut self, ranges: &[Span], indent: usize, env: &Env) -> Prose {
        let mut builder = ProseBuilder::read(&self.scanner, ranges, indent, self.report);
        if let Some(template) = &mut builder.template {
            Walk {
                checker: self,
                env,
                tags: &builder.tags,
                frames: Vec::new(),
                tested: Vec::new(),
            }
            .template(template);
        }
        builder.finish()
    }
}

struct Walk<'a, 'c> {
    checker: &'a mut Checker<'c>,
    env: &'a Env,
    /// The author's tags from the current one on.
    tags: &'a [Span],
    /// One for each `each` and `with` around the current tag.
    frames: Vec<Frame>,
    /// The steps whose outputs the blocks around the current tag test.
    tested: Vec<StepIndex>,
}

struct Frame {
    this: Type,
    /// The names after `as`.
    aliases: Vec<(String, Type)>,
}

impl Walk<'_, '_> {
    fn template(&mut self, template: &mut Template) {
        template
            .elements
            .iter_mut()
            .for_each(|element| _ = self.element(element, true));
    }

    /// `is_shown` says that the value goes into the text, and is not only tested.
    fn element(&mut self, element: &mut TemplateElement, is_shown: bool) -> Type {
        match element {
            TemplateElement::RawString(_) | TemplateElement::Comment(_) => {}
            TemplateElement::HelperBlock(block) => self.block(block),
            TemplateElement::Expression(call) | TemplateElement::HtmlExpression(call) => {
                return self.call(call, is_shown);
            }
            _ => {
                let span = self.locate(">");
                self.checker.report.add(
                    Code::Template,
                    span,
                    "a skill has no partials or decorators",
                );
            }
        }
        Type::Never
    }

    fn call(&mut self, call: &mut HelperTemplate, is_shown: bool) -> Type {
        if call.params.is_empty() && call.hash.is_empty() {
            return self.parameter(&mut call.name, is_shown);
        }
        let name = call.name.as_name().unwrap_or_default().to_owned();
        let least = HELPERS
            .iter()
            .find(|(helper, _)| *helper == name)
            .map(|(_, least)| *least);
        let takes_more = matches!(name.as_str(), "and" | "or");
        let fits = |least| call.params.len() == least || takes_more && call.params.len() > least;
        if name != FRAGMENT_HELPER && !least.is_some_and(fits) {
            let message = least.map_or_else(
                || format!("`{name}` is not a helper"),
                |least| format!("`{name}` needs {least} values"),
            );
            let span = self.locate(&name);
            self.checker.report.add(Code::Template, span, message);
            return Type::Never;
        }
        let params = call.params.iter_mut();
        let types: Vec<_> = params
            .map(|param| self.parameter(param, name == FRAGMENT_HELPER))
            .collect();
        // A misspelt choice would silently drop a paragraph.
        if let ("eq" | "ne", [ty, _], [_, Parameter::Literal(Value::String(choice))]) =
            (name.as_str(), types.as_slice(), call.params.as_slice())
            && matches!(ty.required(), Type::OneOf(_))
        {
            let span = self.locate(choice);
            self.checker.admit(choice.as_str().into(), ty, span);
        }
        Type::Json
    }

    fn block(&mut self, block: &mut HelperTemplate) {
        let name = block.name.as_name().unwrap_or_default().to_owned();
        let span = self.locate(&name);
        let ([subject], true) = (block.params.as_mut_slice(), BLOCKS.contains(&name.as_str()))
        else {
            let message = format!(
                "a block is one of `{}` with one value, not this `{name}`",
                BLOCKS.join("`, `")
            );
            self.checker
                .report
                .add(Code::Template, span, message)
                .suggest(&name, BLOCKS.into_iter().filter(|known| *known != name));
            return;
        };
        let frames = self.frames.len();
        let tested = self.tested.len();
        let ty = self.parameter(subject, false).required().clone();
        let this = match (name.as_str(), &ty) {
            ("each", Type::Record(_)) => Some(Type::Json),
            ("each", _) => Some(ty.item().cloned().unwrap_or_else(|| {
                self.checker
                    .mismatch(span, &ty, "a list after `each`", false);
                Type::Never
            })),
            ("with", _) => Some(ty),
            _ => None,
        };
        if let Some(this) = this {
            let aliases = match &block.block_param {
                Some(BlockParam::Single(item)) => vec![(item, this.clone())],
                Some(BlockParam::Pair((item, key))) => {
                    vec![(item, this.clone()), (key, Type::Json)]
                }
                _ => Vec::new(),
            };
            let aliases = aliases
                .into_iter()
                .map(|(name, ty)| (name.as_name().unwrap_or_default().to_owned(), ty))
                .collect();
            self.frames.push(Frame { this, aliases });
            // Strict Handlebars refuses a null here unless there is an `else`.
            block.inverse.get_or_insert_default();
        }
        block
            .template
            .iter_mut()
            .for_each(|template| self.template(template));
        self.frames.truncate(frames);
        block
            .inverse
            .iter_mut()
            .for_each(|template| self.template(template));
        self.tested.truncate(tested);
    }

    fn parameter(&mut self, parameter: &mut Parameter, is_shown: bool) -> Type {
        match parameter {
            Parameter::Subexpression(inner) => self.element(&mut inner.element, is_shown),
            Parameter::Path(Path::Local((_, name, written))) => {
                if self.frames.is_empty()
                    || !["index", "first", "last", "key"].contains(&name.as_str())
                {
                    let span = self.locate(written);
                    self.checker
                        .report
                        .add(
                            Code::Template,
                            span,
                            format!("`{written}` means nothing here"),
                        )
                        .hint("`each` gives @index, @first, @last and @key");
                }
                Type::Json
            }
            Parameter::Path(Path::Relative((_, written))) | Parameter::Name(written) => {
                let written = written.clone();
                let (ty, is_outer) = self.path(&written, is_shown);
                // Handlebars looks only at the innermost value, where an author expects outer names to stay visible.
                if let Some(from_root) = is_outer
                    .then(|| Path::parse(&format!("@root.{written}")).ok())
                    .flatten()
                {
                    *parameter = Parameter::Path(from_root);
                }
                ty.unwrap_or(Type::Never)
            }
            _ => Type::Json,
        }
    }

    /// The path's type, and whether it names something outside the block that it is in.
    fn path(&mut self, written: &str, is_shown: bool) -> (Option<Type>, bool) {
        let span = self.locate(written);
        let is_found = self.checker.text(span) == written;
        let relative = written.trim_start_matches("../");
        let up = (written.len() - relative.len()) / 3;
        let parts = relative
            .split(['.', '/'])
            .map(|part| part.trim_matches(['[', ']']))
            .filter(|part| !part.is_empty());
        let mut searched = 0;
        let name = |text: &str| {
            let start = written[searched..]
                .find(text)
                .map_or(searched, |at| searched + at);
            searched = start + text.len();
            let part = Span::new(span.start + start, span.start + searched);
            Name {
                text: text.to_owned(),
                span: if is_found { part } else { span },
            }
        };
        let names: Vec<_> = parts.map(name).collect();
        let frame = self
            .frames
            .len()
            .checked_sub(up + 1)
            .map(|index| self.frames[index].this.clone());
        let alias = |name: &Name| {
            self.frames
                .iter()
                .rev()
                .flat_map(|frame| &frame.aliases)
                .find(|(alias, _)| *alias == name.text)
        };
        let (base, fields) = match (names.as_slice(), frame) {
            ([first, rest @ ..], _) if first.text == "@root" => {
                return (self.root(rest, span, is_shown), false);
            }
            ([first, rest @ ..], _) if let Some((_, ty)) = alias(first) => (ty.clone(), rest),
            ([first, rest @ ..], Some(this)) if first.text == "this" => (this, rest),
            ([first, ..], Some(this))
                if relative == written
                    && this.required().field(&first.text).is_none()
                    && self.is_root(first) =>
            {
                return (self.root(&names, span, is_shown), true);
            }
            (all, Some(this)) => (this, all),
            (all, None) => return (self.root(all, span, is_shown), false),
        };
        (self.fields(base, fields), false)
    }

    fn is_root(&self, name: &Name) -> bool {
        self.checker.find_value(&name.text, self.env).is_some()
            || self.checker.find_step(&name.text).is_some()
    }

    fn root(&mut self, names: &[Name], span: Span, is_shown: bool) -> Option<Type> {
        let Some((first, rest)) = names
            .split_first()
            .filter(|(first, _)| first.text != "this")
        else {
            self.checker.report.add(
                Code::Template,
                span,
                "`this` means nothing outside `each` and `with`",
            );
            return None;
        };
        let step = self
            .checker
            .find_step(&first.text)
            .filter(|_| self.checker.find_value(&first.text, self.env).is_none());
        let (Some(step), Some((output, rest))) = (step, rest.split_first()) else {
            let (_, ty) = self.checker.value(first, self.env)?;
            return self.fields(ty, rest);
        };
        if self.env.place == Place::Step(step) {
            let hint = format!("a step's own values have no prefix: `{}`", output.text);
            self.checker
                .report
                .add(
                    Code::NotMadeYet,
                    span,
                    format!("`{}` is this step itself", first.text),
                )
                .hint(hint);
            return None;
        }
        let (_, ty) = self.checker.output(step, first.span, output, self.env)?;
        if !is_shown {
            self.tested.push(step);
        } else if self.checker.may_lack_outputs(step, self.env) && !self.tested.contains(&step) {
            let path = format!("{}.{}", first.text, output.text);
            self.checker
                .report
                .add(
                    Code::MaybeMissing,
                    span,
                    format!(
                        "`{path}` is missing if `{}` is skipped or fails",
                        first.text
                    ),
                )
                .hint(format!("put it inside `{{{{#if {path}}}}} … {{{{/if}}}}`"));
        }
        self.fields(ty, rest)
    }

    fn fields(&mut self, base: Type, names: &[Name]) -> Option<Type> {
        names.iter().try_fold(base, |ty, name| match ty.required() {
            Type::List(item) if name.text.parse::<usize>().is_ok() => Some((**item).clone()),
            _ => self.checker.field_type(&ty, name),
        })
    }

    /// Where the next tag with this text has it.
    fn locate(&mut self, text: &str) -> Span {
        let source = &self.checker.report.source;
        let found = self
            .tags
            .iter()
            .enumerate()
            .take(64)
            .find_map(|(index, &tag)| Some((index, tag.start + source.slice(tag).find(text)?)));
        let Some((index, start)) = found else {
            return self.tags.first().copied().unwrap_or_default();
        };
        self.tags = &self.tags[index..];
        Span::new(start, start + text.len())
    }
}
