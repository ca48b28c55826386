//! A table that fits itself to the screen: first it shortens text, and then it drops columns.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::{Alignment, Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{self, Row};

use crate::escape::one_line;

const GAP: usize = 2;
/// Text is cut shorter than this only when no column is left to drop.
const READABLE: usize = 14;

pub(super) struct Column {
    heading: String,
    /// The least width, which keeps the table still as its numbers change.
    width: usize,
    is_number: bool,
    /// On a narrow screen the column with the highest is dropped first, and one with zero never.
    drop_order: u8,
}

impl Column {
    pub(super) fn text(heading: &str, width: usize, drop_order: u8) -> Self {
        let width = width.max(Span::raw(heading).width());
        Self { heading: heading.to_owned(), width, is_number: false, drop_order }
    }

    pub(super) fn number(heading: &str, width: usize, drop_order: u8) -> Self {
        Self { is_number: true, ..Self::text(heading, width, drop_order) }
    }
}

pub(super) struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<Span<'static>>>,
    /// What stands in for the rows when there are none.
    empty: &'static str,
}

impl Table {
    pub(super) fn new<const N: usize>(
        columns: [Column; N],
        rows: impl Iterator<Item = [Span<'static>; N]>,
        empty: &'static str,
    ) -> Self {
        let escaped = |cell: Span<'_>| Span::styled(one_line(&cell.content), cell.style);
        let rows = rows.map(|row| row.map(escaped).into()).collect();
        Self { columns: columns.into(), rows, empty }
    }

    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// Draws the headings and `rows`, and then `remark`.
    pub(super) fn draw(
        &self,
        frame: &mut Frame<'_>,
        area: Rect,
        headings: Style,
        rows: Range<usize>,
        remark: &str,
    ) {
        let shown = self.fit(area.width.into());
        let row = |cells: &[Span<'_>]| {
            Row::new(shown.iter().map(|&(index, width)| {
                let is_number = self.columns[index].is_number;
                let side = if is_number { Alignment::Right } else { Alignment::Left };
                Line::from(clip(&cells[index], width)).alignment(side)
            }))
        };
        let header: Vec<_> = self.columns.iter().map(|c| Span::raw(c.heading.as_str())).collect();
        let widths = shown.iter().map(|&(_, width)| Constraint::Length(width as u16));
        let below = area.rows().nth(1 + rows.len());
        let table = widgets::Table::new(self.rows[rows].iter().map(|cells| row(cells)), widths);
        frame.render_widget(
            table.header(row(&header).style(headings)).column_spacing(GAP as u16),
            area,
        );
        if let Some(below) = below {
            let remark = if self.rows.is_empty() { self.empty } else { remark };
            frame.render_widget(Line::styled(remark, Style::new().dim()), below);
        }
    }

    /// The index and the width of each column that there is room for.
    fn fit(&self, room: usize) -> Vec<(usize, usize)> {
        let natural = |(index, column): (usize, &Column)| {
            (index, self.rows.iter().map(|row| row[index].width()).fold(column.width, usize::max))
        };
        let mut shown: Vec<_> = self.columns.iter().enumerate().map(natural).collect();
        let cut = |(index, width): (usize, usize), most: usize| {
            (index, if self.columns[index].is_number { width } else { width.min(most) })
        };
        let fits = |shown: &[(usize, usize)], most| {
            shown.iter().map(|&column| cut(column, most).1 + GAP).sum::<usize>() <= room + GAP
        };
        while !fits(&shown, READABLE)
            && let Some(drop_order @ 1..) =
                shown.iter().map(|&(at, _)| self.columns[at].drop_order).max()
        {
            shown.retain(|&(index, _)| self.columns[index].drop_order < drop_order);
        }
        let most = (1..=room).rfind(|&most| fits(&shown, most)).unwrap_or(1);
        shown.into_iter().map(|column| cut(column, most)).collect()
    }
}

/// Ends text that is too wide with an ellipsis.
fn clip(cell: &Span<'_>, width: usize) -> Span<'static> {
    if cell.width() <= width {
        return Span::styled(cell.content.to_string(), cell.style);
    }
    let mut used = 0;
    let kept = cell.styled_graphemes(Style::new()).map(|grapheme| grapheme.symbol);
    let kept = kept.take_while(|symbol| {
        used += Span::raw(*symbol).width();
        used < width
    });
    Span::styled(kept.chain(["…"]).collect::<String>(), cell.style)
}
