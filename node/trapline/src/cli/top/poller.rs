//! Polling the node for surveys, and connecting again when it has gone.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};
use trapline_dist::admin::{Client, Error};

use super::Top;
use super::snapshot::{Snapshot, Survey};
use crate::NodeBuilder;
use crate::cli::admin;

/// How many processes the node sends for each sort order.
pub(super) const TOP_PROCESSES: u32 = 200;
/// The pause is at least this many times the length of a survey, to spare a huge node. The shorter
/// of the last two counts, so that one hiccup doesn't freeze the view.
const PAUSE_FACTOR: u32 = 10;
/// Caps that longer pause, since an overloaded node is slow too, and most needs watching.
const LONGEST_EXTRA_PAUSE: Duration = Duration::from_secs(5);
/// Rates need two surveys, so the second comes early.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(1);

pub(super) enum Report {
    Snapshot(Box<Snapshot>),
    /// Why the node can't be reached.
    Lost(String),
}

pub(super) struct Poller<'a> {
    pub(super) flags: &'a Top,
    pub(super) defaults: &'a NodeBuilder,
    pub(super) reports: mpsc::UnboundedSender<Report>,
    pub(super) paused: watch::Receiver<bool>,
}

impl Poller<'_> {
    pub(super) async fn run(mut self, client: Client) -> Infallible {
        let mut connected = Ok(client);
        loop {
            let why = match connected {
                Ok(client) => {
                    let Err(error) = self.follow(&client).await;
                    error.to_string()
                }
                Err(why) => why,
            };
            let _ = self.reports.send(Report::Lost(why));
            sleep(RETRY).await;
            let attempt = admin::connect(&self.flags.target, self.defaults).await;
            connected = attempt.map_err(|failure| failure.message);
        }
    }

    async fn follow(&mut self, client: &Client) -> Result<Infallible, Error> {
        let mut surveys = client.surveys(TOP_PROCESSES).await?;
        let (mut last_counters, mut last_length) = (None, None);
        loop {
            let start = Instant::now();
            let survey: Survey = surveys.next().await?;
            let length = start.elapsed();
            let pause = match last_length.replace(length) {
                None => FIRST_PAUSE,
                Some(last) => self
                    .flags
                    .interval
                    .max(LONGEST_EXTRA_PAUSE.min(PAUSE_FACTOR * length.min(last))),
            };
            let before = last_counters.replace(survey.counters.clone());
            let _ = self.reports.send(Report::Snapshot(Box::new(Snapshot { survey, before })));
            tokio::select! {
                error = surveys.lost() => return Err(error),
                () = self.wait(pause) => {}
            }
        }
    }

    async fn wait(&mut self, pause: Duration) {
        sleep(pause).await;
        let _ = self.paused.wait_for(|paused| !paused).await;
    }
}
