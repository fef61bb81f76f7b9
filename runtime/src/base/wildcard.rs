//! The one wildcard matcher. It is defined in the grammar crate, whose checker compares rules with it.

pub use skillrun_grammar::Wildcard;
