//! Every kind of diagnostic. `check --explain` and the manual's list are made from this table.

use std::fmt;

use miette::Severity;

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

            pub fn severity(self) -> Severity {
                match self { $(Code::$variant => Severity::$level),* }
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
}

impl Code {
    pub fn named(name: &str) -> Option<Code> {
        Code::ALL
            .iter()
            .copied()
            .find(|code| code.as_str().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

codes! {
    BrokenFrontmatter Error "broken-frontmatter" "The frontmatter cannot be read"
    hint: "write one `key: value` a line between two `---` lines, and put a value with punctuation in quotes"
    why: "Loose YAML is read key by key. When even that fails, or a key that restricts the skill would be lost, \
          the skill is refused: it never loads with its restrictions gone."
    example: "---\nallowed-tools: [Read, Bash(git *\n---\nReview the change.\n"

    MisspeltKey Error "misspelt-key" "A key that restricts the skill is misspelt"
    hint: "correct the key"
    why: "Unknown keys are kept and ignored. A near miss of `allowed-tools`, `disallowed-tools`, `hooks`, \
          `disable-model-invocation` or `user-invocable` would drop a restriction, so it is an error."
    example: "---\nallowed_tools: Read\n---\nReview the change.\n"

    TooLarge Error "too-large" "The skill is past a limit of size or nesting"
    hint: "split it up; docs/reference/language.md lists the limits"
    why: "A file may have 2 MiB, 64 KiB of frontmatter and 5,000 steps. Brackets, template blocks, `def` calls and \
          `use` calls nest 32 deep. A statement may have 128 operators."
    example: "## Check\n```step\nverify (((((((((((((((((((((((((((((((((true)))))))))))))))))))))))))))))))))\n```\n"

    EmptySkill Error "empty-skill" "The skill has nothing to do"
    hint: "write what to do below the frontmatter"
    why: "The file has no text, no step and no exit protocol."
    example: "---\nname: example\n---\n"

    LostBlock Error "lost-block" "A block of statements would be read as plain text"
    hint: "open the block with three backticks and `skill`, `step` or `exit`, and close it with three backticks"
    why: "A misspelt fence, an unclosed one, or one that is quoted or indented too far would drop its checks without \
          a word. To show a block as an example, put it inside a fence of four backticks."
    example: "## Test\n```steps\nverify `make test`\n```\n"

    NestedStep Error "nested-step" "A step is inside another, or has two blocks"
    hint: "give each step its own heading or numbered item, with one `step` block"
    why: "Steps do not nest. A `step` block belongs to the step that it sits in; outside any step, it makes its \
          numbered item or its heading one."
    example: "## Test\n```step\nverify `make test`\n```\n### Lint\n```step\nverify `make lint`\n```\n"

    UnmatchedTitle Error "unmatched-title" "An overlay's heading names no step of the skill that it extends"
    hint: "put the block under a heading that repeats the step's title"
    why: "The skill may have been updated since the overlay was written. Its block would then check nothing, so the \
          overlay is refused until the heading is corrected."
    example: "---\nextends: deploy\n---\n## Ship it\n```step\napprove \"Ship?\"\n```\n"

    Loosens Error "loosens" "An overlay would loosen the skill that it extends"
    hint: "an overlay can have `require`, `approve`, `verify`, `protect`, `writes`, `tools`, `hook`, `limit` and `def`"
    why: "An overlay only adds checks, gates and limits. It can't change what a step does, when it runs or what \
          follows its failure, and can't widen a list that the skill has."
    example: "---\nextends: deploy\n---\n## Go\n```step\non fail continue\n```\n"

    Syntax Error "syntax" "A statement cannot be read"
    hint: "docs/reference/language.md lists the statements"
    why: "A block has one statement a line. A statement goes on to the next line only inside brackets or a command \
          between double backticks."
    example: "## Test\n```step\nverify `make test` && true\n```\n"

    UnknownStatement Error "unknown-statement" "There is no such statement"
    hint: "docs/reference/language.md lists the statements"
    why: "Nothing in a block is ignored, so a misspelt gate or check can never be passed by."
    example: "## Deploy\n```step\naprove \"Deploy?\"\nrun `make deploy`\n```\n"

    Misplaced Error "misplaced" "A statement or name is not allowed here"
    hint: "move it to a block that takes it"
    why: "Each statement belongs in certain blocks, and some exclude each other: `run` and `use` do not mix, and \
          only a model returns an output that has no value."
    example: "```skill\napprove \"Deploy?\"\n```\nDeploy the site.\n"

    Duplicate Error "duplicate" "A name or a statement is given twice"
    hint: "rename or remove one of them"
    why: "Step ids, inputs, definitions and a step's values have one meaning each. A step's default id is its title, \
          so two steps with one title need an `id`."
    example: "## Test\n```step\nverify `make test`\nretry 1\nretry 2\n```\n"

    UnknownName Error "unknown-name" "A name is not defined"
    hint: "check the spelling, or declare it"
    why: "Inputs, steps, outputs, fields, functions, agents, skills and hook events are all looked up before the run."
    example: "## Test\n```step\nverify `make {{target}}`\n```\n"

    WrongType Error "wrong-type" "A value has the wrong type"
    hint: "change the value or the declared type"
    why: "Conditions are booleans or commands, and values match their declared types. A command is not text: \
          read `.stdout` from it."
    example: "## Tag\n```step\noutput tag: string = `git describe`\n```\n"

    WrongArguments Error "wrong-arguments" "A call has too many or too few arguments"
    hint: "give one value for each parameter that has no default"
    why: "Functions and skills take their arguments by position or by name."
    example: "## Test\n```step\nverify exists(\"a\", \"b\")\n```\n"

    InvalidValue Error "invalid-value" "A literal cannot be used"
    hint: "correct the value"
    why: "Globs, regular expressions, durations, counts and defaults are tried when the skill is checked."
    example: "## Test\n```step\nverify `make test`.stdout matches /(ok/\n```\n"

    NotMadeYet Error "not-made-yet" "A value is read before it is made"
    hint: "read it in a later statement or step"
    why: "A step reads only the steps that it waits for. Within a step the order is `when`, `for`, `require`, `ask`, \
          `approve`, the work, outputs, `verify`, `end when`."
    example: "## Tag\n```step\nrequire tag != \"\"\noutput tag: string = `git describe`.stdout\n```\n"

    MaybeMissing Error "maybe-missing" "A value is read where it may be missing"
    hint: "give a default with `??`, or test it with `!= null` first"
    why: "The outputs of a step with `when` or `on fail continue` are optional, and so in `exit` are those of a step \
          that `end when` may skip. `passed(x)` needs a step that is sure to have run."
    example: "```skill\ninput tag: string?\n```\n## Push\n```step\nrun `git push origin {{tag}}`\n```\n"

    NothingToPass Error "nothing-to-pass" "`passed` names a step that has no check"
    hint: "add a `verify` line to that step"
    why: "`passed(x)` means that the checks of `x` hold for the files as they are now. With no check it would prove nothing."
    example: "## Build\n```step\nrun `make`\n```\n## Ship\n```step\nrequire passed(build)\nrun `make ship`\n```\n"

    UnsafeValue Error "unsafe-value" "A value cannot be passed safely to the shell here"
    hint: "compute or compare numbers outside the shell, as in `{{n + 1}}`; for text, assign `value={{name}}` and use `\"$value\"`"
    why: "A value reaches a command as data, bare or in quotes. In a heredoc, in arithmetic or inside `${ }`, bash \
          would not take it byte for byte."
    example: "```skill\ninput n: string\n```\n## Count\n```step\nrun `echo $(( {{n}} + 1 ))`\n```\n"

    Template Error "template" "The Handlebars in a step's text cannot be read"
    hint: "write `\\{{` for braces that are meant as text"
    why: "The text of a skill that has blocks is a Handlebars template, with `if`, `unless`, `each`, `with` and the \
          comparison helpers. Fenced code, `${{ … }}` and `{{ .x }}` stay as written."
    example: "```skill\ninput files: [path]\n```\nReview {{#each files}}{{this}}.\n"

    Cycle Error "cycle" "Steps wait for each other"
    hint: "remove one of the `after` lines; a step without one waits for all earlier steps"
    why: "No step in a cycle could ever start."
    example: "## A\n```step\nafter b\nrun `make a`\n```\n## B\n```step\nrun `make b`\n```\n"

    Recursion Error "recursion" "A definition or a skill calls itself"
    hint: "repeat work with `retry`, `for` or `on fail goto`"
    why: "Every run must be sure to end, so neither `def` nor `use` may recurse."
    example: "```skill\ndef ready() = ready()\n```\nDeploy the site.\n"

    Unreachable Error "unreachable" "A step can never run"
    hint: "change the condition or remove the step"
    why: "Its `when` is always false, or an earlier step always ends the run."
    example: "## Test\n```step\nwhen false\nrun `make test`\n```\n"

    UnsafeGoto Error "unsafe-goto" "`goto` would repeat a command, or does not go back"
    hint: "mark the step `idempotent` if its commands are safe to run again"
    why: "`on fail goto` reopens an earlier step and all that followed it. A `run` among them must be `idempotent`."
    example: "## Send\n```step\nrun `make send`\n```\n## Check\n```step\nverify `make check`\non fail goto send max 2\n```\n"

    WiderTools Error "wider-tools" "A step lists a tool that the skill does not allow"
    hint: "add it to `allowed-tools`, or remove it here"
    why: "`tools` narrows the skill's `allowed-tools`. It never widens them."
    example: "---\nallowed-tools: Read\n---\n## Fix\nFix the bug.\n```step\ntools Edit\nverify `make test`\n```\n"

    BrokenCallee Error "broken-callee" "A skill that this one uses has errors"
    hint: "run `skillrun check` on that skill"
    why: "A skill is checked together with every skill that it calls."
    example: "## Deploy\n```step\nuse broken-skill\n```\n"

    FrozenCondition Error "frozen-condition" "`wait until` or `throughout` asks about something that can't change"
    hint: "put the command or the file in the condition itself, or in an `output` of this step"
    why: "A `run` result, a `let`, an input and another step's output keep their values. A condition that reads only \
          those gives the same answer at every poll, whatever happens meanwhile."
    example: "## Soak\n```step\nrun probe = `cat health`\nverify probe.stdout == \"ok\" throughout 5m\n```\n"

    LooseFrontmatter Warning "loose-frontmatter" "A value is not valid YAML, and was read as text"
    hint: "put the value in quotes, so that every agent reads it alike"
    why: "A value such as a description with `: ` in it breaks strict YAML. skillrun keeps every field, but other \
          agents may load the file with no fields at all."
    example: "---\ndescription: Release: test, pack, upload\n---\nMake a release.\n"

    IgnoredField Warning "ignored-field" "A frontmatter field has no effect"
    hint: "correct the field or remove it"
    why: "The field is given twice, has a value that it cannot take, or belongs in another kind of file."
    example: "---\ntriggers: [{cron: \"at night\"}]\n---\nUpdate the dependencies.\n"

    NotPortable Warning "not-portable" "Other agents may refuse the skill"
    hint: "skillrun loads it as it is"
    why: "The Agent Skills standard wants a name of lower-case letters, digits and hyphens that equals the folder's, \
          and a description of at most 1,024 characters."
    example: "---\nname: My Example\n---\nReview the change.\n"

    UnsafeFinally Error "unsafe-finally" "A `finally` step cleans up after a step that can't be done again"
    hint: "mark that step `idempotent` if it is safe to repeat, or take it back with `undo`"
    why: "Once a `finally` step has cleaned up, a resumed run needs what it removed. So the steps that its `after` \
          names run again, and must be safe to repeat."
    example: "## Lock\n```step\nrun `./lock`\n```\n## Unlock\n```step\nfinally\nafter lock\nrun `./unlock`\n```\n"

    NoWayBack Warning "no-way-back" "A step that can fail after its effect has no `undo`"
    hint: "add ``undo `command` ``, or mark the step `idempotent` if its commands leave nothing to take back"
    why: "The skill takes other steps back. If this one's `verify` fails, or a later step does, its commands have run \
          and nothing reverses them."
    example: "## Migrate\n```step\nrun `./migrate`\nverify `./check`\n```\n## Deploy\n```step\nrun `./deploy`\nundo `./rollback`\n```\n"

    UnknownTool Warning "unknown-tool" "`tools` names a tool that skillrun does not have"
    hint: "check the spelling; `tools none` gives the model no tool"
    why: "The name gives the model nothing, unless an outside agent or a program that embeds skillrun has such a tool."
    example: "## Fix\nFix the bug.\n```step\ntools Reed\nverify `make test`\n```\n"

    Unverified Warning "unverified" "Nothing verifies a model's work"
    hint: "add a `verify` line to the step's block"
    why: "Such a step passes on a clean record or a judge's word. It counts as verified if it has a `verify`, if the \
          next step or the exit protocol only checks, or if a failed check goes back to it."
    example: "## Fix\nFix the bug.\n```step\nretry 1\n```\n"

    Unrepeatable Warning "unrepeatable" "`passed()` names a step whose check can't be made again"
    hint: "put the command in the `verify` line itself"
    why: "A `run` command is never repeated, so a check that reads its result says nothing about the files as they are \
          later. `passed()` of such a step holds only while no file has changed."
    example: "## Test\n```step\nrun log = `make test`\nverify \"ok\" in log.stdout\n```\n```exit\nverify passed(test)\n```\n"

    NoEffect Warning "no-effect" "A statement has no effect"
    hint: "remove it, or write below the title what the model should do"
    why: "`model`, `agent`, `context`, `tools` and `escalate` concern a model. A step needs one only if it has text \
          below its title or an output to return, and no `run` or `use`."
    example: "## Fix the bug\n```step\nmodel opus\nverify `make test`\n```\n"

    SharedHeading Advice "shared-heading" "A section beside the steps is not a step"
    hint: "if it is work to do, give it a `step` block"
    why: "A heading before the first step or after the last, with no block, is shown to the model with every step."
    example: "## Rules\nBe brief.\n## Test\n```step\nverify `make test`\n```\n"
}
