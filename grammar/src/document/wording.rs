//! What a heading or a label says about the text below it.

const ASIDES: &[&str] = &[
    "example",
    "examples",
    "template",
    "templates",
    "troubleshooting",
    "practices",
    "principles",
    "rules",
    "guidelines",
    "notes",
    "tips",
    "patterns",
    "concepts",
    "output",
    "outputs",
    "prerequisites",
    "rollback",
    "error",
    "errors",
    "reference",
    "references",
    "faq",
    "common",
    "typical",
    "optional",
];
const ASIDE_PHRASES: &[&str] = &[
    "next steps",
    "示例",
    "模板",
    "注意",
    "原则",
    "最佳实践",
    "输出",
    "回滚条件",
    "常见",
    "下一步",
];
const PROCEDURES: &[&str] = &[
    "steps",
    "workflow",
    "process",
    "procedure",
    "instructions",
    "flow",
    "execution",
    "outline",
];
const ANNOUNCEMENTS: &[&str] = &[
    "follow these steps",
    "following steps",
    "these steps in order",
    "do the following",
    "以下步骤",
    "如下步骤",
];
const CRITERIA: &[&str] = &[
    "success criteria",
    "exit criteria",
    "completion criteria",
    "definition of done",
    "done when",
    "done criteria",
    "acceptance criteria",
    "exit protocol",
    "exit checklist",
    "exit conditions",
    "completion checklist",
    "final checklist",
    "closing checklist",
    "退出协议",
    "退出标准",
    "完成检查清单",
    "完成的定义",
    "成功标准",
    "完成标准",
    "完成条件",
    "验收标准",
];

/// The number that starts a title, as in `Step 2b` or `3.`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Numbering<'a> {
    /// `step`, `phase` and so on; empty for a bare number.
    pub keyword: &'static str,
    number: u32,
    /// The `b` of `2b` or the `.5` of `2.5`.
    suffix: &'a str,
}

