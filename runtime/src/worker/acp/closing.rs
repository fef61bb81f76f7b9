//! The call that ends a task. The protocol has no way to offer a tool, so the agent writes it out.

use crate::model::{Arguments, ToolCall, ToolSpec};

pub fn how_to_close(tool: &ToolSpec) -> String {
    let ToolSpec {
        name, input_schema, ..
    } = tool;
    format!(
        "Work with your own tools. {name} is not one of them: to call it, end your last message with a line that \
         starts with `{name} ` and goes on with a JSON object, and write nothing after it. The object's schema: {input_schema}"
    )
}

/// Only a call that ends the message counts, so one that is quoted or explained ends nothing. Also gives the
/// text before it.
pub fn closing_call<'a>(message: &'a str, name: &str) -> Option<(&'a str, ToolCall)> {
    let message = message.trim_end().trim_end_matches('`');
    let starts_line = |start: &usize| {
        message[..*start]
            .trim_end_matches([' ', '`'])
            .chars()
            .next_back()
            .is_none_or(|char| char == '\n')
    };
    let start = message
        .rmatch_indices(name)
        .map(|(start, _)| start)
        .find(starts_line)?;
    let arguments = message[start + name.len()..].trim();
    let input = serde_json::from_str(arguments).map_or_else(
        |_| Arguments::Malformed(arguments.into()),
        Arguments::Object,
    );
    let call = ToolCall {
        id: format!("closing_{:08x}", fastrand::u32(..)),
        name: name.into(),
        input,
    };
    arguments
        .starts_with('{')
        .then_some((&message[..start], call))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn closes(message: &str) -> bool {
        closing_call(message, "End")
            .is_some_and(|(_, call)| matches!(call.input, Arguments::Object(_)))
    }

    #[test]
    fn a_call_may_be_fenced_or_span_lines() {
        for message in [
            "End {}",
            "好了。\r\nEnd {\n \"summary\": \"End it\"\n}\n",
            "Done.\n```\nEnd {}\n```",
            "`End {}`",
        ] {
            assert!(closes(message), "{message}");
        }
    }

    #[test]
    fn a_mention_is_not_a_call() {
        for message in [
            "I won't say End {}",
            "End {}\nis what I'd write if it worked.",
            "End",
            "Ending {}",
            "End {\"a\":",
        ] {
            assert!(!closes(message), "{message}");
        }
    }
}
