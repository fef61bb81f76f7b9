//! What the runner can tell from a step's prose: the commands that it names, and whether it says more.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::context::StepContext;
use crate::{
    base::shell::is_among,
    policy::{DeferredCommand, Rights},
    system::process::find_program,
};

/// Stands in the text for a command that was taken out.
const COMMAND_MARK: &str = "\u{1}";

/// Words with which a step says that something must be so, or makes the work depend on it.
const CONDITIONS: &str = "abort assert confirm confirms ensure ensures expect expected halt must otherwise refuse \
    require required requires should sure unless until whether if \
    asegúrate asegurar comprueba confirma debe verifica assurez confirmez doit vérifiez vérifier \
    muss müssen prüfe prüfen sicherstellen certifique confirme deve verifique";
/// These only name a command when it comes next, as in "verify with `make test`".
const LOOKING: &str = "check checks validate verify verifies";
const MEANS: &str = "by running using via with";
/// Beside a command, these too tell of what it should give.
const OUTCOMES: &str = "are be contains empty equals gives is matches needs never no not only outputs prints \
    reports returns says shows stop when";
/// For scripts that set no spaces between words, and those that inflect.
const CONDITION_STEMS: &str = "确认 确保 必须 应该 应为 应当 如果 否则 是否 验证 检查 若 確認 必須 場合 확인 반드시 \
    убеди провер долж если";
/// With this many letters for each command, the text does more than name it.
const LETTERS_PER_COMMAND: usize = 80;

pub(super) struct StepText {
    /// The code spans that read as commands, and the lines of shell blocks.
    pub commands: Vec<String>,
    /// The rest, in lower case.
    words: String,
}

impl StepText {
    /// `prose` is the step's, rendered or not. Its heading is read too.
    pub fn of(cx: &StepContext, prose: &str) -> Self {
        let step = cx.step();
        let source = cx.graph().source.slice(step.span);
        let heading = source.lines().next().filter(|line| line.starts_with('#'));
        let heading = heading.filter(|line| !step.prose.text().contains(line));
        let path = cx.run().project.host.var("PATH");
        Self::read(
            &format!("{}\n\n{prose}", heading.unwrap_or_default()),
            |word| find_program(word, path).is_some(),
        )
    }

    /// Whether it could be undone although all its commands have succeeded. A wrong yes only costs a judge.
    pub fn asks_for_more(&self) -> bool {
        let words: Vec<_> = self
            .words
            .split(|c: char| !c.is_alphanumeric() && !COMMAND_MARK.contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        let has_commands = !self.commands.is_empty();
        let is_condition = |position: usize| {
            let word = words[position];
            let mut following = words[position + 1..].iter();
            let object = following.find(|word| !is_among(MEANS, word));
            is_among(CONDITIONS, word)
                || is_among(LOOKING, word) && object.is_some_and(|word| *word != COMMAND_MARK)
                || is_among(OUTCOMES, word) && has_commands
        };
        let letters = self.words.chars().filter(|c| c.is_alphabetic());
        // A character of a script without an alphabet says as much as several letters.
        let length: usize = letters.map(char::len_utf8).sum();
        (0..words.len()).any(is_condition)
            || CONDITION_STEMS
                .split_whitespace()
                .any(|stem| self.words.contains(stem))
            || has_commands && length >= LETTERS_PER_COMMAND * self.commands.len()
    }

    fn read(markdown: &str, is_program: impl Fn(&str) -> bool) -> Self {
        let reads_as_command = |code: &str| match code.split_once(' ') {
            Some((first, _)) => {
                first.starts_with(|c: char| c.is_ascii_lowercase() || "./".contains(c))
                    && !first.contains(['(', ':'])
            }
            None => {
                code.starts_with("./")
                    || code.contains('/') && code.ends_with(".sh")
                    || !code.contains('/') && is_program(code)
            }
        };
        let mut commands = Vec::new();
        let mut words = String::new();
        // Whether it is marked as shell, and its text so far.
        let mut shell_block: Option<(bool, String)> = None;
        let mut is_injected = false;
        for event in Parser::new(markdown) {
            match (&event, &mut shell_block) {
                (Event::Code(code), _) if !is_injected && reads_as_command(code) => {
                    commands.push(code.to_string());
                    words += &format!(" {COMMAND_MARK} ");
                }
                (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), _) => {
                    shell_block = ["bash", "sh", "shell", "zsh", "console", ""]
                        .contains(&&**language)
                        .then(|| (!language.is_empty(), String::new()));
                }
                (Event::Text(text), Some((_, block))) => block.push_str(text),
                (Event::Text(text) | Event::Code(text), None) => words += text,
                (Event::End(TagEnd::CodeBlock), Some((is_shell, block))) => {
                    for line in block.replace("\\\n", " ").lines() {
                        let line = line.trim().trim_start_matches("$ ");
                        let is_code = !line.is_empty() && !line.starts_with('#');
                        if is_code && (*is_shell || reads_as_command(line)) {
                            commands.push(line.to_owned());
                            words += &format!(" {COMMAND_MARK} ");
                        }
                        // A comment may say what the command should print.
                        let comment = line.split_once("# ").map(|(_, comment)| comment);
                        words += &format!("{} ", comment.unwrap_or_default());
                    }
                    shell_block = None;
                }
                _ => words.push(' '),
            }
            // The runner itself runs !`command`.
            is_injected = matches!(&event, Event::Text(text) if text.ends_with('!'));
        }
        Self {
            commands,
            words: words.to_lowercase(),
        }
    }
}

