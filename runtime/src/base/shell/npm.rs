//! npm takes aliases for its commands, and any start of a name that only one of them has.

use super::Word;

/// Each command, then its aliases, with colons between them.
const COMMANDS: &str = "access adduser:add-user approve-scripts audit bugs:issues cache \
    ci:clean-install:ic:install-clean:isntall-clean completion config:c dedupe:ddp deny-scripts deprecate diff \
    dist-tag:dist-tags docs:home doctor edit exec:x explain:why explore find-dupes fund get help:hlep help-search \
    init:create:innit install:add:i:in:ins:inst:insta:instal:isnt:isnta:isntal:isntall \
    install-ci-test:cit:clean-install-test:sit install-scripts install-test:it link:ln ll:la login logout ls:list \
    org:ogr outdated owner:author pack ping pkg prefix profile prune publish query rebuild:rb repo restart root \
    run:run-script:rum:urn sbom search:find:s:se set shrinkwrap stage star stars start stop team test:t:tst token trust \
    undeprecate uninstall:r:remove:rm:un:unlink unpublish unstar update:u:up:udpate:upgrade version:verison \
    view:info:show:v whoami";

/// npm's arguments, with its command under that command's own name.
pub(super) fn spelled_out(arguments: &[Word]) -> Vec<Word> {
    let mut words = arguments.to_vec();
    let mut may_be_a_value = false;
    for word in &mut words {
        if word.is_option() {
            may_be_a_value = !word.text.contains('=');
            continue;
        }
        let command = word.is_known().then(|| command_named(&word.text)).flatten();
        if let Some(command) = command {
            *word = Word::literal(command);
        }
        // In `npm --tag next pub`, the command is yet to come. What follows `run` is a script's name.
        if !std::mem::take(&mut may_be_a_value) || command == Some("run") {
            break;
        }
    }
    words
}

fn command_named(written: &str) -> Option<&'static str> {
    // `distTag` is `dist-tag`.
    let mut dashed = String::new();
    for letter in written.chars() {
        dashed.extend(letter.is_ascii_uppercase().then_some('-'));
        dashed.push(letter.to_ascii_lowercase());
    }
    let having = |is_it: &dyn Fn(&str) -> bool| {
        let commands = COMMANDS
            .split_whitespace()
            .filter(|names| names.split(':').any(is_it));
        match commands.collect::<Vec<_>>()[..] {
            [names] => names.split(':').next(),
            _ => None,
        }
    };
    having(&|name| name == dashed).or_else(|| having(&|name| name.starts_with(&dashed)))
}

#[cfg(test)]
mod tests {
    use super::{super::joined, *};

    #[test]
    fn the_command_is_spelled_out_and_nothing_else() {
        for (written, meant) in [
            ("pu", "publish"),
            ("--tag next publi", "--tag next publish"),
            ("unp pkg", "unpublish pkg"),
            ("distTag add a", "dist-tag add a"),
            ("v pub", "view pub"),
            ("-s run-s pub", "-s run pub"),
            ("p", "p"),
        ] {
            let words: Vec<_> = written.split(' ').map(Word::literal).collect();
            assert_eq!(joined(&spelled_out(&words)), meant);
        }
    }
}
