//! What is refused as too big. Each is far above what people write.

/// Bytes in a skill file.
pub const FILE_BYTES: usize = 2 << 20;
/// Bytes of frontmatter.
pub const FRONTMATTER_BYTES: usize = 64 << 10;
/// Steps in one skill, with those of the skills that it uses.
pub const STEPS: usize = 5_000;
/// Levels of brackets, `if`, template blocks, `def` calls and `use` calls.
pub const NESTING: usize = 32;
/// Uses of YAML anchors in frontmatter. Each can multiply its size.
pub const YAML_ALIASES: usize = 8;
/// Handlebars tags in one step's text.
pub const TEMPLATE_TAGS: usize = 2_000;
/// Operators, calls and fields in one statement.
pub const OPERATORS: usize = 128;
/// Nodes in one expression, with its `def` calls written out.
pub const EXPRESSION_NODES: usize = 10_000;
/// Levels in one expression, with its `def` calls written out.
pub const EXPRESSION_DEPTH: usize = 256;
/// Errors reported for one file, and as many warnings.
pub const DIAGNOSTICS: usize = 200;
/// Characters in a named type, with the names in it written out.
pub const TYPE_LENGTH: usize = 4_000;
/// Items in a list that an expression builds.
pub const LIST_ITEMS: usize = 1_000_000;
/// Bytes in a text that an expression builds.
pub const TEXT_BYTES: usize = 64 << 20;
