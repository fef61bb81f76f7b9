//! What a model is told besides the step itself: instruction files, a skill's placeholders, and memory.

mod attachment;
mod expansion;
mod instruction_file;
mod instructions;
mod memory;

pub(crate) use self::instruction_file::memory_index;
pub use self::{
    expansion::{Expansion, ExpansionServices},
    instructions::{Denied, Instructions},
    memory::{Memory, MemoryEntry, MemoryKind},
};
