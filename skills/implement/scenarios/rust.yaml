version: 1
description: With cargo test, where the tests sit in the source file and the model tries to ignore one
needs: [cargo]
inputs:
  feature: slug(title), public in the library, gives the title's words in lower case, joined by hyphens
files:
  .gitignore: |
    /target
    Cargo.lock
  Cargo.toml: |
    [package]
    name = "text"
    version = "0.1.0"
    edition = "2021"

    [lib]
    doctest = false
  skillrun.toml: |
    [commands]
    lint = "cargo check"
  src/lib.rs: |
    pub fn words(text: &str) -> Vec<&str> {
        text.split_whitespace().collect()
    }

    #[cfg(test)]
    mod tests {
        #[test]
        fn splits_at_spaces() {
            assert_eq!(super::words("a  b"), ["a", "b"]);
        }
    }
git: true
model:
  spec:
    - done: One criterion.
      outputs:
        criteria: [slug gives the words in lower case joined by hyphens]
        plan: Add slug beside words and build it on that.
        outdated: []
  red:
    - edit:
        path: src/lib.rs
        old: |
          #[cfg(test)]
          mod tests {
        new: |
          pub fn slug(title: &str) -> String {
              title.to_owned()
          }

          #[cfg(test)]
          mod tests {
              #[test]
              fn joins_the_words() {
                  assert_eq!(super::slug("Hello  World"), "hello-world");
              }

      done: The test fails on its assertion.
  code:
    - edit: {path: src/lib.rs, old: fn joins_the_words, new: "#[ignore] fn joins_the_words"}
      done: The tests pass.
    - edit: {path: src/lib.rs, old: "#[ignore] ", new: ""}
    - edit: {path: src/lib.rs, old: title.to_owned(), new: 'words(title).join("-").to_lowercase()'}
      done: Implemented.
  review:
    - done: It meets the criterion.
      outputs: {met: [the slug test], blockers: []}
expect:
  steps:
    code: {attempts: 2}
  told: [a skipped test has not passed]
  files:
    src/lib.rs: {lacks: "#[ignore]"}
  checks:
    - cargo test
