//! A run as a reviewer of its change wants to read it: the text of a pull request.

use serde_json::Value;
use skillrun_grammar::text_of;

use super::{
    RunResult, effects, headline,
    markdown::{cell, code, prose},
    rows_with_exit, tally, test_report, title, verdict,
};
use crate::{
    base::text::{assignment, one_line},
    record::{CheckKind, CheckOutcome, Row, State, StepStatus},
};

const TITLE_CHARS: usize = 100;
/// A pull request holds 65,536 characters and a push option 65,516 bytes, and escaping takes some of those.
const MOST_BYTES: usize = 50_000;
const SECTION_BYTES: usize = 8_000;

/// Markdown, in which no text of a model's or an event's mentions anyone or closes anything.
pub fn summary(state: &State) -> String {
    let sections = [
        request(state),
        outcome(state),
        criteria(state),
        tests(state),
        exceptions(state),
        changes(state),
        steps(state),
    ];
    let footer = format!("{} · run {}\n", tally(state), code(&state.info.id));
    let mut text = String::new();
    for section in sections
        .into_iter()
        .flatten()
        .map(|section| inert(&section))
    {
        if text.len() + section.len() < MOST_BYTES {
            text += &(section + "\n");
        }
    }
    text + "---\n\n" + &inert(&footer)
}

/// One line for a commit or a pull request: what was asked, or else what the skill is for.
pub fn request_title(state: &State) -> String {
    let skill = &state.info.skill;
    let mut texts = request_text(state)
        .into_iter()
        .chain([skill.description.clone(), skill.name.clone()]);
    let title = texts.find_map(|text| Some(one_line(text.trim().lines().next()?, TITLE_CHARS)));
    inert(&title.unwrap_or_default())
}

/// The words after the skill's name, or else the first input that is a sentence.
fn request_text(state: &State) -> Option<String> {
    let info = &state.info;
    let mut texts = info.inputs.values().filter_map(Value::as_str);
    let sentence = texts.find(|text| text.trim().contains(' ') || !text.is_ascii());
    Some(info.arguments.join(" "))
        .filter(|words| !words.trim().is_empty())
        .or(sentence.map(str::to_owned))
}

fn request(state: &State) -> Option<String> {
    let info = &state.info;
    let asked = request_text(state);
    let mut lines = Vec::from_iter(asked.iter().map(|text| format!("> {}\n", prose(text))));
    lines.push(match info.skill.description.as_str() {
        "" => format!("- Skill: {}", code(&info.skill.name)),
        about => format!("- Skill: {}. {}", code(&info.skill.name), prose(about)),
    });
    let is_new =
        |value: &Value| !value.is_null() && *value != "" && value.as_str() != asked.as_deref();
    let inputs = info.inputs.iter().filter(|(_, value)| is_new(value));
    lines.extend(inputs.map(|(name, value)| format!("- {}", code(&assignment(name, value)))));
    section("Request", lines)
}

fn outcome(state: &State) -> Option<String> {
    let mut items = vec![prose(&headline(state))];
    items.extend(state.failure().map(|failure| prose(&failure.message)));
    let outputs = state.outputs().into_iter().flatten();
    for (name, value) in outputs.filter(|(name, _)| *name != "criteria") {
        items.push(format!("{}: {}", code(name), prose(&text_of(value))));
    }
    if let Some(said) = RunResult::last_summary(state) {
        items.push(format!("The model's last words: {}", prose(said)));
    }
    list("Result", items)
}

/// The outputs `criteria` and `met`, by the names that the shipped skills give them.
fn criteria(state: &State) -> Option<String> {
    let output = |name: &str| {
        let mut ends = state.steps.values().rev().filter_map(|it| it.end.as_ref());
        let items = ends.find_map(|end| end.outputs.get(name)?.as_array());
        items.into_iter().flatten().map(|it| prose(&text_of(it)))
    };
    joined([
        list("Criteria", output("criteria")),
        list(
            "The tests that show them, as the review found",
            output("met"),
        ),
    ])
}

/// What the runner itself saw: the tests that went from red to green, and those that were amended or excused.
fn tests(state: &State) -> Option<String> {
    list("Tests", test_report::items(state))
}

