//! Adds the statements of overlays to a skill's blocks, and refuses those that could loosen it.

use super::{
    Checker,
    calls::{PASSED, find_builtin},
    lists::{FunctionSpec, ITEMS},
};
use crate::{
    Code,
    overlay::{self, Target},
    syntax::{Block, BlockKind, Keyword},
};

impl Checker<'_> {
    /// `block` holds what the skill itself says of `target`.
    pub(super) fn tighten(&mut self, target: Target, mut block: Block) -> Block {
        let document = self.document;
        let kind = match target {
            Target::Skill => BlockKind::Skill,
            Target::Step(_) => BlockKind::Step,
            Target::Exit => BlockKind::Exit,
        };
        for fence in document.overlays_on(target) {
            let file = overlay::file_at(&document.source, fence.span.start).1;
            let is_given = |keyword| {
                block
                    .find(keyword)
                    .is_some_and(|span| span.start < file.start)
            };
            // Lines of one kind add up, and `tools` also grants what it lists.
            let may_limit_writes = !is_given(Keyword::Writes);
            let may_limit_tools = !is_given(Keyword::Tools);
            let known_keywords = block.keywords.len();
            let known_defs = block.defs.len();
            self.parse_into(&mut block, kind, fence);

            for &(syntax, span) in &block.keywords[known_keywords..] {
                let word = syntax.word;
                let message = match syntax.keyword {
                    Keyword::Require
                    | Keyword::Approve
                    | Keyword::Verify
                    | Keyword::Protect
                    | Keyword::Hook
                    | Keyword::Limit
                    | Keyword::Def => continue,
                    Keyword::Writes if may_limit_writes => continue,
                    Keyword::Tools if self.frontmatter.allowed_tools.is_none() => {
                        "the skill has no `allowed-tools`, so `tools` would grant what it lists"
                            .to_owned()
                    }
                    Keyword::Tools if may_limit_tools => continue,
                    Keyword::Writes | Keyword::Tools => {
                        format!("the skill has a `{word}` line here, and another would widen it")
                    }
                    _ => format!("an overlay can't have `{word}`"),
                };
                self.report.add(Code::Loosens, span, message);
            }
            for def in &block.defs[known_defs..] {
                let name = &def.name.text;
                let is_function = name == ITEMS || FunctionSpec::named(name).is_some();
                if name == PASSED || find_builtin(name).is_some() || is_function {
                    let message = format!("this would change what `{name}` means in the skill");
                    self.report
                        .add(Code::Loosens, def.name.span, message)
                        .hint("choose another name");
                }
            }
        }
        block
    }
}
