//! From a statement's parse tree to its place in a [`Block`].

use std::time::Duration;

use super::{
    Block, Condition, Declaration, Definition, HookStatement, Keyword, Loop, Name, OnFailClause,
    StatementSyntax,
    keywords::{BUDGETS, Budget},
    parse_duration,
    parser::{Node, Parsed, Reader, Rule, children},
};
use crate::{
    Code, Limits, Retry, Secret, Span, Type, frontmatter::is_balanced, nearest, split_tools,
};

pub(crate) const TYPES: [(&str, Type); 7] = [
    ("string", Type::String),
    ("int", Type::Int),
    ("number", Type::Number),
    ("bool", Type::Bool),
    ("path", Type::Path),
    ("json", Type::Json),
    ("command", Type::Command),
];

impl<'a> Reader<'a> {
    pub fn statement(
        &self,
        block: &mut Block,
        syntax: &StatementSyntax,
        doc: Option<String>,
    ) -> Parsed<()> {
        let nodes = &mut self.parse(syntax.rule)?.peekable();
        match syntax.keyword {
            Keyword::Tools => self.tools(&mut block.tools)?,
            Keyword::Input => block.inputs.push(self.declaration(nodes, doc, false)?),
            Keyword::Output => block.outputs.push(self.declaration(nodes, doc, false)?),
            Keyword::Ask => block.asks.push(self.declaration(nodes, doc, false)?),
            Keyword::Def => {
                let name = self.name(&self.next(nodes)?);
                let params =
                    std::iter::from_fn(|| nodes.next_if(|node| node.as_rule() == Rule::param));
                let params = params
                    .map(|param| self.declaration(&mut children(param), None, true))
                    .collect::<Parsed<_>>()?;
                block.defs.push(Definition {
                    name,
                    params,
                    body: self.term(self.next(nodes)?)?,
                    doc,
                });
            }
            Keyword::Secret => block.secrets.extend(
                nodes
                    .map(|node| self.secret(&node))
                    .collect::<Parsed<Vec<_>>>()?,
            ),
            Keyword::Limit => {
                self.limit(&mut block.limits, &self.next(nodes)?, &self.next(nodes)?)?
            }
            Keyword::Writes => block.writes.extend(self.terms(nodes)?),
            Keyword::Protect => block.protect.extend(self.terms(nodes)?),
            Keyword::Hook => {
                let event = self.name(&self.next(nodes)?);
                let matcher = nodes
                    .next_if(|node| node.as_rule() == Rule::string)
                    .map(|node| self.fixed_text(&node))
                    .transpose()?;
                block.hooks.push(HookStatement {
                    event,
                    matcher,
                    condition: self.condition(self.next(nodes)?)?,
                });
            }
            Keyword::Id => block.id = Some(self.name(&self.next(nodes)?)),
            Keyword::After => block.after.extend(nodes.map(|node| self.name(&node))),
            Keyword::When => block.when = Some(self.term(self.next(nodes)?)?),
            Keyword::For => {
                let item = self.name(&self.next(nodes)?);
                let list = self.term(self.next(&mut nodes.skip(1))?)?;
                let parallel = nodes.next().map_or(Ok(1), |node| self.count(&node, 1))?;
                block.each = Some(Loop {
                    item,
                    list,
                    parallel,
                });
            }
            Keyword::Require => block.requires.push(self.condition(self.next(nodes)?)?),
            Keyword::Verify => block.verifies.push(self.condition(self.next(nodes)?)?),
            Keyword::Approve => block
                .approvals
                .push((self.term(self.next(nodes)?)?, self.terms(nodes)?.pop())),
            Keyword::Run => {
                let name = nodes
                    .next_if(|node| node.as_rule() == Rule::name)
                    .map(|node| self.name(&node));
                block.runs.push((name, self.term(self.next(nodes)?)?));
            }
            Keyword::Undo => block.undo.push(self.term(self.next(nodes)?)?),
            Keyword::Use => {
                let skill = self.name(&self.next(nodes)?);
                block.call = Some((
                    skill,
                    nodes
                        .next()
                        .map(|node| self.arguments(node))
                        .transpose()?
                        .unwrap_or_default(),
                ));
            }
            Keyword::Model => block.model = Some(self.fixed_text(&self.next(nodes)?)?),
            Keyword::Agent => block.agent = Some(self.fixed_text(&self.next(nodes)?)?),
            Keyword::Escalate => block.escalate = Some(self.fixed_text(&self.next(nodes)?)?),
            Keyword::Retry => {
                let times = self.count(&self.next(nodes)?, 0)?;
                block.retry = Some(Retry {
                    times,
                    every: nodes.next().map(|node| self.duration(&node)).transpose()?,
                });
            }
            Keyword::On => block.on_fail = Some(self.failure(nodes)?),
            Keyword::End => block.endings.push((
                self.term(self.next(nodes)?)?,
                self.fixed_text(&self.next(nodes)?)?,
            )),
            // These say all by being there.
            Keyword::Context | Keyword::Idempotent => {}
        }
        Ok(())
    }

