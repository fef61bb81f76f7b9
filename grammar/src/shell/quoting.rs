//! Works out which quotes surround each hole in shell text.

use std::collections::VecDeque;

use crate::Quoting;

/// A place where bash would not take a variable as plain data.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a value cannot be passed safely {place}")]
pub struct UnsafeSlot {
    /// Which value, counted from 0.
    pub index: usize,
    pub place: &'static str,
}

/// Stands for a slot while scanning. No shell text can hold it.
const SLOT: u8 = 0;

#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// `( )` or `$( )`
    Subshell,
    Backticks,
    Single,
    Double,
    /// `$' '`
    Escaped,
    /// `${ }`
    Expansion,
    /// `(( ))` or `$[ ]`, or a bracket inside one; it holds the byte that closes it.
    Arithmetic(u8),
    /// The arguments of `let` or `declare -i`, which are arithmetic too.
    Evaluated,
    /// `case` to `esac`, where a lone `)` ends a pattern.
    Case,
}

/// The quoting of the slot between each two `texts`.
/// Quotes around nothing but a slot are removed, so that a list in them can still be one argument an item.
pub(crate) fn place_slots(texts: &mut [String]) -> Result<Vec<Quoting>, UnsafeSlot> {
    if texts.len() < 2 {
        return Ok(Vec::new());
    }
    let joined = texts
        .iter()
        .map(|text| text.replace('\0', " "))
        .collect::<Vec<_>>()
        .join("\0");
    let mut scanner = Scanner {
        text: joined.as_bytes(),
        ..Scanner::default()
    };
    scanner.scan()?;
    let placed = scanner
        .slots
        .into_iter()
        .enumerate()
        .map(|(index, (quoting, alone))| {
            if alone {
                texts[index].pop();
                texts[index + 1].remove(0);
            }
            quoting
        });
    Ok(placed.collect())
}

/// Whether a quote is still open where the text ends, which bash would refuse only once the run got there.
pub(crate) fn leaves_quote_open(texts: &[String]) -> bool {
    let joined = texts.join("x").replace('\0', " ");
    let mut scanner = Scanner {
        text: joined.as_bytes(),
        ..Scanner::default()
    };
    // The scanner is not exact about comments, backticks and the lone brackets of `case`.
    !joined.contains(['#', '`'])
        && !joined.contains("esac")
        && scanner.scan().is_ok()
        && scanner
            .open
            .iter()
            .any(|(context, ..)| matches!(context, Context::Single | Context::Double))
}

#[derive(Default)]
struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    /// Where the word that is being read starts.
    word: usize,
    /// Each with the offset just after its opening, and that of the word which it is in.
    open: Vec<(Context, usize, usize)>,
    /// The delimiters of heredocs that start on the next line.
    heredocs: VecDeque<Vec<u8>>,
    /// Each slot's quoting, and whether it is alone in its quotes.
    slots: Vec<(Quoting, bool)>,
    /// Inside `[[ ]]`: how many slots came before it, and whether it compares numbers.
    test: Option<(usize, bool)>,
    /// It has declared an array whose keys are texts.
    has_named_keys: bool,
}

