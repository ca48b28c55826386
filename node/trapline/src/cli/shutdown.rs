//! How `start` and `run` end: the node stops, and then the log is written out.

use std::future;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use trapline_runtime::internal::trapline::Stop;

use tokio::time::{Instant, sleep, sleep_until};
use tracing::{info, warn};
use trapline_runtime::internal::trapline::core;

use super::signals::Signals;
use super::{Failure, systemd};
use crate::logging::Logger;
use crate::{Draining, Node};

/// How long a stop may still take after a second signal, so that peers can be told of it.
const FORCED_STOP_TIMEOUT: Duration = Duration::from_millis(100);
/// How long the log is still flushed after a deadline or a second signal, so that it can say what
/// was lost.
const FORCED_FLUSH_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) struct Stopper {
    signals: Arc<Signals>,
    /// When `stop_timeout` runs out.
    deadline: OnceLock<Instant>,
}

impl Stopper {
    /// Installs the signal handlers.
    pub(super) fn new() -> Result<Self, Failure> {
        Ok(Self { signals: Signals::install()?, deadline: OnceLock::new() })
    }

    /// Does `work` until it ends, a signal comes or someone stops the node, and leaves it stopped.
    pub(super) async fn until_stopped(
        &self,
        node: &Node,
        work: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(), Failure> {
        let outcome = tokio::select! {
            biased;
            () = Draining::of(node) => Ok(()),
            signal = self.signals.first() => {
                info!(target: "trapline", %signal, "stopping");
                Ok(())
            }
            outcome = work => outcome,
        };
        systemd::stopping();
        let timeout = core(node).settings.stop_timeout;
        if let Some(deadline) = timeout.and_then(|timeout| Instant::now().checked_add(timeout)) {
            self.deadline.get_or_init(|| deadline);
        }
        let mut why = match timeout {
            Some(_) => "stop_timeout ran out, or a reader stalled",
            None => "a reader stalled, or a request outlasted the drain",
        };
        tokio::select! {
            biased;
            () = node.stop() => {}
            signal = self.signals.second() => {
                warn!(target: "trapline", %signal, "a second signal cuts the stop short");
                why = "a second signal came";
                node.stop_within(FORCED_STOP_TIMEOUT).await;
            }
        }
        info!(target: "trapline", "stopped");
        match *Stop::of(core(node)).exit_status.lock() {
            None | Some(0) if node.stop_was_cut_short() => outcome.and(Err(Failure::new(format!(
                "the stop was cut short, since {why}; the log's warnings say what was lost"
            )))),
            Some(status) => Err(Failure::halted(status)),
            None => outcome,
        }
    }

    /// Waits until the log is written. If it can't be, only the exit status can say so.
    pub(super) async fn finish(
        &self,
        logger: &Logger,
        outcome: Result<(), Failure>,
    ) -> Result<(), Failure> {
        let outcome = outcome.map_err(|failure| failure.log_to(logger));
        let time_is_up = async {
            let deadline = async {
                match self.deadline.get() {
                    Some(&deadline) => sleep_until(deadline).await,
                    None => future::pending().await,
                }
            };
            tokio::select! {
                () = deadline => {}
                _ = self.signals.second() => {}
            }
            sleep(FORCED_FLUSH_TIMEOUT).await;
        };
        let is_written = tokio::select! {
            is_written = logger.flush() => is_written,
            () = time_is_up => false,
        };
        if is_written { outcome } else { Err(Failure::log_stalled(outcome.err())) }
    }
}
