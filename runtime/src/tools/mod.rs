//! What a model can call. A tool does its job and nothing else: the gate decides whether it may.

mod access;

pub use access::Access;