    fn declaration(
        &self,
        nodes: &mut impl Iterator<Item = Node<'a>>,
        doc: Option<String>,
        is_param: bool,
    ) -> Parsed<Declaration> {
        let name = self.name(&self.next(nodes)?);
        let ty = self.type_of(self.next(nodes)?, is_param)?;
        Ok(Declaration {
            name,
            ty,
            value: self.terms(nodes)?.pop(),
            doc,
        })
    }

    fn condition(&self, node: Node<'a>) -> Parsed<Condition> {
        let nodes = &mut children(node);
        Ok(Condition {
            test: self.term(self.next(nodes)?)?,
            message: self.terms(nodes)?.pop(),
        })
    }

    fn type_of(&self, node: Node<'a>, is_param: bool) -> Parsed<Type> {
        let nodes = &mut children(node);
        let base = self.next(nodes)?;
        let ty = match base.as_rule() {
            Rule::type_ => self.type_of(base, is_param)?,
            Rule::list_type => self.type_of(self.next(&mut children(base))?, false)?.list(),
            Rule::choices => Type::OneOf(
                children(base)
                    .map(|node| Ok(self.fixed_text(&node)?.text))
                    .collect::<Parsed<_>>()?,
            ),
            Rule::record_type => {
                let mut fields = indexmap::IndexMap::new();
                for field in children(base) {
                    let Declaration { name, ty, .. } =
                        self.declaration(&mut children(field), None, false)?;
                    if fields.insert(name.text.clone(), ty).is_some() {
                        return Err(self.error(
                            Code::Duplicate,
                            name.span,
                            format!("the field `{}` is given twice", name.text),
                        ));
                    }
                }
                Type::Record(fields.into_iter().collect())
            }
            _ => self.named_type(&self.name(&base), is_param)?,
        };
        Ok(if nodes.next().is_some() {
            ty.optional()
        } else {
            ty
        })
    }

    fn named_type(&self, name: &Name, is_param: bool) -> Parsed<Type> {
        match TYPES.into_iter().find(|(known, _)| *known == name.text) {
            Some((_, Type::Command)) if !is_param => Err(self
                .error(
                    Code::WrongType,
                    name.span,
                    "only a parameter of a `def` can be a command",
                )
                .with_hint("keep the command's `.stdout` as a `string`")),
            Some((_, ty)) => Ok(ty),
            None => {
                let names = TYPES.map(|(known, _)| known);
                let meant = names
                    .into_iter()
                    .find(|known| known.get(..3) == name.text.get(..3))
                    .or(nearest(&name.text, names));
                let hint = meant.map_or_else(
                    || "the types are string, int, number, bool, path, json, [T], {name: T}, \"a\" | \"b\" and T?".to_owned(),
                    |meant| format!("did you mean `{meant}`?"),
                );
                Err(self
                    .error(
                        Code::UnknownName,
                        name.span,
                        format!("`{}` is not a type", name.text),
                    )
                    .with_hint(hint))
            }
        }
    }

