//! What the standard guards look for.

pub const DANGEROUS_COMMANDS: &str = include_str!("../guards/dangerous-commands.toml");
pub const SECRET_FILES: &str = include_str!("../guards/secret-files.txt");
pub const VERIFY_AFTER_EDIT: &str = include_str!("../guards/verify-after-edit.sh");
