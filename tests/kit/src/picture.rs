//! A terminal's screen as an SVG picture.

use std::fmt::Write;

use vt100::{Cell, Color, Screen};

/// In pixels.
const CELL_WIDTH: f64 = 8.4;
const CELL_HEIGHT: f64 = 19.0;
const MARGIN: f64 = 16.0;
const BACKGROUND: &str = "#16181d";
/// The eight basic colours. The last is also the default.
const COLOURS: [&str; 8] = [
    "#5c6370", "#f47f87", "#8fd18a", "#e8c77b", "#6cb6ff", "#d8a0f0", "#62cbd8", "#dde1e8",
];

#[derive(Clone, Copy, PartialEq)]
struct Look {
    colour: &'static str,
    is_bold: bool,
    is_dim: bool,
    is_inverse: bool,
}

impl Look {
    fn of(cell: &Cell) -> Self {
        let index = match cell.fgcolor() {
            Color::Idx(index) => usize::from(index % 8),
            _ => 7,
        };
        Self {
            colour: COLOURS[index],
            is_bold: cell.bold(),
            is_dim: cell.dim(),
            is_inverse: cell.inverse(),
        }
    }
}

/// Each run of cells is placed by its column, so the picture lines up in any monospaced font.
pub fn svg(screen: &Screen) -> String {
    let columns = screen.size().1.get();
    let rows: Vec<_> = screen.rows(0, columns).collect();
    let used = rows
        .iter()
        .rposition(|row| !row.trim().is_empty())
        .map_or(0, |last| last + 1);
    let width = f64::from(columns) * CELL_WIDTH + 2.0 * MARGIN;
    let height = used as f64 * CELL_HEIGHT + 2.0 * MARGIN;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" viewBox=\"0 0 {width:.0} {height:.0}\" \
         font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"14\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"{BACKGROUND}\"/>\n"
    );
    for row in 0..used as u16 {
        let cells: Vec<_> = (0..columns)
            .filter_map(|column| screen.cell(row, column))
            .collect();
        let mut column = 0;
        for run in cells
            .chunk_by(|a, b| Look::of(a) == Look::of(b) && a.has_contents() == b.has_contents())
        {
            draw(&mut svg, run, row, column);
            column += run.len();
        }
    }
    svg + "</svg>\n"
}

fn draw(svg: &mut String, cells: &[&Cell], row: u16, column: usize) {
    let Look {
        colour,
        is_bold,
        is_dim,
        is_inverse,
    } = Look::of(cells[0]);
    let x = MARGIN + column as f64 * CELL_WIDTH;
    let top = MARGIN + f64::from(row) * CELL_HEIGHT;
    let width = cells.len() as f64 * CELL_WIDTH;
    let text: String = cells.iter().map(|cell| cell.contents()).collect();
    if is_inverse {
        writeln!(svg, "<rect x=\"{x:.1}\" y=\"{top}\" width=\"{width:.1}\" height=\"{CELL_HEIGHT}\" fill=\"{colour}\"/>").unwrap();
    }
    if text.trim().is_empty() {
        return;
    }
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace(' ', "\u{a0}");
    let fill = if is_inverse { BACKGROUND } else { colour };
    let weight = if is_bold { " font-weight=\"bold\"" } else { "" };
    let opacity = if is_dim { " opacity=\"0.6\"" } else { "" };
    let y = top + 14.0;
    writeln!(svg, "<text x=\"{x:.1}\" y=\"{y}\" textLength=\"{width:.1}\" fill=\"{fill}\"{weight}{opacity}>{text}</text>").unwrap();
}