impl Scanner<'_> {
    fn scan(&mut self) -> Result<(), UnsafeSlot> {
        while let Some(&byte) = self.text.get(self.at) {
            let context = self.open.last().map(|(context, ..)| *context);
            match (context, byte) {
                (_, SLOT) => self.slot()?,
                (Some(Context::Single | Context::Escaped), b'\'')
                | (Some(Context::Double), b'"')
                | (Some(Context::Backticks), b'`')
                | (Some(Context::Subshell), b')')
                | (Some(Context::Expansion), b'}') => self.close(),
                (Some(Context::Arithmetic(closer)), _) if byte == closer => self.close(),
                (Some(Context::Evaluated), b';' | b'&' | b'|' | b'\n' | b')') => {
                    self.open.pop();
                }
                (Some(Context::Single), _) => self.at += 1,
                (_, b'\\') => self.skip(2, "after a backslash")?,
                (Some(Context::Escaped), _) => self.at += 1,
                (_, b'$') => self.dollar(context == Some(Context::Double))?,
                (_, b'`') => self.enter(Context::Backticks, 1),
                (Some(Context::Double), _) => self.at += 1,
                (_, b'\'') => self.enter(Context::Single, 1),
                (_, b'"') => self.enter(Context::Double, 1),
                (Some(Context::Arithmetic(_)), b'(') => self.enter(Context::Arithmetic(b')'), 1),
                (Some(Context::Arithmetic(_)), b'[') => self.enter(Context::Arithmetic(b']'), 1),
                (Some(Context::Arithmetic(_) | Context::Expansion), _) => self.at += 1,
                _ => {
                    self.unquoted()?;
                    if separates_words(&byte) {
                        self.word = self.at;
                    }
                }
            }
        }
        Ok(())
    }

    fn unquoted(&mut self) -> Result<(), UnsafeSlot> {
        let starts_word = self.at == 0 || b" \t\n;&|(".contains(&self.text[self.at - 1]);
        match self.text[self.at..] {
            [b'(', b'(', ..] => self.enter(Context::Arithmetic(b')'), 1),
            [b'(', ..] => self.enter(Context::Subshell, 1),
            [b'<', b'<', b'<', ..] => self.at += 3,
            [b'<', b'<', ..] => self.heredoc_delimiter()?,
            [b'\n', ..] => self.heredoc_bodies()?,
            [b'#', ..] if starts_word => self.skip(self.line().len(), "in a comment")?,
            _ if starts_word => {
                self.track_test()?;
                self.track_word();
            }
            _ => self.at += 1,
        }
        Ok(())
    }

    /// Passes the start of a word, which may open or close a context.
    fn track_word(&mut self) {
        let word = first_word(&self.text[self.at..]);
        let after = &self.text[self.at + word.len()..];
        let declares = matches!(word, b"declare" | b"local" | b"typeset") && self.starts_command();
        self.has_named_keys |= declares && has_flag(after, b'A');
        match word {
            b"esac" if self.is_in_case() => self.close(),
            b"case"
                if self.starts_command() && after.first().is_some_and(u8::is_ascii_whitespace) =>
            {
                self.enter(Context::Case, word.len())
            }
            b"let" if self.starts_command() => self.enter(Context::Evaluated, word.len()),
            _ if declares && has_flag(after, b'i') => self.enter(Context::Evaluated, word.len()),
            _ => match self.index_start(word) {
                Some(start) => self.enter(Context::Arithmetic(b']'), start),
                None => self.at += 1,
            },
        }
    }

    fn is_in_case(&self) -> bool {
        matches!(self.open.last(), Some((Context::Case, ..)))
    }

    fn starts_command(&self) -> bool {
        let before = &self.text[..self.at];
        let mut marks = before.iter().rev().filter(|byte| !b" \t".contains(byte));
        let last_word = || before.trim_ascii_end().rsplit(ends_word).next();
        marks
            .next()
            .is_none_or(|&byte| b"\n;&|({!".contains(&byte) || byte == b')' && self.is_in_case())
            || matches!(
                last_word(),
                Some(b"if" | b"then" | b"elif" | b"else" | b"while" | b"until" | b"do")
            )
    }

    /// Where the index starts in `name[index]=…`, if it is arithmetic.
    fn index_start(&self, word: &[u8]) -> Option<usize> {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let name = word.iter().take_while(is_in_name).count();
        let assigns = name > 0
            && word.get(name) == Some(&b'[')
            && word.windows(2).any(|pair| matches!(pair, b"]=" | b"+="));
        (assigns && self.starts_command() && !self.has_named_keys).then_some(name + 1)
    }

    /// `[[ $a -eq 1 ]]` evaluates `$a` as arithmetic, which can run commands.
    fn track_test(&mut self) -> Result<(), UnsafeSlot> {
        let rest = &self.text[self.at..];
        let is_numeric = matches!(
            first_word(rest),
            b"-eq" | b"-ne" | b"-lt" | b"-le" | b"-gt" | b"-ge"
        );
        match self.test {
            None if rest.starts_with(b"[[") => self.test = Some((self.slots.len(), false)),
            Some((first, _)) if is_numeric => self.test = Some((first, true)),
            Some((index, true)) if rest.starts_with(b"]]") && self.slots.len() > index => {
                return Err(UnsafeSlot {
                    index,
                    place: "in a `[[ ]]` that compares numbers",
                });
            }
            Some(_) if rest.starts_with(b"]]") => self.test = None,
            _ => {}
        }
        Ok(())
    }

    fn dollar(&mut self, quoted: bool) -> Result<(), UnsafeSlot> {
        match self.text[self.at + 1..] {
            [b'(', b'(', ..] => self.enter(Context::Arithmetic(b')'), 2),
            [b'[', ..] => self.enter(Context::Arithmetic(b']'), 2),
            [b'(', ..] => self.enter(Context::Subshell, 2),
            [b'{', ..] => self.enter(Context::Expansion, 2),
            [b'\'', ..] if !quoted => self.enter(Context::Escaped, 2),
            [SLOT | b'$' | b'#', ..] => self.skip(2, "after `$`")?,
            _ => self.at += 1,
        }
        Ok(())
    }

    fn slot(&mut self) -> Result<(), UnsafeSlot> {
        let mut is_in_own_command = false;
        for (context, ..) in self.open.iter().rev() {
            match context {
                Context::Subshell | Context::Backticks => is_in_own_command = true,
                Context::Evaluated if is_in_own_command => {}
                Context::Arithmetic(_) | Context::Evaluated => {
                    return Err(self.refuse("in arithmetic"));
                }
                Context::Expansion => return Err(self.refuse("inside `${ }`")),
                Context::Escaped => return Err(self.refuse("inside `$' '`")),
                _ => {}
            }
        }
        let next = self.text.get(self.at + 1).copied();
        self.slots.push(match (self.open.last(), next) {
            (Some(&(Context::Single, start, _)), Some(b'\''))
            | (Some(&(Context::Double, start, _)), Some(b'"'))
                if start == self.at =>
            {
                (self.unquoted_as(true), true)
            }
            (Some((Context::Single, ..)), _) => (Quoting::Single, false),
            (Some((Context::Double, ..)), _) => (Quoting::Double, false),
            _ => (self.unquoted_as(false), false),
        });
        self.at += 1;
        Ok(())
    }

    /// For a slot that is bare, or alone in its quotes. Where bash takes one word, a list's second item would
    /// become a command, or an argument of one.
    fn unquoted_as(&self, has_quotes: bool) -> Quoting {
        let (before, head) = self.text[..self.at].split_at(self.word);
        let end = before.iter().rposition(|byte| !b" \t\\\n".contains(byte));
        let is_target = matches!(
            before[..end.map_or(0, |last| last + 1)],
            [.., b'<' | b'>'] | [.., b'<' | b'>', b'&' | b'|']
        );
        let is_in_longer_word = has_quotes && {
            let after = without_line_break(&self.text[self.at + 2..]).first();
            without_line_break(head).len() > 1
                || after.is_some_and(|byte| !separates_words(byte) && *byte != b'`')
        };
        match is_target || is_in_longer_word || head.contains(&b'=') || self.test.is_some() {
            true => Quoting::OneWord,
            false => Quoting::Bare,
        }
    }

    fn heredoc_delimiter(&mut self) -> Result<(), UnsafeSlot> {
        self.at += 2;
        self.at += self
            .line()
            .iter()
            .take_while(|byte| b"- \t".contains(byte))
            .count();
        let word: Vec<u8> = self
            .line()
            .iter()
            .copied()
            .take_while(|byte| !b" \t;&|<>()".contains(byte))
            .collect();
        self.skip(word.len(), "in a heredoc")?;
        self.heredocs.push_back(
            word.into_iter()
                .filter(|byte| !b"'\"\\".contains(byte))
                .collect(),
        );
        Ok(())
    }

    fn heredoc_bodies(&mut self) -> Result<(), UnsafeSlot> {
        self.at += 1;
        while let Some(delimiter) = self.heredocs.front().filter(|_| self.at < self.text.len()) {
            let line = self.line();
            let length = line.len();
            let ends = line.trim_ascii_start() == delimiter;
            self.skip(length + 1, "in a heredoc")?;
            if ends {
                self.heredocs.pop_front();
            }
        }
        Ok(())
    }

    /// The rest of the current line.
    fn line(&self) -> &[u8] {
        self.text[self.at..]
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default()
    }

    /// Passes over text that must hold no slot.
    fn skip(&mut self, length: usize, place: &'static str) -> Result<(), UnsafeSlot> {
        let end = self.text.len().min(self.at + length);
        if self.text[self.at..end].contains(&SLOT) {
            return Err(self.refuse(place));
        }
        self.at = end;
        Ok(())
    }

    fn enter(&mut self, context: Context, length: usize) {
        self.at += length;
        self.open.push((context, self.at, self.word));
        if matches!(context, Context::Subshell | Context::Backticks) {
            self.word = self.at;
        }
    }

    fn close(&mut self) {
        self.at += 1;
        if let Some((.., word)) = self.open.pop() {
            self.word = word;
        }
    }

    fn refuse(&self, place: &'static str) -> UnsafeSlot {
        UnsafeSlot {
            index: self.slots.len(),
            place,
        }
    }
}

fn ends_word(byte: &u8) -> bool {
    b" \t\n;&|()".contains(byte)
}

fn separates_words(byte: &u8) -> bool {
    ends_word(byte) || b"<>".contains(byte)
}

fn without_line_break(text: &[u8]) -> &[u8] {
    text.strip_prefix(b"\\\n").unwrap_or(text)
}

fn first_word(text: &[u8]) -> &[u8] {
    text.split(ends_word).next().unwrap_or_default()
}

/// Whether the arguments start with flags that have this letter.
fn has_flag(arguments: &[u8], letter: u8) -> bool {
    let words = arguments
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let mut flags = words.take_while(|word| word.starts_with(b"-"));
    flags.any(|flag| flag.contains(&letter))
}
