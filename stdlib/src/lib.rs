//! The checks, guards, agents and prompts that ship with skillrun, as text.

pub mod agents;

pub mod guards;

pub mod libraries;
