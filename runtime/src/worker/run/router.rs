//! Which model answers to a name, once some services have failed.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;

use super::Budget;
use crate::{
    model::{Model, ModelError, ModelErrorKind, ModelInfo, Models},
    record::{Failure, FailureKind},
};

pub(crate) struct Router {
    pub models: Arc<dyn Models>,
    /// Whether an outside agent may work although it can't be held to every limit.
    pub accepts_unenforced: bool,
    /// The models whose service has failed, which a fallback stands in for from then on.
    failed: Mutex<HashSet<String>>,
}

impl Router {
    pub fn new(models: Arc<dyn Models>, accepts_unenforced: bool) -> Self {
        Self {
            models,
            accepts_unenforced,
            failed: Mutex::default(),
        }
    }

    /// The model of this name, or the fallback that has taken its place.
    pub fn pick(&self, name: Option<&str>, budgets: &[Budget]) -> Result<Arc<dyn Model>, Failure> {
        let model = self.resolve(name, budgets)?;
        let replacement = self.has_failed(&*model).then(|| self.fallback(budgets));
        Ok(replacement.flatten().unwrap_or(model))
    }

    /// The model to go on with after `error`. A request that is itself at fault would fail there too.
    pub fn replace(
        &self,
        model: &ModelInfo,
        error: &ModelError,
        budgets: &[Budget],
    ) -> Option<Arc<dyn Model>> {
        if matches!(
            error.kind,
            ModelErrorKind::InvalidRequest | ModelErrorKind::ContextOverflow
        ) {
            return None;
        }
        self.failed.lock().insert(model.name.clone());
        self.fallback(budgets)
    }

    fn resolve(&self, name: Option<&str>, budgets: &[Budget]) -> Result<Arc<dyn Model>, Failure> {
        let model = self
            .models
            .resolve(name)
            .map_err(|error| Failure::new(FailureKind::Service, error.0))?;
        if model.outside().is_none() || !self.accepts_unenforced {
            budgets
                .iter()
                .try_for_each(|budget| budget.can_count(model.info()))?;
        }
        Ok(model)
    }

    fn fallback(&self, budgets: &[Budget]) -> Option<Arc<dyn Model>> {
        let names = self.models.fallbacks();
        names
            .iter()
            .filter_map(|name| self.resolve(Some(name), budgets).ok())
            .find(|model| !self.has_failed(&**model))
    }

    fn has_failed(&self, model: &dyn Model) -> bool {
        self.failed.lock().contains(&model.info().name)
    }
}
