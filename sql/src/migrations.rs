//! What migration tools have in common: the order of files, and the part of each that goes forward.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A number with fewer digits is a counter, and a longer one is a time.
const DATE_DIGITS: usize = 8;

/// A key to sort migrations by. `V2` comes before `V10`, and `20170830120000` before `2017-08-31-230457`.
pub fn migration_order(path: &str) -> String {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\d{4}-\d\d-\d\d(-\d+)?|\d+").expect("the pattern is valid"));
    let pad = |number: &Captures| format!("{:0>DATE_DIGITS$}", number[0].replace('-', ""));
    // Flyway's `V1__a` comes before `V1.1__b`.
    NUMBER.replace_all(path, pad).replace("__", " ")
}

/// The text that migrates forward: none of a "down" file, and not the "down" section of dbmate, goose or sql-migrate.
pub fn forward_part<'a>(path: &str, text: &'a str) -> &'a str {
    static DOWN_FILE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^|[/.])down\.sql$|(^|/)U[\d._]+__[^/]*$").expect("the pattern is valid")
    });
    static DOWN_SECTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?im)^--\s*(migrate:|\+goose\s+|\+migrate\s+)down\b")
            .expect("the pattern is valid")
    });
    if DOWN_FILE.is_match(path) {
        return "";
    }
    DOWN_SECTION
        .find(text)
        .map_or(text, |down| &text[..down.start()])
}
