//! What every layer needs and that knows nothing of a run: paths, files, text, shell syntax, patterns and masks.

pub(crate) mod credential;
pub mod csv;
pub mod file;
pub mod globs;
mod mask;
pub(crate) mod path;
pub mod shell;
pub mod text;
pub(crate) mod wildcard;

pub use self::{
    globs::Globs,
    mask::{Masker, Secret},
};
