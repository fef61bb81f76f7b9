//! The text that a model reads, with its placeholders found ahead of time.

mod builder;
mod comparisons;
mod positional;
mod render;
mod scan;

use std::sync::Arc;

use serde_json::Value;

pub use self::render::RenderError;
pub(crate) use self::{
    builder::ProseBuilder,
    render::FRAGMENT_HELPER,
    scan::{Scanner, dedent},
};

/// A piece of prose. Only the author's own text becomes anything but `Text`.
#[derive(Debug, Clone, PartialEq)]
pub enum Fragment {
    /// Final: never to be scanned again.
    Text(String),
    /// `$ARGUMENTS`
    Arguments,
    /// `$N`, `$ARGUMENTS[N]` or `$name`. `index` counts from 0; `written` stands in if there is no such argument.
    Argument { index: usize, written: String },
    /// `${CLAUDE_SKILL_DIR}` or `${user_config.KEY}`; `name` is what is between the braces.
    Variable { name: String },
    /// `` !`cmd` `` or a `!` fence. Its `Text` is shell text.
    Command(Vec<Fragment>),
    /// A `{{name}}` inside a `Command`.
    Value(Value),
    /// `@path`, without the `@`. It is only a file if one of that name exists.
    /// In `@docs/$1` it is the part before the placeholder, and the path goes on in the next fragments.
    File(String),
}

#[derive(Debug, Clone, Default)]
pub struct Prose {
    text: String,
    fragments: Vec<Fragment>,
    /// Present if the text has Handlebars in it. It refers to `fragments` by position.
    template: Option<Arc<handlebars::Template>>,
}

impl Prose {
    /// As written.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Every placeholder that rendering may give, those inside commands too.
    pub fn placeholders(&self) -> impl Iterator<Item = &Fragment> {
        let with_inner = self.fragments.iter().flat_map(|fragment| match fragment {
            Fragment::Command(inner) => std::iter::once(fragment).chain(inner.as_slice()),
            _ => std::iter::once(fragment).chain(&[]),
        });
        with_inner.filter(|fragment| !matches!(fragment, Fragment::Text(_) | Fragment::Value(_)))
    }

    /// `data` has the inputs and the step's own values by name, and other steps as `{id: {output: value}}`.
    pub fn render(&self, data: &Value) -> Result<Vec<Fragment>, RenderError> {
        match &self.template {
            Some(template) => render::render(template, &self.fragments, data),
            None => Ok(self.fragments.clone()),
        }
    }
}

/// Adds a fragment, joining text to text.
fn push(fragments: &mut Vec<Fragment>, fragment: Fragment) {
    match (fragments.last_mut(), fragment) {
        (_, Fragment::Text(text)) if text.is_empty() => {}
        (Some(Fragment::Text(last)), Fragment::Text(text)) => last.push_str(&text),
        (_, fragment) => fragments.push(fragment),
    }
}
