//! The examples in a Python file's docstrings, which are tests that sit inside source.

use std::{collections::HashMap, ops::Range};

use indexmap::IndexMap;

/// Where each docstring's examples are, from the first prompt to the last expected line. A docstring is known by the
/// `def` or `class` before it, and by how many of that name came earlier.
fn examples(text: &str) -> IndexMap<(&str, usize), Range<usize>> {
    let mut found = IndexMap::<_, Range<usize>>::new();
    let mut seen = HashMap::<_, usize>::new();
    let mut owner = ("", 0);
    let mut is_in_example = false;
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let code = line.trim_start();
        let body = ["\"\"\"", "'''"].iter().fold(line, |line, quotes| {
            line.split(quotes).next().unwrap_or(line)
        });
        is_in_example = code.starts_with(">>>") || is_in_example && !body.trim().is_empty();
        if is_in_example {
            let end = start + body.trim_end().len();
            found
                .entry(owner)
                .or_insert(start + line.len() - code.len()..end)
                .end = end;
            is_in_example = body.len() == line.len();
        } else if let Some(rest) = ["def ", "async def ", "class "]
            .iter()
            .find_map(|word| code.strip_prefix(word))
        {
            let name = rest.split(['(', ':', '[']).next().unwrap_or(rest);
            owner = (
                name,
                *seen
                    .entry(name)
                    .and_modify(|count| *count += 1)
                    .or_default(),
            );
        }
        start += line.len();
    }
    found
}

/// `code` with the examples of `other`, in each docstring where both have some.
pub(super) fn with_examples_of(code: &str, other: &str) -> String {
    let theirs = examples(other);
    let mut mixed = code.to_owned();
    for (owner, range) in examples(code).into_iter().rev() {
        if let Some(replacement) = theirs.get(&owner) {
            mixed.replace_range(range, &other[replacement.clone()]);
        }
    }
    mixed
}

#[cfg(test)]
mod tests {
    use super::with_examples_of;

    #[test]
    fn only_the_examples_are_exchanged() {
        let file = |result: u8, code: &str| {
            format!(
                "class A:\n  def f(self):\n    \"\"\"{code}\n\n    >>> f()\n    {result}\n    \"\"\"\n    {code}\n\
                 class B:\n  def f(self):\n    '''\n    >>> g()\n    {result}0'''\n    {code}\n"
            )
        };
        assert_eq!(
            with_examples_of(&file(1, "new"), &file(2, "old")),
            file(2, "new")
        );
        assert_eq!(
            with_examples_of(&file(1, "new"), "def f(): pass"),
            file(1, "new")
        );
    }
}
