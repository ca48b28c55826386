//! The README's chart: each subject's cost as a bar beside OTP's, in SVG.

use std::fmt::{self, Display, Formatter};

use crate::report::Row;
use crate::subject::Subject;

const BARS: [(Subject, &str, &str); 6] = [
    (Subject::Rust, "Trapline, Rust", "#d9480f"),
    (Subject::Bytecode, "Trapline, bytecode", "#f59f00"),
    (Subject::Otp, "Erlang/OTP", "#495057"),
    (Subject::Actix, "actix", "#adb5bd"),
    (Subject::Kameo, "kameo", "#adb5bd"),
    (Subject::Ractor, "ractor", "#adb5bd"),
];
const COLUMNS: usize = 2;
const PANEL: (usize, usize) = (400, 150);
const LABEL: usize = 125;
const LONGEST_BAR: f64 = 200.0;
const LINE: usize = 18;

/// A panel for each workload that all the subjects run.
pub(crate) struct Chart<'a>(pub(crate) &'a [Row]);

impl Display for Chart<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let rows: Vec<_> = self.0.iter().filter(|row| row.workload.is_for_libraries()).collect();
        let (width, height) = (COLUMNS * PANEL.0, rows.len().div_ceil(COLUMNS) * PANEL.1 + 10);
        write!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" "#)?;
        writeln!(f, r#"font-family="sans-serif" font-size="12">"#)?;
        writeln!(f, "<title>Median costs. Shorter is better.</title>")?;
        writeln!(f, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
        for (at, row) in rows.into_iter().enumerate() {
            let (x, y) = (at % COLUMNS * PANEL.0, at / COLUMNS * PANEL.1);
            writeln!(f, r#"<g transform="translate({x} {y})">"#)?;
            panel(f, row)?;
            writeln!(f, "</g>")?;
        }
        writeln!(f, "</svg>")
    }
}

fn panel(f: &mut Formatter<'_>, Row { workload, costs }: &Row) -> fmt::Result {
    let bar = |(subject, name, colour)| Some((costs.get(&subject)?.median()?, name, colour));
    let bars: Vec<_> = BARS.into_iter().filter_map(bar).collect();
    let most = bars.iter().map(|bar| bar.0).fold(0.0, f64::max);
    let unit = workload.unit();
    writeln!(f, r#"<text x="{LABEL}" y="26" font-weight="bold">{workload}, in {unit}</text>"#)?;
    for (at, (cost, name, colour)) in bars.into_iter().enumerate() {
        let (y, length) = (36 + at * LINE, cost / most * LONGEST_BAR);
        let (left, right, base) = (LABEL - 6, LABEL as f64 + length + 5.0, y + 11);
        writeln!(f, r#"<text x="{left}" y="{base}" text-anchor="end">{name}</text>"#)?;
        writeln!(
            f,
            r#"<rect x="{LABEL}" y="{y}" width="{length:.1}" height="14" fill="{colour}"/>"#
        )?;
        writeln!(f, r#"<text x="{right:.1}" y="{base}">{cost:.0}</text>"#)?;
    }
    Ok(())
}
