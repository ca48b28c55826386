//! What is shown, and what the keys do to it.

use std::time::Instant;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::poller::Report;
use super::snapshot::Snapshot;
use crate::cli::ps::Sort;

/// The panes, from the top of the screen down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pane {
    Schedulers,
    Peers,
    Processes,
}

impl Pane {
    pub(super) const ALL: [Self; 3] = [Self::Schedulers, Self::Peers, Self::Processes];
}

pub(super) struct View {
    pub(super) node: String,
    pub(super) snapshot: Option<Box<Snapshot>>,
    pub(super) outage: Option<Outage>,
    pub(super) paused: bool,
    pub(super) sort: Sort,
    /// The pane that scrolls, and gets the most room.
    pub(super) focus: Pane,
    /// The focused pane's first visible row, and how many rows fit. Drawing keeps both within bounds.
    pub(super) scroll: usize,
    pub(super) page: usize,
}

pub(super) struct Outage {
    pub(super) since: Instant,
    pub(super) why: String,
}

#[must_use]
#[derive(Debug, PartialEq, Eq)]
pub(super) enum AfterKey {
    Stay,
    Quit,
}

impl View {
    pub(super) fn new(node: &str, sort: Sort) -> Self {
        Self {
            node: node.to_owned(),
            snapshot: None,
            outage: None,
            paused: false,
            sort,
            focus: Pane::Processes,
            scroll: 0,
            page: 1,
        }
    }

    pub(super) fn update(&mut self, report: Report) {
        match report {
            Report::Snapshot(snapshot) => {
                self.outage = None;
                if !self.paused {
                    self.node.clone_from(&snapshot.survey.counters.status.name);
                    self.snapshot = Some(snapshot);
                }
            }
            Report::Lost(why) => {
                let since = self.outage.take().map_or_else(Instant::now, |outage| outage.since);
                self.outage = Some(Outage { since, why });
            }
        }
    }

    pub(super) fn press(&mut self, key: KeyEvent) -> AfterKey {
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Char('c') if control => return AfterKey::Quit,
            _ if control => {}
            KeyCode::Char('q') | KeyCode::Esc => return AfterKey::Quit,
            KeyCode::Char('r') => self.sort_by(Sort::Reductions),
            KeyCode::Char('u') => self.sort_by(Sort::Queue),
            KeyCode::Char('m') => self.sort_by(Sort::Memory),
            KeyCode::Char('p' | ' ') => self.paused = !self.paused,
            KeyCode::Tab => self.move_focus(1),
            KeyCode::BackTab => self.move_focus(Pane::ALL.len() - 1),
            KeyCode::Up | KeyCode::Char('k') => self.scroll = self.scroll.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.scroll = self.scroll.saturating_add(1),
            KeyCode::PageUp => self.scroll = self.scroll.saturating_sub(self.page),
            KeyCode::PageDown => self.scroll = self.scroll.saturating_add(self.page),
            KeyCode::Home => self.scroll = 0,
            KeyCode::End => self.scroll = usize::MAX,
            _ => {}
        }
        AfterKey::Stay
    }

    fn sort_by(&mut self, sort: Sort) {
        (self.sort, self.focus, self.scroll) = (sort, Pane::Processes, 0);
    }

    fn move_focus(&mut self, steps: usize) {
        self.focus = Pane::ALL[(self.focus as usize + steps) % Pane::ALL.len()];
        self.scroll = 0;
    }
}
