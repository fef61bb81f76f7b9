//! CSV, as spreadsheets save it and as they can safely open it.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use indexmap::IndexSet;
use serde_json::{Map, Value};
use skillrun_grammar::text_of;

use super::file::read_bytes;

const MAX_MIB: u64 = 16;
/// The likeliest first.
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// A row below the header.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub line: usize,
    /// Each column's name and text.
    pub cells: Vec<(String, String)>,
}

/// A row of the file that is not empty, with its cells trimmed.
struct Line {
    number: usize,
    cells: Vec<String>,
    /// A quote is left open, so that a cell has taken in the lines below.
    has_open_quote: bool,
}

/// The rows of a file. An error starts with the path, and the line if there is one.
pub fn read(path: &Path) -> Result<Vec<Row>, String> {
    let bytes = read_bytes(path, MAX_MIB).map_err(|error| error.to_string())?;
    let path = path.display();
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err(format!(
            "{path}: the file is not UTF-8 text; save it as \"CSV UTF-8\""
        ));
    }
    parse(&text).map_err(|(line, cause)| format!("{path}:{line}: {cause}"))
}

/// An error has its line.
fn parse(text: &str) -> Result<Vec<Row>, (usize, String)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Excel's first line `sep=;` names the separator.
    let (separator, text) = match text.as_bytes() {
        [b's', b'e', b'p', b'=', separator, b'\n', ..] => (*separator, &text[5..]),
        _ => (separator_of(&text), text.as_str()),
    };
    let lines = split(text, separator);
    if let Some(line) = lines.iter().find(|line| line.has_open_quote) {
        return Err((line.number, "a quote is never closed".to_owned()));
    }
    let columns: BTreeSet<_> = lines.iter().flat_map(Line::filled).collect();
    let is_title = |line: &&Line| columns.len() > 1 && line.filled().eq(columns.first().copied());
    let mut lines = lines.iter().skip_while(is_title);
    let header = lines
        .next()
        .ok_or((1, "the file has no header".to_owned()))?;
    let names = names(header)?;
    lines.map(|line| row(line, &names, header.number)).collect()
}

/// The separator that gives the most lines one number of cells, above one.
fn separator_of(text: &str) -> u8 {
    let regularity = |separator: &u8| {
        let mut widths = HashMap::new();
        for line in split(text, *separator)
            .iter()
            .filter(|line| line.cells.len() > 1)
        {
            *widths.entry(line.cells.len()).or_insert(0) += 1;
        }
        widths
            .into_iter()
            .map(|(width, lines)| (lines, width))
            .max()
    };
    let present = SEPARATORS
        .into_iter()
        .filter(|separator| text.as_bytes().contains(separator));
    let candidates: Vec<_> = present.map(|it| (regularity(&it), it)).collect();
    let lines = split(text, b',').len();
    // A separator that splits few of the lines is text in a file of one column.
    let common = candidates
        .into_iter()
        .rev()
        .filter(|(found, _)| found.is_some_and(|(split, _)| split * 2 > lines));
    common
        .max_by_key(|(found, _)| *found)
        .map_or(b',', |(_, separator)| separator)
}

fn split(text: &str, separator: u8) -> Vec<Line> {
    let mut reader = ::csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut lines = Vec::new();
    let mut record = ::csv::StringRecord::new();
    let mut start = reader.position().clone();
    while reader.read_record(&mut record).unwrap_or_default() {
        let end = reader.position().clone();
        let written = &text[start.byte() as usize..end.byte() as usize];
        // A record starts before the blank lines that lead up to it.
        let blank = written.bytes().take_while(|&byte| byte == b'\n').count();
        lines.push(Line {
            number: start.line() as usize + blank,
            cells: record.iter().map(|cell| cell.trim().to_owned()).collect(),
            has_open_quote: record
                .iter()
                .any(|cell| cell.contains('\n') && !is_quoted_whole(cell, written)),
        });
        start = end;
    }
    lines.retain(|line| line.filled().next().is_some());
    lines
}

/// The reader forgives text after a closing quote, so it takes a later cell's opening quote to close an open one.
fn is_quoted_whole(cell: &str, record: &str) -> bool {
    let opened = format!("\"{}", cell.trim_end().replace('"', "\"\""));
    let mut rests = record.split(&opened).skip(1);
    opened == "\"" || rests.any(|rest| rest.trim_start().starts_with('"'))
}

impl Line {
    /// The positions of the cells that hold something.
    fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cells[column].is_empty())
    }
}

/// Each named column's position and name.
fn names(header: &Line) -> Result<Vec<(usize, &String)>, (usize, String)> {
    let mut seen = IndexSet::new();
    let named = header
        .filled()
        .map(|column| (column, &header.cells[column]));
    named
        .map(|(column, name)| match seen.insert(name) {
            true => Ok((column, name)),
            false => Err((header.number, format!("two columns are named `{name}`"))),
        })
        .collect()
}

