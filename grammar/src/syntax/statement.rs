//! From a statement's parse tree to its place in a [`Block`].

use super::{
    ApproveStatement, Block, Condition, Definition, HookStatement, Keyword, LetStatement, Loop,
    Name, OnFailClause, PollClause, StatementSyntax, Term, WaitStatement,
    keywords::{BUDGETS, Budget},
    parser::{Node, Parsed, Reader, Rule, children},
};
use crate::{Code, Secret, Span, frontmatter::is_balanced, parse_duration, split_tools};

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
            Keyword::Limit => self.limit(block, &self.next(nodes)?, &self.next(nodes)?)?,
            Keyword::Writes => block.writes.extend(self.terms(nodes)?),
            Keyword::Protect => block.protect.extend(self.terms(nodes)?),
            Keyword::Keep => block.keep.extend(self.terms(nodes)?),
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
            Keyword::Approve => {
                let prompt = self.term(self.next(nodes)?)?;
                let clauses: Vec<_> = nodes.collect();
                block.approvals.push(ApproveStatement {
                    prompt,
                    when: self.clause(&clauses, Rule::approve_when)?,
                    within: self.clause(&clauses, Rule::within)?,
                });
            }
            Keyword::Type => block.types.push(self.type_definition(nodes, doc)?),
            Keyword::Let => {
                let name = self.name(&self.next(nodes)?);
                let ty = nodes.next_if(|node| node.as_rule() == Rule::type_);
                block.lets.push(LetStatement {
                    name,
                    ty: ty.map(|ty| self.type_of(ty, false)).transpose()?,
                    value: self.term(self.next(nodes)?)?,
                    doc,
                });
            }
            Keyword::Wait => block.waits.push(self.wait(nodes)?),
            Keyword::Timeout => block.timeout = Some(self.term(self.next(nodes)?)?),
            Keyword::Run => {
                let name = nodes
                    .next_if(|node| node.as_rule() == Rule::name)
                    .map(|node| self.name(&node));
                block.runs.push((name, self.term(self.next(nodes)?)?));
            }
            Keyword::Undo => {
                let word = nodes.next_if(|node| node.as_rule() != Rule::expr);
                let rest = self.next(nodes)?;
                match rest.as_rule() {
                    Rule::check => block.undo_verifies.push(self.condition(rest)?),
                    _ => block.undo.push((self.term(rest)?, word.is_some())),
                }
            }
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
                let clauses: Vec<_> = nodes.collect();
                block.retry = Some((times, self.clause(&clauses, Rule::interval)?));
            }
            Keyword::On => block.on_fail = Some(self.failure(nodes)?),
            Keyword::End => block.endings.push((
                self.term(self.next(nodes)?)?,
                self.fixed_text(&self.next(nodes)?)?,
            )),
            // These say all by being there.
            Keyword::Context | Keyword::Idempotent | Keyword::Finally | Keyword::Manual => {}
        }
        Ok(())
    }

    fn condition(&self, node: Node<'a>) -> Parsed<Condition> {
        let nodes = &mut children(node).peekable();
        let test = self.term(self.next(nodes)?)?;
        let throughout = nodes.next_if(|node| node.as_rule() == Rule::throughout);
        let throughout = throughout.map(|clause| {
            let parts = &mut children(clause);
            Ok(PollClause {
                length: self.term(self.next(parts)?)?,
                every: self.clause(&parts.collect::<Vec<_>>(), Rule::interval)?,
            })
        });
        Ok(Condition {
            test,
            throughout: throughout.transpose()?,
            message: self.terms(nodes)?.pop(),
        })
    }

    fn wait(&self, nodes: &mut impl Iterator<Item = Node<'a>>) -> Parsed<WaitStatement> {
        let first = self.term(self.next(nodes)?)?;
        let clauses: Vec<_> = nodes.collect();
        let every = self.clause(&clauses, Rule::interval)?;
        let (length, until) = match self.clause(&clauses, Rule::longest)? {
            None => (first, None),
            Some(longest) => {
                let message = clauses.iter().find(|node| node.as_rule() == Rule::string);
                let until = Condition {
                    test: first,
                    message: message.map(|node| self.term(node.clone())).transpose()?,
                    throughout: None,
                };
                (longest, Some(until))
            }
        };
        Ok(WaitStatement {
            span: self.text,
            until,
            poll: PollClause { length, every },
        })
    }

    /// The expression in a clause such as `every 10s`, if the statement has it.
    fn clause(&self, clauses: &[Node<'a>], rule: Rule) -> Parsed<Option<Term>> {
        let clause = clauses.iter().find(|node| node.as_rule() == rule);
        let expr = clause.and_then(|node| children(node.clone()).next());
        expr.map(|expr| self.term(expr)).transpose()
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

    fn limit(&self, block: &mut Block, kind: &Node, amount: &Node<'a>) -> Parsed<()> {
        let limits = &mut block.limits;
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
            Budget::Time => {
                let was_set = limits.time.is_some() || block.time_limit.is_some();
                match amount.as_rule() {
                    Rule::expr => block.time_limit = Some(self.term(amount.clone())?),
                    _ => limits.time = Some(self.duration(amount)?),
                }
                was_set
            }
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
        let mut action = self.next(nodes)?.as_rule();
        let only_if_rejected = action == Rule::reject;
        if only_if_rejected {
            action = self.next(nodes)?.as_rule();
        }
        Ok(match action {
            Rule::continue_ => OnFailClause::Continue,
            Rule::undo => OnFailClause::Undo,
            Rule::fix => OnFailClause::Fix {
                max: self.count(&self.next(nodes)?, 1)?,
            },
            Rule::goto => OnFailClause::Goto {
                only_if_rejected,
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

    fn duration(&self, node: &Node) -> Parsed<std::time::Duration> {
        parse_duration(node.as_str())
            .filter(|time| !time.is_zero())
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
