//! The terminal, for as long as `top` has it.

use std::io::{self, IsTerminal};
use std::mem::ManuallyDrop;
use std::thread;

use ratatui::crossterm::event::{self, Event};
use ratatui::{DefaultTerminal, Frame};
use tokio::sync::mpsc;

/// Puts the terminal back as it was when it is dropped.
pub(super) struct Screen {
    /// ratatui's `Drop` prints its errors, which panics if the terminal has closed.
    terminal: ManuallyDrop<DefaultTerminal>,
    events: mpsc::Receiver<io::Result<Event>>,
}

impl Screen {
    pub(super) fn is_available() -> bool {
        io::stdout().is_terminal()
    }

    pub(super) fn open() -> io::Result<Self> {
        let terminal = ratatui::try_init().inspect_err(|_| drop(ratatui::try_restore()))?;
        let (sender, events) = mpsc::channel(1);
        let screen = Self { terminal: ManuallyDrop::new(terminal), events };
        thread::Builder::new()
            .spawn(move || while sender.blocking_send(event::read()).is_ok() {})?;
        Ok(screen)
    }

    pub(super) fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.terminal.draw(draw).map(drop)
    }

    /// The next key or change of size.
    pub(super) async fn event(&mut self) -> io::Result<Event> {
        self.events.recv().await.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.terminal.show_cursor();
        let _ = ratatui::try_restore();
    }
}