fn row(line: &Line, names: &[(usize, &String)], header: usize) -> Result<Row, (usize, String)> {
    let is_named = |column: &usize| {
        names
            .binary_search_by_key(column, |(named, _)| *named)
            .is_ok()
    };
    if let Some(column) = line.filled().find(|column| !is_named(column)) {
        let cause = format!(
            "column {} has no name in the header, which was taken to be line {header}; name it, or put quotes around a cell that holds the separator",
            column + 1
        );
        return Err((line.number, cause));
    }
    // Nothing tells which cell of a short row is the missing one.
    let cell = |&(column, name): &(usize, &String)| match line.cells.get(column) {
        Some(text) => Ok((name.clone(), text.clone())),
        None => Err((
            line.number,
            format!(
                "this line ends before the column `{name}`; an empty cell needs its separator too"
            ),
        )),
    };
    Ok(Row {
        line: line.number,
        cells: names.iter().map(cell).collect::<Result<_, _>>()?,
    })
}

/// The records under a header of all their fields. No text becomes a formula.
pub fn text(records: &[&Map<String, Value>]) -> Result<String, String> {
    let names: IndexSet<_> = records.iter().flat_map(|record| record.keys()).collect();
    if names.is_empty() {
        return Ok(String::new());
    }
    let header = names.iter().map(|name| inert((*name).clone())).collect();
    let cell = |record: &Map<_, _>, name: &String| {
        inert(record.get(name).map(text_of).unwrap_or_default())
    };
    let rows = records
        .iter()
        .map(|record| names.iter().map(|name| cell(record, name)).collect());
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    for row in std::iter::once::<Vec<_>>(header).chain(rows) {
        writer
            .write_record(row)
            .map_err(|error| error.to_string())?;
    }
    let bytes = writer.into_inner().map_err(|error| error.to_string())?;
    String::from_utf8(bytes).map_err(|error| error.to_string())
}

/// With an apostrophe before what a spreadsheet would compute. A plain number is safe.
fn inert(text: String) -> String {
    let could_compute =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_number = text.starts_with('-') && text.parse::<f64>().is_ok_and(f64::is_finite);
    match could_compute && !is_number {
        true => format!("'{text}"),
        false => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cells(text: &str) -> Vec<Vec<(String, String)>> {
        parse(text)
            .unwrap()
            .into_iter()
            .map(|row| row.cells)
            .collect()
    }

    #[test]
    fn a_file_as_a_spreadsheet_saves_it_has_the_rows_of_a_clean_one() {
        let clean = cells("id,note\n1,\"a, b\"\n2,\n");
        for saved in [
            "id;note\r\n1;a, b\r\n2;\r\n",
            "id\tnote\r1\ta, b\r2\t",
            "sep=|\nid|note\n1|a, b\n2|\n",
            "Tickets\n\nid,note\n1,\"a, b\"\n\n2,\n",
            "Tickets, March;;\n;;\n id ; note ;\n1;a, b;\n;;\n2;;\n;;\n",
            ",id,note\n,1,\"a, b\"\n,2,\n",
        ] {
            assert_eq!(cells(saved), clean, "{saved:?}");
        }
        assert_eq!(cells("host\na;b\nc\nd\n").len(), 3);
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_line() {
        for (text, line, cause) in [
            ("a,b\n\n1,2,3\n4,5\n", 3, "column 3 has no name"),
            (",b,c\n1,2,3\n", 2, "column 1 has no name"),
            ("a,b\n1,2\n3,4\nTotal\n", 4, "ends before the column `b`"),
            ("a,a\n1,2\n", 1, "two columns"),
            ("a,b\n1,\"x\n2,y\n", 2, "never closed"),
            ("a,b\n1,\"x\n2,\"\"\n3,y\n", 2, "never closed"),
            ("a;b\n1;\"x\n2;\"y\"\n3;z\n", 2, "never closed"),
            ("\n", 1, "no header"),
        ] {
            let (found, message) = parse(text).unwrap_err();
            assert!(
                found == line && message.contains(cause),
                "{text:?}: {found}: {message}"
            );
        }
    }

    #[test]
    fn written_text_is_never_a_formula() {
        let records = [
            json!({"=a": "=1+1", "n": -5}),
            json!({"=a": " @x,y", "n": "-2+3"}),
        ];
        let records: Vec<_> = records.iter().filter_map(Value::as_object).collect();
        assert_eq!(
            text(&records).unwrap(),
            "'=a,n\n'=1+1,-5\n\"' @x,y\",'-2+3\n"
        );
    }

    #[test]
    fn what_is_written_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut cell = || {
                (0..4)
                    .filter_map(|_| rng.choice(['a', ',', ';', '|', '\t', '"', '\n', ' ', 'é']))
                    .collect::<String>()
            };
            let records: Vec<_> = (0..3)
                .map(|_| json!({"a": format!("<{}>", cell()), "b": format!("<{}>", cell())}))
                .collect();
            let written = text(
                &records
                    .iter()
                    .filter_map(Value::as_object)
                    .collect::<Vec<_>>(),
            )
            .unwrap();
            let read: Vec<Value> = cells(&written).into_iter().map(Value::from_iter).collect();
            assert_eq!(read, records, "{written:?}");
        }
    }
}