impl<'a> Numbering<'a> {
    pub fn of(title: &'a str) -> Option<Self> {
        let title = strip_decoration(title);
        if let Some((number, rest)) = title
            .strip_prefix('第')
            .and_then(|rest| leading_number(rest.trim_start()))
        {
            let keyword = ["步", "阶段"]
                .into_iter()
                .find(|unit| rest.trim_start().starts_with(unit))?;
            return Some(Self {
                keyword,
                number,
                suffix: "",
            });
        }
        let starts_with = |word: &&str| {
            title
                .get(..word.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let keyword = ["step", "phase", "stage", "步骤", "阶段"]
            .into_iter()
            .find(starts_with)
            .unwrap_or_default();
        let (number, rest) = leading_number(title[keyword.len()..].trim_start())?;
        let suffix = match rest.as_bytes() {
            [b'.', b'0'..=b'9', ..] => &rest[..2],
            [letter, after @ ..]
                if letter.is_ascii_alphabetic()
                    && !after.first().is_some_and(u8::is_ascii_alphabetic) =>
            {
                &rest[..1]
            }
            _ => "",
        };
        let is_marked = rest[suffix.len()..]
            .starts_with(['.', ')', ':', '、', '．', '）', '：', ' ', '\u{fe0f}']);
        (is_marked || !keyword.is_empty()).then_some(Self {
            keyword,
            number,
            suffix,
        })
    }

    pub fn is_first(self) -> bool {
        self.number <= 1
    }

    pub fn follows(self, previous: Self) -> bool {
        let is_inserted = self.number == previous.number
            && !self.suffix.is_empty()
            && self.suffix != previous.suffix;
        self.keyword == previous.keyword && (self.number == previous.number + 1 || is_inserted)
    }
}

fn leading_number(text: &str) -> Option<(u32, &str)> {
    const DIGITS: [char; 9] = ['一', '二', '三', '四', '五', '六', '七', '八', '九'];
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    if let Ok(number) = text[..text.len() - rest.len()].parse::<u16>() {
        return Some((number.into(), rest));
    }
    let rest = text.trim_start_matches(|c| c == '十' || DIGITS.contains(&c));
    let digit = |text: &str| {
        DIGITS
            .iter()
            .zip(1..)
            .find(|(digit, _)| text.starts_with(**digit))
            .map(|(_, value)| value)
    };
    let number = match text[..text.len() - rest.len()].split_once('十') {
        Some((tens, ones)) => 10 * digit(tens).unwrap_or(1) + digit(ones).unwrap_or(0),
        None => digit(text)?,
    };
    Some((number, rest))
}

/// Examples, rules, references: nothing below such a heading is a step.
pub(super) fn is_aside(title: &str) -> bool {
    let title = title.to_lowercase();
    words(&title).any(|word| ASIDES.contains(&word))
        || ASIDE_PHRASES.iter().any(|phrase| title.contains(phrase))
}

pub(super) fn is_procedure(title: &str) -> bool {
    let title = title.to_lowercase();
    let title = strip_decoration(&title)
        .split(['(', '（'])
        .next()
        .unwrap_or_default();
    let title = title.trim_end_matches(|c: char| !c.is_alphanumeric());
    words(title)
        .last()
        .is_some_and(|word| PROCEDURES.contains(&word))
        || ["步骤", "流程", "工作流"]
            .iter()
            .any(|ending| title.ends_with(ending))
        || [
            "task",
            "your task",
            "how to use",
            "how to use this skill",
            "step by step",
            "step-by-step",
        ]
        .contains(&title)
        || title.starts_with("steps to ")
}

/// Whether the paragraph before a list says that the list is the procedure.
pub(super) fn announces_steps(paragraph: &str) -> bool {
    let line = paragraph
        .trim()
        .lines()
        .last()
        .unwrap_or_default()
        .to_lowercase();
    let is_label = line.starts_with("**")
        && line.trim_end_matches([':', '：']).ends_with("**")
        && line.len() < 40;
    is_label && is_procedure(&line) && !is_aside(&line)
        || ANNOUNCEMENTS.iter().any(|phrase| line.contains(phrase))
}

/// Also with a number before it, or a remark or a translation after it.
pub(super) fn is_success_criteria(title: &str) -> bool {
    let title = title.to_lowercase();
    let mut parts = title.split(['(', '（', '/', ':', '：', '—']);
    let name = parts.next().unwrap_or_default();
    CRITERIA.contains(&name.trim_matches(|c: char| !c.is_alphabetic()))
}

/// Whether a paragraph only introduces a list of which every item must hold.
pub(super) fn leads_up_to_all(paragraph: &str) -> bool {
    let text = paragraph.to_lowercase();
    let text = text.trim_end_matches(['*', '_', ' ', '\n']);
    let changes_meaning = |word: &str| {
        [
            "any", "either", "one", "or", "none", "not", "never", "if", "unless",
        ]
        .contains(&word)
    };
    text.ends_with([':', '：'])
        && !text.contains(". ")
        && !words(text).any(changes_meaning)
        && !text.contains(['任', '或', '不', '若', '。'])
}

/// A step's default id: its title in lower case, with underscores, and without a number such as `1.` before it.
pub(crate) fn slug(title: &str, most_words: usize) -> String {
    let after_digits = strip_decoration(title).trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_digits.starts_with(['.', ')', ':', '、', '．', '）', '：']);
    let title = if is_numbered {
        after_digits.trim_start_matches(|c: char| !c.is_alphabetic())
    } else {
        title
    };
    words(&title.to_lowercase().replace(['\'', '’'], ""))
        .take(most_words)
        .collect::<Vec<_>>()
        .join("_")
}

/// Without the emoji and punctuation before its first word.
fn strip_decoration(title: &str) -> &str {
    title.trim_start_matches(|c: char| !c.is_alphanumeric())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}
