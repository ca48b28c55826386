//! A program's own flags and commands, with their types erased.

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Subcommand};
use futures_util::future::LocalBoxFuture;
use tracing::Level;
use trapline_runtime::internal::trapline::Provided;

use super::Failure;
use super::args::ConfigFlags;
use crate::NodeBuilder;
use crate::app::{Outcome, Program};
use crate::config::{Override, Overrides};

/// Flags for `start` and `run`.
pub(crate) struct OwnFlags {
    declare: fn(Command) -> Command,
    provide: fn(&ArgMatches, &Provided) -> Result<(), clap::Error>,
}

impl OwnFlags {
    pub(crate) fn new<F: Args + Clone + Send + Sync + 'static>() -> Self {
        Self {
            declare: F::augment_args,
            provide: |matches, to| F::from_arg_matches(matches).map(|flags| to.insert(flags)),
        }
    }

    /// The flags on a command of their own, since a type's doc comment would replace a command's.
    fn declared(&self) -> Command {
        (self.declare)(Command::default())
    }

    pub(super) fn provide(&self, matches: &ArgMatches, to: &Provided) -> Result<(), clap::Error> {
        (self.provide)(matches, to)
    }

    /// Those that the user has given. A flag's default must not override the config.
    pub(super) fn given(&self, matches: &ArgMatches) -> Overrides {
        let given = |flag: &Arg| {
            let id = flag.get_id().as_str();
            matches.value_source(id).filter(|source| *source != ValueSource::DefaultValue)?;
            let values = matches.get_raw(id)?.map(ToOwned::to_owned).collect();
            Some(Override { key: id.to_owned(), flag: spelling(flag), values })
        };
        self.declared().get_arguments().filter_map(given).collect()
    }
}

type Run = Box<dyn FnOnce(ArgMatches, NodeBuilder) -> LocalBoxFuture<'static, Outcome> + Send>;

/// Some commands, and the function that carries them out.
pub(crate) struct OwnCommands {
    declare: fn(Command) -> Command,
    has: fn(&str) -> bool,
    run: Run,
}

impl OwnCommands {
    pub(crate) fn new<C: Subcommand, S: Clone + 'static, Fut: Future<Output = Outcome>>(
        run: impl FnOnce(C, S, NodeBuilder) -> Fut + Send + 'static,
    ) -> Self {
        let run: Run = Box::new(|matches, builder| {
            Box::pin(async move {
                run(C::from_arg_matches(&matches)?, builder.provided.get()?, builder).await
            })
        });
        Self { declare: C::augment_subcommands, has: C::has_subcommand, run }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        (self.has)(name)
    }
}

/// Adds the program's flags and commands to Trapline's. clap would notice a clash between the two only
/// in a debug build.
pub(super) fn add_to(mut parser: Command, app: &Program) -> Result<Command, clap::Error> {
    for flags in app.flags.iter().map(OwnFlags::declared) {
        if let Some(operand) = flags.get_positionals().next() {
            let id = operand.get_id();
            return Err(mistake(format!("`{id}` is an operand; make it a flag with #[arg(long)]")));
        }
        for name in ["start", "run"] {
            let command = parser.find_subcommand(name).expect("every program has it");
            refuse_clash(name, &flags, command)?;
            parser = parser.mut_subcommand(name, |command| {
                command.args(flags.get_arguments()).groups(flags.get_groups())
            });
        }
    }
    let config = ConfigFlags::augment_args(Command::default());
    for commands in app.commands.iter().map(|own| (own.declare)(Command::default())) {
        for command in commands.get_subcommands() {
            let name = command.get_name();
            if parser.find_subcommand(name).is_some() {
                return Err(mistake(format!("command `{name}` is taken; give it another name")));
            }
            refuse_clash(name, command, &config)?;
            let config = config.get_arguments().map(|flag| flag.clone().global(true));
            parser = parser.subcommand(command.clone().args(config).display_order(0));
        }
    }
    Ok(parser)
}

fn refuse_clash(name: &str, own: &Command, ours: &Command) -> Result<(), clap::Error> {
    for flag in own.get_arguments() {
        let clashes = |other: &&Arg| {
            other.get_id() == flag.get_id()
                || flag.get_long().is_some() && other.get_long() == flag.get_long()
        };
        if let Some(other) = ours.get_arguments().find(clashes) {
            let (id, other) = (flag.get_id(), spelling(other));
            return Err(mistake(format!(
                "flag `{id}` of `{name}` clashes with `{other}`; rename it"
            )));
        }
    }
    Ok(())
}

fn mistake(what: String) -> clap::Error {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("this program's {what}\n"))
}

fn spelling(flag: &Arg) -> String {
    match (flag.get_long(), flag.get_short()) {
        (Some(long), _) => format!("--{long}"),
        (None, Some(short)) => format!("-{short}"),
        (None, None) => flag.get_id().to_string(),
    }
}

/// Carries out the program's own command in `matches`.
pub(super) async fn run(matches: &ArgMatches, app: Program) -> Result<(), Failure> {
    let (name, flags) = matches.subcommand().expect("the parser requires a command");
    let config = ConfigFlags::from_arg_matches(flags)?;
    let (builder, logger) = config.load_all(&[], &Overrides::new(), &app)?.begin(Level::WARN)?;
    let own = app.commands.into_iter().find(|own| own.has(name)).expect("it was parsed as one");
    let outcome = (own.run)(matches.clone(), builder.beside_service()).await;
    let outcome = outcome.map_err(|error| Failure::with_causes(&*error));
    if logger.flush().await { outcome } else { Err(Failure::log_stalled(outcome.err())) }
}
