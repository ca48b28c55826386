//! Laying the view out on a screen of any size.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};

use super::format::{count, size, time};
use super::panes;
use super::table::Table;
use super::view::{Outage, Pane, View};
use crate::escape::one_line;

/// With fewer lines for the panes, only the one in focus is shown.
const LINES_FOR_ALL: u16 = 13;

pub(super) fn draw(frame: &mut Frame<'_>, view: &mut View) {
    let screen = frame.area();
    let banner = view.outage.as_ref().map(banner);
    // Wrapping at words may take a line more than the length alone would.
    let banner_lines = banner.as_ref().map_or(0, |text| match text.width() {
        width if width <= screen.width.into() => 1,
        width => (width / usize::from(screen.width.max(1)) + 2).min(4) as u16,
    });
    let footer_lines = u16::from(screen.height > 4);
    let parts = [Length(1), Length(banner_lines), Fill(1), Length(footer_lines)];
    let [top, alert, body, bottom] = Layout::vertical(parts).areas(screen);

    frame.render_widget(title(view, top.width), top);
    if let Some(text) = banner {
        let text = Paragraph::new(text).wrap(Wrap { trim: true });
        frame.render_widget(text.white().on_red().bold(), alert);
    }
    let position = draw_panes(frame, body, view);
    frame.render_widget(footer(view, position, bottom.width), bottom);
}

fn banner(Outage { since, why }: &Outage) -> Line<'static> {
    let since = time(since.elapsed().as_secs());
    format!("No contact for {since}, trying again: {}", one_line(why)).into()
}

fn title(view: &View, width: u16) -> Line<'static> {
    let mut parts = vec![vec![one_line(&view.node).bold()]];
    if view.paused {
        parts.insert(0, vec![" PAUSED ".black().on_yellow()]);
    }
    if let Some(snapshot) = &view.snapshot {
        let counters = &snapshot.survey.counters;
        let figures = [
            ("processes ", Some(count(counters.status.processes))),
            ("memory ", counters.resident_memory.map(size)),
            ("up ", Some(time(counters.status.uptime_ms / 1000))),
            ("interval ", snapshot.seconds().map(|seconds| format!("{seconds:.1}s"))),
        ];
        let labelled = |(label, figure): (&'static str, Option<String>)| {
            Some(vec![label.into(), figure?.bold()])
        };
        parts.extend(figures.into_iter().filter_map(labelled));
    }
    as_many_as_fit(parts, width)
}

fn footer(view: &View, position: Option<String>, width: u16) -> Line<'static> {
    let keys = [
        ("q", " quit"),
        ("r", " reductions"),
        ("u", " queue"),
        ("m", " memory"),
        ("p", if view.paused { " resume" } else { " pause" }),
        ("tab", " pane"),
    ];
    let mut parts: Vec<_> = keys.map(|(key, does)| vec![key.cyan().bold(), does.into()]).into();
    parts.extend(position.map(|position| vec!["↑↓ ".cyan().bold(), position.into()]));
    as_many_as_fit(parts, width)
}

/// Joins the first part and as many of the next as fit whole.
fn as_many_as_fit(parts: Vec<Vec<Span<'static>>>, width: u16) -> Line<'static> {
    let mut parts = parts.into_iter();
    let mut line = Line::from(parts.next().unwrap_or_default());
    for part in parts {
        if line.width() + 2 + part.iter().map(Span::width).sum::<usize>() > width.into() {
            break;
        }
        line.push_span("  ");
        line.extend(part);
    }
    line
}

/// Returns which rows of the pane in focus are on the screen, unless all are.
fn draw_panes(frame: &mut Frame<'_>, area: Rect, view: &mut View) -> Option<String> {
    let snapshot = view.snapshot.as_deref()?;
    let tables = [
        panes::schedulers(snapshot),
        panes::peers(snapshot),
        panes::processes(snapshot, view.sort),
    ];
    let heights = heights(&tables, view.focus, area.height);
    let mut position = None;
    let mut next_line = area.y;
    for ((pane, table), height) in Pane::ALL.into_iter().zip(&tables).zip(heights) {
        if height == 0 {
            continue;
        }
        let area = Rect { y: next_line, height, ..area };
        next_line += height + 1;
        let (room, len) = (usize::from(height - 1), table.len());
        if pane == view.focus {
            view.page = room;
            view.scroll = view.scroll.min(len.saturating_sub(room));
            let rows = view.scroll..len.min(view.scroll + room);
            position = describe(&rows, len);
            table.draw(frame, area, Style::new().black().on_cyan(), rows, "");
        } else {
            let shown = if len > room { room.saturating_sub(1) } else { len };
            let remark = format!("and {} more", len - shown);
            table.draw(frame, area, Style::new().reversed(), 0..shown, &remark);
        }
    }
    if view.outage.is_some() {
        frame.buffer_mut().set_style(area, Style::new().dim());
    }
    position
}

fn describe(rows: &Range<usize>, len: usize) -> Option<String> {
    (rows.len() < len).then(|| format!("{}-{}/{len}", rows.start + 1, rows.end))
}

/// The lines for each pane with its heading, of `lines` in all with a gap between panes.
fn heights(tables: &[Table; 3], focus: Pane, lines: u16) -> [u16; 3] {
    let wanted = |pane: Pane| u16::try_from(1 + tables[pane as usize].len().max(1));
    let wanted = |pane| wanted(pane).unwrap_or(u16::MAX);
    if lines < LINES_FOR_ALL {
        return Pane::ALL.map(|pane| if pane == focus { lines } else { 0 });
    }
    let mut heights = Pane::ALL.map(|pane| wanted(pane).min(lines / 4));
    // What is left over goes to the pane in focus, and then to the processes.
    for pane in [focus, Pane::Processes, Pane::Peers, Pane::Schedulers] {
        let spare = lines - 2 - heights.iter().sum::<u16>();
        heights[pane as usize] = wanted(pane).min(heights[pane as usize] + spare);
    }
    heights
}