/// This step's rights, less the commands that only later model steps name.
pub(super) fn rights_in_turn(cx: &StepContext) -> Rights {
    if cx.is_exit() {
        return cx.scope.rights.clone();
    }
    let graph = cx.graph();
    let actor = cx.actor();
    let expansion = cx.frame.skill.expansion(&actor);
    let named = cx.frame.named_commands.get_or_init(|| {
        let of_step = |(index, step): (usize, &skillrun_grammar::Step)| match step.work {
            skillrun_grammar::Work::Model => {
                StepText::of(&cx.at(index), &expansion.variables(step.prose.text())).commands
            }
            _ => Vec::new(),
        };
        graph.steps.iter().enumerate().map(of_step).collect()
    });
    let mut is_due: Vec<_> = (0..named.len()).map(|index| index <= cx.index).collect();
    for index in cx.frame.schedule().with_prerequisites(cx.index) {
        is_due[index] = true;
    }
    let mut due = Vec::new();
    let mut later = Vec::new();
    for (index, commands) in named.iter().enumerate() {
        if is_due[index] {
            due.extend(commands.iter().cloned());
            continue;
        }
        later.extend(commands.iter().map(|command| DeferredCommand {
            text: command.clone(),
            step: format!("step {} ({})", index + 1, graph.steps[index].title),
        }));
    }
    cx.scope.rights.deferring(due, later)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(prose: &str) -> StepText {
        StepText::read(prose, |word| word == "make")
    }

    #[test]
    fn commands_are_told_from_names() {
        let prose = "Run `npm test` and `make`, not `README.md` or `Some Name`. Status: !`git status`\n\n```bash\n# go\n./ship.sh\n```";
        assert_eq!(read(prose).commands, ["npm test", "make", "./ship.sh"]);
    }

    #[test]
    fn naming_commands_asks_for_no_more() {
        for prose in [
            "Run `npm test`.",
            "Build the site with `make`, then publish it: `./deploy.sh staging`",
            "Verify with `make check`",
            "## Step 2: Check\n\n```bash\ncargo fmt --check\n```",
            "运行 `npm test`",
            "Write the greeting.",
        ] {
            assert!(!read(prose).asks_for_more(), "{prose}");
        }
    }

    #[test]
    fn a_condition_asks_for_more() {
        for prose in [
            "Confirm that the branch is main.",
            "Make sure we are on main: `git branch --show-current`",
            "Check the branch (`git branch --show-current`): main",
            "The branch is `main`: `git branch --show-current`",
            "Run `git status --porcelain`; it prints nothing.",
            "```bash\ngit branch --show-current  # must print main\n```",
            "Stop if the tree is dirty.",
            "用 `git branch --show-current` 确认当前分支是 main",
            "Run `git log`, group the commits by kind, write a section for each group in the changelog, and date the heading.",
        ] {
            assert!(read(prose).asks_for_more(), "{prose}");
        }
    }
}