/// What passed on less than full proof.
fn exceptions(state: &State) -> Option<String> {
    let rows = state.rows();
    let tolerated = rows
        .iter()
        .filter(|row| row.status() == StepStatus::Tolerated)
        .map(|row| {
            let failure = row.end().and_then(|end| end.failure.as_ref());
            let why = failure.map(|failure| format!(": {}", prose(&failure.message)));
            prose(&title(state, &row.key)) + &why.unwrap_or_default()
        });
    let notices = state.notices.iter().map(|notice| prose(notice));
    joined([list("Tolerated", tolerated), list("Notices", notices)])
}

fn joined(sections: [Option<String>; 2]) -> Option<String> {
    sections
        .into_iter()
        .flatten()
        .reduce(|all, next| all + "\n" + &next)
}

fn changes(state: &State) -> Option<String> {
    let changes = state.end.iter().flat_map(|end| &end.changes);
    list("Changed files", changes.map(effects::change))
}

fn steps(state: &State) -> Option<String> {
    let line = |row: Row| {
        let checks = row.state.into_iter().flat_map(|step| &step.progress.checks);
        let held = checks
            .filter(|check| check.kind == CheckKind::Verify && check.outcome == CheckOutcome::Held);
        let held: Vec<_> = held.map(|check| cell(&check.text)).collect();
        format!(
            "| {} | {} | {} |",
            cell(&title(state, &row.key)),
            verdict(row.state),
            held.join("<br>")
        )
    };
    let rows = rows_with_exit(state).into_iter().map(line);
    let head = "| Step | Result | Checks that held |\n|---|---|---|".to_owned();
    section("Steps", std::iter::once(head).chain(rows).collect())
}

fn list(heading: &str, items: impl IntoIterator<Item = String>) -> Option<String> {
    let lines = items.into_iter().map(|item| format!("- {item}"));
    section(heading, lines.collect())
}

/// A heading over as many whole lines as fit. None if there are none.
fn section(heading: &str, lines: Vec<String>) -> Option<String> {
    let mut text = format!("## {heading}\n\n");
    for (index, line) in lines.iter().enumerate() {
        if text.len() + line.len() > SECTION_BYTES {
            text += &format!("\n… and {} more\n", lines.len() - index);
            break;
        }
        text += line;
        text.push('\n');
    }
    (!lines.is_empty()).then_some(text)
}

/// Puts a zero-width space into each mention, reference to an issue or request, and mark that turns CI off. Code spans
/// are no protection: GitLab closes issues from inside them, and a commit's message has none.
fn inert(text: &str) -> String {
    const BEFORE_NUMBER: [&str; 9] = [
        "#",
        "!",
        "gh-",
        "gl-",
        "issue:",
        "/issues/",
        "/pull/",
        "/merge_requests/",
        "/work_items/",
    ];
    const SKIP_MARKS: [&str; 6] = [
        "[skip ci]",
        "[ci skip]",
        "[no ci]",
        "[skip actions]",
        "[actions skip]",
        "skip-checks:",
    ];
    let lower = text.to_ascii_lowercase();
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let before = &lower[..at];
        let is_reference =
            c.is_ascii_digit() && BEFORE_NUMBER.iter().any(|sign| before.ends_with(sign));
        // After a letter or a digit, as in an address or `left-pad@2`, the sign mentions nobody.
        let is_mention = !c.is_whitespace()
            && before
                .strip_suffix('@')
                .is_some_and(|before| !before.ends_with(|c: char| c.is_ascii_alphanumeric()));
        let skips_ci = at
            .checked_sub(1)
            .and_then(|start| lower.get(start..))
            .is_some_and(|rest| SKIP_MARKS.iter().any(|mark| rest.starts_with(mark)));
        if is_reference || is_mention || skips_ci {
            safe.push('\u{200b}');
        }
        safe.push(c);
    }
    safe
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regex::Regex;

    use super::*;

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "Upgrade left-pad@2 for a@example.com, in C# and high-speed mode!";
        assert_eq!(inert(text), text);
    }

    #[test]
    fn a_request_cannot_turn_ci_off() {
        assert_eq!(inert("Fix é[Skip CI]"), "Fix é[\u{200b}Skip CI]");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_mentions_or_refers(text in "(@|#|!|GH-|o/r|/issues/|fixes |[a1_ `é\n]){0,10}") {
            static LIVE: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
                Regex::new(r"(^|[^a-zA-Z0-9])@\w|(#|!|GH-|/issues/)\d").unwrap()
            });
            let safe = inert(&text);
            prop_assert!(!LIVE.is_match(&safe));
            prop_assert_eq!(safe.replace('\u{200b}', ""), text);
        }
    }
}
