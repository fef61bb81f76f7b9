//! Runs Handlebars. Placeholders leave it through a helper, never through its output, so no value can pose as one.

use std::sync::{Mutex, PoisonError};

use handlebars::{
    Context, Handlebars, Helper, HelperDef, HelperResult, Output, RenderContext, RenderErrorReason,
    Renderable, Template,
};
use serde_json::Value;

use super::{Fragment, comparisons};
use crate::text_of;

/// `{{__fragment N values…}}` gives the Nth fragment, with the values in its holes.
pub(crate) const FRAGMENT_HELPER: &str = "__fragment";

#[derive(Debug, Clone, thiserror::Error)]
#[error("the step's text cannot be filled in: {0}")]
pub struct RenderError(String);

pub(super) fn render(
    template: &Template,
    fragments: &[Fragment],
    data: &Value,
) -> Result<Vec<Fragment>, RenderError> {
    let rendered = Mutex::default();
    let mut sink = Sink {
        fragments,
        rendered: &rendered,
    };
    let mut registry = Handlebars::new();
    registry.set_strict_mode(true);
    registry.register_escape_fn(handlebars::no_escape);
    registry.register_helper(FRAGMENT_HELPER, Box::new(sink));
    comparisons::register(&mut registry);
    template
        .render(
            &registry,
            &Context::from(data.clone()),
            &mut RenderContext::new(None),
            &mut sink,
        )
        .map_err(|error| RenderError(error.reason().to_string()))?;
    drop(registry);
    Ok(rendered
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner))
}

#[derive(Clone, Copy)]
struct Sink<'a> {
    fragments: &'a [Fragment],
    rendered: &'a Mutex<Vec<Fragment>>,
}

impl Sink<'_> {
    fn push(&self, fragment: Fragment) {
        super::push(
            &mut self.rendered.lock().unwrap_or_else(PoisonError::into_inner),
            fragment,
        );
    }
}

impl Output for Sink<'_> {
    fn write(&mut self, text: &str) -> std::io::Result<()> {
        self.push(Fragment::Text(text.to_owned()));
        Ok(())
    }
}

impl HelperDef for Sink<'_> {
    fn call<'reg: 'rc, 'rc>(
        &self,
        helper: &Helper<'rc>,
        _: &'reg Handlebars<'reg>,
        _: &'rc Context,
        _: &mut RenderContext<'reg, 'rc>,
        _: &mut dyn Output,
    ) -> HelperResult {
        if let Some(missing) = helper
            .params()
            .iter()
            .find(|param| param.is_value_missing())
        {
            return Err(
                RenderErrorReason::MissingVariable(missing.relative_path().cloned()).into(),
            );
        }
        let mut values = helper.params().iter().map(|param| param.value());
        let index = values
            .next()
            .and_then(Value::as_u64)
            .and_then(|index| usize::try_from(index).ok());
        let mut fragment = index
            .and_then(|index| self.fragments.get(index).cloned())
            .ok_or(RenderErrorReason::ParamNotFoundForIndex(FRAGMENT_HELPER, 0))?;
        match &mut fragment {
            Fragment::Value(_) => fragment = Fragment::Text(values.map(text_of).collect()),
            Fragment::Command(inner) => {
                for (hole, value) in inner
                    .iter_mut()
                    .filter(|piece| matches!(piece, Fragment::Value(_)))
                    .zip(values)
                {
                    if value.is_null() {
                        let why = "a value in its command is null".to_owned();
                        return Err(RenderErrorReason::Other(why).into());
                    }
                    *hole = Fragment::Value(value.clone());
                }
            }
            _ => {}
        }
        self.push(fragment);
        Ok(())
    }
}
