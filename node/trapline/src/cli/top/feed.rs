//! Surveying the node, and finding it again when it has gone.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};
use trapline_dist::admin::{Client, Error};

use super::Top;
use super::picture::{Picture, Survey};
use crate::NodeBuilder;
use crate::cli::admin;

/// How many processes the node sends for each order.
pub(super) const LEADERS: u32 = 200;
/// The pause is at least this many times the length of a survey, to spare a huge node. The shorter
/// of the last two counts, so that one hiccup doesn't freeze the view.
const REST: u32 = 10;
/// A node is also slow when it is overloaded, which is when someone wants to watch it.
const LONGEST_REST: Duration = Duration::from_secs(5);
/// Rates need two surveys, so the second comes early.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(1);

pub(super) enum Report {
    Picture(Box<Picture>),
    /// Why there is none.
    Lost(String),
}

pub(super) struct Feed<'a> {
    pub(super) flags: &'a Top,
    pub(super) defaults: &'a NodeBuilder,
    pub(super) reports: mpsc::UnboundedSender<Report>,
    pub(super) paused: watch::Receiver<bool>,
}

impl Feed<'_> {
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
        let mut surveys = client.surveys(LEADERS).await?;
        let (mut last_vitals, mut last_length) = (None, None);
        loop {
            let start = Instant::now();
            let survey: Survey = surveys.next().await?;
            let length = start.elapsed();
            let pause = match last_length.replace(length) {
                None => FIRST_PAUSE,
                Some(last) => self.flags.interval.max(LONGEST_REST.min(REST * length.min(last))),
            };
            let before = last_vitals.replace(survey.vitals.clone());
            let _ = self.reports.send(Report::Picture(Box::new(Picture { survey, before })));
            tokio::select! {
                error = surveys.lost() => return Err(error),
                () = self.rest(pause) => {}
            }
        }
    }

    async fn rest(&mut self, pause: Duration) {
        sleep(pause).await;
        let _ = self.paused.wait_for(|paused| !paused).await;
    }
}
