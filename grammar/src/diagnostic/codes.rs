//! Every kind of diagnostic. `check --explain` and the manual's list are made from this table.

use std::fmt;

macro_rules! codes {
    ($($variant:ident $level:ident $name:literal $title:literal
        hint: $hint:literal why: $why:literal example: $example:literal)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Code { $(#[doc = $title] $variant),* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Code::$variant => $name),* }
            }

            pub fn is_error(self) -> bool {
                match self { $(Code::$variant => codes!(@$level)),* }
            }

            pub fn title(self) -> &'static str {
                match self { $(Code::$variant => $title),* }
            }

            /// The hint of a diagnostic that has no better one.
            pub fn hint(self) -> &'static str {
                match self { $(Code::$variant => $hint),* }
            }

            pub fn explanation(self) -> &'static str {
                match self { $(Code::$variant => $why),* }
            }

            /// A whole skill named `example` that gets this diagnostic.
            pub fn example(self) -> &'static str {
                match self { $(Code::$variant => $example),* }
            }
        }
    };
    (@error) => { true };
    (@warning) => { false };
}

impl Code {
    pub fn named(name: &str) -> Option<Code> {
        Code::ALL.iter().copied().find(|code| code.as_str().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

codes! {
    BrokenFrontmatter error "broken-frontmatter" "The frontmatter cannot be read"
    hint: "write one `key: value` a line between two `---` lines, and put a value with punctuation in quotes"
    why: "Loose YAML is read key by key. When even that fails, or a key that restricts the skill would be lost, \
          the skill is refused: it never loads with its restrictions gone."
    example: "---\nallowed-tools: [Read, Bash(git *\n---\nReview the change.\n"

    MisspeltKey error "misspelt-key" "A key that restricts the skill is misspelt"
    hint: "correct the key"
    why: "Unknown keys are kept and ignored. A near miss of `allowed-tools`, `disallowed-tools`, `hooks`, \
          `disable-model-invocation` or `user-invocable` would drop a restriction, so it is an error."
    example: "---\nallowed_tools: Read\n---\nReview the change.\n"

    TooLarge error "too-large" "The skill is past a limit of size or nesting"
    hint: "split it up; docs/language.md lists the limits"
    why: "A file may have 2 MiB, 64 KiB of frontmatter and 5,000 steps. Brackets, template blocks, `def` calls and \
          `use` calls nest 32 deep. A statement may have 128 operators."
    example: "## Check\n```step\nverify (((((((((((((((((((((((((((((((((true)))))))))))))))))))))))))))))))))\n```\n"

    LooseFrontmatter warning "loose-frontmatter" "A value is not valid YAML, and was read as text"
    hint: "put the value in quotes, so that every agent reads it alike"
    why: "A value such as a description with `: ` in it breaks strict YAML. skillrun keeps every field, but other \
          agents may load the file with no fields at all."
    example: "---\ndescription: Release: test, pack, upload\n---\nMake a release.\n"

    IgnoredField warning "ignored-field" "A frontmatter field has no effect"
    hint: "correct the field or remove it"
    why: "The field is given twice, has a value that it cannot take, or belongs in another kind of file."
    example: "---\ntriggers: [{cron: \"at night\"}]\n---\nUpdate the dependencies.\n"
}
