//! Giving a program the command line.

use std::error::Error;
use std::fmt;
use std::marker::PhantomData;
use std::process::ExitCode;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;

use crate::cli::{self, OwnCommands, OwnFlags};
use crate::config::Section;
use crate::{Node, NodeBuilder, Supervisor};

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// One of the things that `start` does before it reports the node ready. It may give a tree to start.
pub(crate) type StartHook =
    Box<dyn FnOnce(Node) -> BoxFuture<'static, Outcome<Option<Supervisor>>> + Send>;

/// All that a program has told its [`App`].
#[derive(Default)]
pub(crate) struct Program {
    /// Whether it is the binary `trapline`.
    pub(crate) is_stock: bool,
    pub(crate) version: Option<&'static str>,
    pub(crate) about: Option<&'static str>,
    pub(crate) defaults: NodeBuilder,
    pub(crate) sections: Vec<Section>,
    pub(crate) flags: Vec<OwnFlags>,
    pub(crate) commands: Vec<OwnCommands>,
    pub(crate) on_start: Vec<StartHook>,
}

/// The stock binary's `main`, which also has the command `demo` and the entity type `counter`.
pub fn stock_main() -> ExitCode {
    cli::main(Program { is_stock: true, ..Program::default() })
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

/// A program with Trapline's command line, its own settings `S`, and processes that start with its
/// node.
///
/// ```no_run
/// use trapline::{App, Child, Process, Supervisor};
///
/// #[derive(Clone, serde::Deserialize)]
/// struct Greeter {
///     greeting: String, // under [greeter] in the config file, or TRAPLINE_GREETER_GREETING
/// }
///
/// #[trapline::process]
/// async fn greet(p: Process<String>, greeting: String) {
///     loop {
///         println!("{greeting}, {}", p.receive().await);
///     }
/// }
///
/// fn main() -> std::process::ExitCode {
///     App::new()
///         .version(env!("CARGO_PKG_VERSION"))
///         .about("Greets whoever writes")
///         .settings::<Greeter>("greeter")
///         .supervisor_with(async |_node, settings| {
///             let child = Child::process(move || greet(settings.greeting.clone()));
///             Ok(Supervisor::one_for_one().child(child.register("greeter")))
///         })
///         .main()
/// }
/// ```
#[must_use = "an app does nothing until its `main` is called"]
pub struct App<S = ()> {
    pub(crate) program: Program,
    settings: PhantomData<fn() -> S>,
}

impl App {
    /// Trapline's command line, with nothing of the program's own yet.
    pub fn new() -> Self {
        Self { program: Program::default(), settings: PhantomData }
    }
}

impl Default for App {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Clone + Send + 'static> App<S> {
    /// Has `--version` print the program's file name and this, instead of Trapline's version. It is
    /// the node's [version](NodeBuilder::version) too.
    pub fn version(mut self, version: &'static str) -> Self {
        self.program.version = Some(version);
        self.program.defaults = self.program.defaults.version(version);
        self
    }

    /// Sets the description at the top of the help.
    pub fn about(mut self, about: &'static str) -> Self {
        self.program.about = Some(about);
        self
    }

    /// Sets the program's own defaults, which the config file, variables and flags override.
    ///
    /// They hold for `start` and `run`. The commands that talk to a node take the cookie and the
    /// addresses from them.
    pub fn configure(mut self, defaults: impl FnOnce(NodeBuilder) -> NodeBuilder) -> Self {
        self.program.defaults = defaults(self.program.defaults);
        self
    }

    /// Reads a `T` from the table `[section]` of the config file, and from variables such as
    /// `TRAPLINE_SECTION_KEY`. A missing, bad or unknown key stops the command, and is named.
    ///
    /// The hooks and commands that are added after this are given the `T`, and it is
    /// [provided](Node::provide) on the node. Call this again for a further section.
    pub fn settings<T>(mut self, section: &'static str) -> App<T>
    where
        T: DeserializeOwned + Clone + Send + Sync + 'static,
    {
        self.program.sections.push(Section::new::<T>(section));
        App { program: self.program, settings: PhantomData }
    }

    /// Gives `start` and `run` the flags of `F`, which is then [provided](Node::provide) on the node.
    /// One whose field has the name of a key in the [settings](Self::settings) overrides that key.
    pub fn flags<F: clap::Args + Clone + Send + Sync + 'static>(mut self) -> Self {
        self.program.flags.push(OwnFlags::new::<F>());
        self
    }

    /// Adds the commands of `C`, which `run` carries out. An error is printed, and exits with 1.
    ///
    /// Each takes `--config` and `--cookie-file`. `run` gets the settings, and a builder that it may
    /// start in order to reach the cluster. That has the config's cookie, TLS and seeds, with a name
    /// and ports of its own, so it can run beside the service.
    pub fn commands<C, F, Fut>(mut self, run: F) -> Self
    where
        C: clap::Subcommand,
        F: FnOnce(C, S, NodeBuilder) -> Fut + Send + 'static,
        Fut: Future<Output = Result<(), Box<dyn Error + Send + Sync>>>,
    {
        self.program.commands.push(OwnCommands::new(run));
        self
    }

    /// Has the `start` command run `hook` once the node is up, and before it is reported ready.
    /// An error or a panic stops the node and fails the command.
    ///
    /// Hooks run one after another, as tasks on the node's tokio runtime. No other command runs
    /// them, so `run` can do a one-off job beside a live service. If they share a config, give
    /// the job a name and a port of its own: `--name job@host:0`, and `--listen host:0` too if the
    /// config sets `listen`.
    pub fn on_start<F, Fut>(self, hook: F) -> Self
    where
        F: FnOnce(Node) -> Fut + Send + 'static,
        Fut: Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        self.on_start_with(|node, _| hook(node))
    }

    /// Like [`on_start`](Self::on_start), for a hook that needs the [settings](Self::settings).
    pub fn on_start_with<F, Fut>(self, hook: F) -> Self
    where
        F: FnOnce(Node, S) -> Fut + Send + 'static,
        Fut: Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        self.add_hook(|node, settings| hook(node, settings).map_ok(|()| None))
    }

    /// Has the `start` command start a supervision tree, in its turn among the
    /// [hooks](Self::on_start). If the tree fails to start, or later gives up, the node stops and the
    /// command fails, so that a service manager can start it again.
    pub fn supervisor(self, tree: Supervisor) -> Self {
        self.supervisor_with(|_, _| async { Ok(tree) })
    }

    /// Like [`supervisor`](Self::supervisor), for a tree that `build` makes from the running node and
    /// the [settings](Self::settings). An error or a panic stops the node and fails the command.
    pub fn supervisor_with<F, Fut>(self, build: F) -> Self
    where
        F: FnOnce(Node, S) -> Fut + Send + 'static,
        Fut: Future<Output = Result<Supervisor, Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        self.add_hook(|node, settings| build(node, settings).map_ok(Some))
    }

    fn add_hook<Fut>(mut self, hook: impl FnOnce(Node, S) -> Fut + Send + 'static) -> Self
    where
        Fut: Future<Output = Outcome<Option<Supervisor>>> + Send + 'static,
    {
        self.program.on_start.push(Box::new(|node| {
            Box::pin(async move {
                let settings = node.provided()?;
                hook(node, settings).await
            })
        }));
        self
    }

    /// Carries out the command in the program's arguments, and gives the status to exit with.
    ///
    /// `start` and `run` install signal handlers, a panic hook, and a logger unless the program
    /// has one. `start --detach` runs the program again, so whatever comes before this call must
    /// bear repeating.
    ///
    /// Call it from a plain `fn main`. Inside a tokio runtime, as under `#[tokio::main]`, it prints
    /// an error and fails.
    #[must_use = "return this from `main`"]
    pub fn main(self) -> ExitCode {
        cli::main(self.program)
    }
}

impl<S> fmt::Debug for App<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App").finish_non_exhaustive()
    }
}
