//! `top`: a live view of a node.
//!
//! [`poller`] surveys the node, [`view`] holds what is shown and takes the keys, and [`draw`] puts
//! that on the [`screen`].

mod draw;
mod format;
mod panes;
mod poller;
mod screen;
mod snapshot;
mod table;
#[cfg(test)]
mod tests;
mod view;

use std::io;
use std::pin::pin;
use std::time::Duration;

use clap::Args;
use ratatui::crossterm::event::Event;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use self::poller::Poller;
use self::screen::Screen;
use self::view::{AfterKey, View};
use super::args::Target;
use super::ps::Sort;
use super::{Failure, admin};
use crate::NodeBuilder;

/// Even a paused view is drawn this often, which is how it notices that its terminal has gone.
const REDRAW: Duration = Duration::from_secs(1);

#[derive(Debug, Args)]
pub(super) struct Top {
    #[command(flatten)]
    target: Target,
    /// What to sort the processes by at first
    #[arg(long, value_name = "BY", default_value = "reductions")]
    sort: Sort,
    /// The time between updates
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = interval)]
    interval: Duration,
}

fn interval(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(100)..=Duration::from_secs(60 * 60);
    let interval = humantime::parse_duration(text).ok().filter(|time| allowed.contains(time));
    interval.ok_or_else(|| "expected a time from 100ms to 1h, such as 2s".to_owned())
}

pub(super) async fn top(flags: &Top, defaults: &NodeBuilder) -> Result<(), Failure> {
    if !Screen::is_available() {
        return Err(Failure::new(
            "top needs a terminal, and stdout is not one; for text, try \
             `ps NODE --sort reductions --limit 20` or `status NODE`",
        ));
    }
    let client = admin::connect(&flags.target, defaults).await?;
    let mut view = View::new(client.node(), flags.sort);
    let (reports, mut updates) = mpsc::unbounded_channel();
    let (pause, paused) = watch::channel(false);
    let poller = Poller { flags, defaults, reports, paused };

    let (mut poller, mut signalled) = (pin!(poller.run(client)), pin!(any_signal()?));
    let unusable = |error| Failure::new(format!("cannot use the terminal: {error}"));
    let mut screen = Screen::open().map_err(unusable)?;
    loop {
        screen.draw(|frame| draw::draw(frame, &mut view)).map_err(unusable)?;
        tokio::select! {
            () = &mut signalled => return Ok(()),
            never = &mut poller => match never {},
            Some(report) = updates.recv() => view.update(report),
            event = screen.event() => {
                if let Event::Key(key) = event.map_err(unusable)?
                    && view.press(key) == AfterKey::Quit
                {
                    return Ok(());
                }
                pause.send_replace(view.paused);
            }
            () = sleep(REDRAW) => {}
        }
    }
}

/// Takes over the signals that would end the program with the terminal still raw.
fn any_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut term, mut int) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (mut hup, mut quit) = (signal(SignalKind::hangup())?, signal(SignalKind::quit())?);
    Ok(async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = int.recv() => {}
            _ = hup.recv() => {}
            _ = quit.recv() => {}
        }
    })
}
