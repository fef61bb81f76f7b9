//! The skillrun language: Markdown in, a checked [`Graph`] or [`Diagnostic`]s out. No I/O and no async.

mod braces;
mod check;
mod compile;
mod diagnostic;
mod document;
mod duration;
mod evidence;
mod expr;
mod frontmatter;
mod function;
mod graph;
mod harden;
pub mod limits;
mod overlay;
mod prose;
mod shell;
mod source;
mod syntax;
mod types;
mod value;
mod walk;
mod wildcard;

pub use evidence::Evidence;

pub use self::{
    check::{
        Analysis, Completion, CompletionKind, HOOK_EVENTS, INERT_TOOLS, Mention, Symbol, analyze,
        check_library, complete,
    },
    compile::{Compiled, Options, Resolver, compile},
    diagnostic::{Code, Diagnostic, nearest},
    duration::parse_duration,
    expr::*,
    frontmatter::{Fields, Frontmatter, Phrase, Trigger, split_tools},
    function::{Arithmetic, Function, canonical, compare_numbers},
    graph::*,
    harden::{Addition, AdditionError, add_blocks},
    overlay::extended_name,
    prose::{Fragment, Prose, RenderError},
    shell::{Script, ShellPiece, UnsafeSlot, bind_shell},
    source::{Source, Span},
    types::Type,
    value::{TypeMismatch, text_of},
    wildcard::Wildcard,
};
