//! Giving a program the command line.

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::process::ExitCode;

use crate::{Node, NodeBuilder, Supervisor, cli};

type Started = Result<(), Box<dyn Error + Send + Sync>>;
pub(crate) type StartHook =
    Box<dyn FnOnce(Node) -> Pin<Box<dyn Future<Output = Started> + Send>> + Send>;

/// One of the things that `start` does before it reports the node ready.
pub(crate) enum Startup {
    Hook(StartHook),
    Tree(Supervisor),
}

/// Runs Trapline's whole command line, with this program's [`process`](crate::process) functions
/// in it. This is [`App::main`] for a program that starts no processes of its own.
///
/// ```no_run
/// #[trapline::process(name = "shop:price")] // `shop call NODE shop:price 3` prints 21
/// async fn price(items: u64) -> u64 {
///     items * 7
/// }
///
/// fn main() -> std::process::ExitCode {
///     trapline::main()
/// }
/// ```
pub fn main() -> ExitCode {
    App::new().main()
}

/// A program with Trapline's command line, and processes that start with its node.
///
/// ```no_run
/// use trapline::{App, Process};
///
/// #[trapline::process]
/// async fn greeter(p: Process<String>) {
///     loop {
///         println!("hello, {}", p.receive().await);
///     }
/// }
///
/// fn main() -> std::process::ExitCode {
///     App::new()
///         .version(env!("CARGO_PKG_VERSION"))
///         .about("Greets whoever writes")
///         .configure(|node| node.name("greeter@127.0.0.1:7400"))
///         .on_start(|node| async move {
///             node.spawner().register("greeter").spawn(greeter())?;
///             Ok(())
///         })
///         .main()
/// }
/// ```
#[derive(Default)]
#[must_use = "an app does nothing until its `main` is called"]
pub struct App {
    pub(crate) version: Option<&'static str>,
    pub(crate) about: Option<&'static str>,
    pub(crate) defaults: NodeBuilder,
    pub(crate) on_start: Vec<Startup>,
}

impl App {
    /// The stock command line.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `--version` print the program's file name and this, instead of Trapline's version. It is
    /// the node's [version](NodeBuilder::version) too.
    pub fn version(mut self, version: &'static str) -> Self {
        self.version = Some(version);
        self.defaults = self.defaults.version(version);
        self
    }

    /// Sets the description at the top of the help.
    pub fn about(mut self, about: &'static str) -> Self {
        self.about = Some(about);
        self
    }

    /// Sets the program's own defaults, which the config file, variables and flags override.
    ///
    /// They hold for `start` and `run`. The commands that talk to a node take the cookie and the
    /// addresses from them.
    pub fn configure(mut self, defaults: impl FnOnce(NodeBuilder) -> NodeBuilder) -> Self {
        self.defaults = defaults(self.defaults);
        self
    }

    /// Has the `start` command run `hook` once the node is up, and before it is reported ready.
    /// An error or a panic stops the node and fails the command.
    ///
    /// Hooks run one after another, as tasks on the node's tokio runtime. No other command runs
    /// them, so `run` can do a one-off job beside a live service. If they share a config, give
    /// the job a name and a port of its own: `--name job@host:0`, and `--listen host:0` too if the
    /// config sets `listen`.
    pub fn on_start<F, Fut>(mut self, hook: F) -> Self
    where
        F: FnOnce(Node) -> Fut + Send + 'static,
        Fut: Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        self.on_start.push(Startup::Hook(Box::new(|node| Box::pin(hook(node)))));
        self
    }

    /// Has the `start` command start a supervision tree, in its turn among the
    /// [hooks](Self::on_start). If the tree fails to start, or later gives up, the node stops and the
    /// command fails, so that a service manager can start it again.
    pub fn supervisor(mut self, tree: Supervisor) -> Self {
        self.on_start.push(Startup::Tree(tree));
        self
    }

    /// Carries out the command in the program's arguments, and gives the status to exit with.
    ///
    /// `start` and `run` install signal handlers, a panic hook, and a logger unless the program
    /// has one. `start --detach` and `demo` run the program again, so whatever comes before this
    /// call must bear repeating.
    ///
    /// Call it from a plain `fn main`. Inside a tokio runtime, as under `#[tokio::main]`, it prints
    /// an error and fails.
    #[must_use = "return this from `main`"]
    pub fn main(self) -> ExitCode {
        cli::main(self)
    }
}

impl fmt::Debug for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App").finish_non_exhaustive()
    }
}
