//! Why a change could not be delivered.

use std::io;

use crate::{
    engine::StartError,
    record::{DeliveryFailure, bundle::BundleError, exit},
    system::workspace::WorkspaceError,
};

pub(crate) type Result<T> = std::result::Result<T, DeliveryError>;

#[derive(Debug, thiserror::Error)]
pub enum DeliveryError {
    /// Says what stands in the way, and how to get past it.
    #[error("{0}")]
    Refused(String),
    #[error("`{command}` failed: {message}")]
    Local { command: String, message: String },
    /// The remote or the forge failed, and may not next time.
    #[error("`{command}` failed: {message}")]
    Remote { command: String, message: String },
    #[error("it was interrupted")]
    Interrupted(i32),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error(transparent)]
    Bundle(#[from] BundleError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<DeliveryError> for DeliveryFailure {
    fn from(error: DeliveryError) -> Self {
        let exit_code = match error {
            DeliveryError::Remote { .. } => exit::SERVICE,
            DeliveryError::Interrupted(signal) => exit::of_signal(signal),
            _ => exit::FAILED,
        };
        Self {
            message: error.to_string(),
            exit_code,
        }
    }
}

/// Before a run, any of these means that nothing ran.
impl From<DeliveryError> for StartError {
    fn from(error: DeliveryError) -> Self {
        match error {
            DeliveryError::Start(error) => error,
            other => Self::Usage(other.to_string()),
        }
    }
}