    fn secret(&self, node: &Node) -> Parsed<Secret> {
        let name = node.as_str().trim_end_matches('?');
        if name.starts_with(|c: char| c.is_ascii_digit())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Err(self.invalid(node, "the name of an environment variable"));
        }
        Ok(Secret {
            name: name.to_owned(),
            optional: node.as_str().ends_with('?'),
            span: self.span(node),
        })
    }

    fn limit(&self, limits: &mut Limits, kind: &Node, amount: &Node) -> Parsed<()> {
        let word = kind.as_str();
        let Some((_, budget)) = BUDGETS.into_iter().find(|(known, _)| *known == word) else {
            let message = format!("`{word}` is not a budget");
            return Err(self
                .error(Code::UnknownName, self.span(kind), message)
                .with_hint("the budgets are `cost`, `tokens`, `turns` and `time`"));
        };
        let was_set = match budget {
            Budget::Cost => {
                let dollars = amount
                    .as_str()
                    .trim_start_matches('$')
                    .parse()
                    .ok()
                    .filter(|cost: &f64| cost.is_normal());
                limits
                    .cost
                    .replace(
                        dollars
                            .ok_or_else(|| self.invalid(amount, "an amount of dollars above 0"))?,
                    )
                    .is_some()
            }
            Budget::Tokens => limits.tokens.replace(self.count(amount, 1)?).is_some(),
            Budget::Turns => limits.turns.replace(self.count(amount, 1)?).is_some(),
            Budget::Time => limits.time.replace(self.duration(amount)?).is_some(),
        };
        if was_set {
            return Err(self.error(
                Code::Duplicate,
                self.span(kind),
                format!("`limit {}` is given twice", kind.as_str()),
            ));
        }
        Ok(())
    }

    fn failure(&self, nodes: &mut impl Iterator<Item = Node<'a>>) -> Parsed<OnFailClause> {
        Ok(match self.next(nodes)?.as_rule() {
            Rule::continue_ => OnFailClause::Continue,
            Rule::undo => OnFailClause::Undo,
            Rule::fix => OnFailClause::Fix {
                max: self.count(&self.next(nodes)?, 1)?,
            },
            Rule::goto => OnFailClause::Goto {
                step: self.name(&self.next(nodes)?),
                max: self.count(&self.next(nodes)?, 1)?,
            },
            _ => OnFailClause::Stop,
        })
    }

    fn tools(&self, tools: &mut Vec<Name>) -> Parsed<()> {
        let text = self.source.slice(self.text);
        let rules = split_tools(text);
        let is_rule =
            |rule: &String| rule.starts_with(|c: char| c.is_ascii_alphabetic() || c == '*');
        if rules.is_empty() || !is_balanced(text) || !rules.iter().all(is_rule) {
            let hint = format!("write it as: {}", self.usage);
            return Err(self
                .error(Code::Syntax, self.text, "expected a list of tools")
                .with_hint(hint));
        }
        let mut searched = 0;
        for rule in rules {
            let found = text[searched..].find(&rule).map(|at| searched + at);
            let span = found.map_or(self.text, |at| {
                Span::new(self.text.start + at, self.text.start + at + rule.len())
            });
            searched = found.map_or(searched, |at| at + rule.len());
            tools.push(Name { text: rule, span });
        }
        Ok(())
    }

    fn count<N: TryFrom<u32>>(&self, node: &Node, least: u32) -> Parsed<N> {
        let count = node
            .as_str()
            .replace('_', "")
            .parse()
            .ok()
            .filter(|count| (least..=1_000_000_000).contains(count));
        count
            .and_then(|count| N::try_from(count).ok())
            .ok_or_else(|| self.invalid(node, &format!("a whole number from {least} to a billion")))
    }

    fn duration(&self, node: &Node) -> Parsed<Duration> {
        parse_duration(node.as_str())
            .ok_or_else(|| self.invalid(node, "a time such as `500ms`, `10s`, `30m` or `2h`"))
    }

    fn invalid(&self, node: &Node, expected: &str) -> crate::Diagnostic {
        self.error(
            Code::InvalidValue,
            self.span(node),
            format!("`{}` is not {expected}", node.as_str()),
        )
    }
}
