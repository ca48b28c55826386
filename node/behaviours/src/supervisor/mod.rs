//! Supervisors: processes that start others, and restart them when they exit.

mod bridge;
mod child;
mod children;
mod handle;
mod pacing;
mod process;
mod protocol;
pub(crate) mod started;
mod starting;
mod stopping;

use std::time::Duration;

use trapline_runtime::{Node, Process};

use self::child::Spec;
pub use self::child::{Child, Restart, Shutdown};
pub use self::handle::SupervisorHandle;
use self::pacing::{Backoff, Intensity};
use self::process::Supervising;
pub use self::protocol::{ChildInfo, ChildStatus, SupervisorError, ToSupervisor};
use crate::Server;

/// The plan of a supervisor: its children, and how it restarts them.
///
/// ```
/// use std::time::Duration;
/// use trapline::{Child, Process, Restart, Supervisor};
///
/// #[trapline::process]
/// async fn printer(p: Process<String>) {
///     loop {
///         println!("{}", p.receive().await);
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let node = trapline::NodeBuilder::new().start().await?;
/// let tree = Supervisor::one_for_one()
///     .intensity(10, Duration::from_secs(60))
///     .child(Child::process(printer).register("printer"))
///     .child(Child::supervisor(Supervisor::dynamic()).register("jobs"))
///     .start(&node)
///     .await?;
/// assert_eq!(tree.children().await?.len(), 2);
/// # Ok(())
/// # }
/// ```
///
/// Children start in the order they were added, and stop in the reverse. A panic is a crash like
/// any other. When its node stops, a tree is shut down before all other processes.
#[derive(Debug, Clone)]
#[must_use = "a supervisor does nothing until it is started"]
pub struct Supervisor {
    strategy: Strategy,
    /// `None` if it never gives up.
    intensity: Option<Intensity>,
    backoff: Option<Backoff>,
    children: Vec<Spec>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Strategy {
    OneForOne,
    OneForAll,
    RestForOne,
    Dynamic,
}

impl Supervisor {
    /// Restarts only the child that exited.
    pub fn one_for_one() -> Self {
        Self::new(Strategy::OneForOne)
    }

    /// Stops all the other children too, and restarts them all.
    pub fn one_for_all() -> Self {
        Self::new(Strategy::OneForAll)
    }

    /// Stops the children after the one that exited, and restarts them with it.
    pub fn rest_for_one() -> Self {
        Self::new(Strategy::RestForOne)
    }

    /// For many children that come and go, through [`SupervisorHandle::start_child`]. Each restarts
    /// alone, one that isn't restarted is forgotten, and all are stopped at the same time.
    pub fn dynamic() -> Self {
        Self::new(Strategy::Dynamic)
    }

    fn new(strategy: Strategy) -> Self {
        let intensity = Some(Intensity::new(3, Duration::from_secs(5)));
        Self { strategy, intensity, backoff: None, children: Vec::new() }
    }

    /// Gives up when there are more than `restarts` within `period`: the supervisor stops its
    /// children and exits with `shutdown`. The default is 3 in 5 seconds. A restart that fails
    /// counts, and is tried again.
    pub fn intensity(mut self, restarts: usize, period: Duration) -> Self {
        self.intensity = Some(Intensity::new(restarts, period));
        self
    }

    /// Waits before a restart: `first`, and twice as long each time up to `longest`. A child that
    /// has run for `longest` starts over at `first`, and 1 ms follows a `first` of zero. By
    /// default there is no wait.
    ///
    /// The [intensity](Self::intensity) holds as well. To outlast any failure, use
    /// [`retry_forever`](Self::retry_forever).
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.backoff = Some(Backoff { first, longest });
        self
    }

    /// Never gives up: has no [intensity](Self::intensity), and this [back-off](Self::backoff).
    ///
    /// That holds for restarts. A child that fails its first start still fails the supervisor's.
    pub fn retry_forever(mut self, first: Duration, longest: Duration) -> Self {
        self.intensity = None;
        self.backoff(first, longest)
    }

    /// Adds a child, which starts after those before it.
    pub fn child<M>(mut self, child: Child<M>) -> Self {
        self.children.push(child.spec);
        self
    }

    /// Starts the supervisor as the root of a tree, and returns when all its children have started.
    /// If one fails to, those before it are stopped again.
    ///
    /// The tree runs until it gives up or is stopped, even if the handle is dropped.
    pub async fn start(self, node: &Node) -> Result<SupervisorHandle, SupervisorError> {
        SupervisorHandle::start(self, node).await
    }

    /// Runs the supervisor in the process `p`. This is how to start one with a link, with a name, or
    /// on another node.
    pub async fn run(self, p: Process<ToSupervisor>) {
        let p = started::supervise_in(p);
        Supervising::new(self).serve(p).await;
    }
}
