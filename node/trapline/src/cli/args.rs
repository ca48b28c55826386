//! The commands and their flags. The doc comments here are the help text.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, FromArgMatches, Subcommand};
use tracing::Level;

use super::{Failure, own, syntax};
use crate::app::Program;
use crate::config::layer::misspelt_variables;
use crate::config::{ConfigError, Layer, Layers, Overrides, Sections, UnknownVariable};
use crate::logging::{self, Logger};
use crate::{NodeBuilder, Term, cookie};

const ABOUT: &str = "Runs and operates the nodes of a Trapline cluster";
const HELP_FOOTER: &str = "\
NODE is a node's name, or any host:port that reaches it. ARG, TERM and results are in Erlang's
term syntax. Exit status: 0 done, 1 failed, 2 wrong usage.";

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Count words on three daemons, and kill one of them midway
    Demo {
        /// The files to count [default: a made-up text]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        /// How many of the commonest words to print
        #[arg(long, value_name = "N", default_value_t = 10)]
        top: usize,
        /// Print every word's count and nothing else, as `sort | uniq -c` does
        #[arg(long, conflicts_with = "top")]
        all: bool,
    },
    /// Run a node until SIGTERM, SIGINT, SIGHUP or `stop`
    Start {
        #[command(flatten)]
        node: NodeFlags,
        /// Run it in the background, and print its name once it is ready
        #[arg(long)]
        detach: bool,
        /// Marks the background half of `--detach`. clap suggests even hidden flags for a typo, so
        /// its name is like no other.
        #[arg(long, hide = true)]
        i_am_the_daemon: bool,
    },
    /// Start a node, apply a function in a process, and exit when it returns
    Run {
        #[command(flatten)]
        node: NodeFlags,
        #[command(flatten)]
        function: FunctionCall,
    },
    /// Run a command with Trapline in the place of OTP's emulator: exec mix test
    Exec {
        /// Any program that starts erl, such as mix, iex, escript or a release's script
        #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Run as OTP's erl does, with its flags
    #[command(disable_help_flag = true)]
    Erl {
        #[arg(value_name = "FLAG", allow_hyphen_values = true, trailing_var_arg = true)]
        flags: Vec<OsString>,
    },
    /// Start a process on a node, and print its pid
    Spawn {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        function: FunctionCall,
        /// Register the process under this name
        #[arg(long, value_name = "NAME")]
        register: Option<String>,
    },
    /// Apply a function on a node, and print its result
    Call {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        function: FunctionCall,
    },
    /// Send a message from a node
    Send {
        #[command(flatten)]
        target: Target,
        /// A name, {Name,Node}, a pid as `spawn` printed it, or an entity: {via,trapline,{Type,Key}}
        dest: String,
        #[command(flatten)]
        message: Message,
    },
    /// Make a server call from a node, and print the answer
    Ask {
        #[command(flatten)]
        target: Target,
        /// A name, {Name,Node}, a pid as `spawn` printed it, or an entity: {via,trapline,{Type,Key}}
        dest: String,
        /// The request, in Erlang's term syntax
        term: String,
        /// How long to wait for the answer
        #[arg(long, default_value = "5s", value_parser = humantime::parse_duration)]
        timeout: std::time::Duration,
    },
    /// Load .beam files into a running node, and print their modules
    Load {
        #[command(flatten)]
        target: Target,
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// Kill the processes that still run a module's old version, rather than fail
        #[arg(long)]
        purge: bool,
    },
    /// List the instructions that a .beam file is translated to
    Disasm { file: PathBuf },
    /// Show a node's peers and counters
    Status {
        #[command(flatten)]
        target: Target,
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// List a node's processes, and what each waits for
    Ps(super::ps::Ps),
    /// Watch a node's schedulers, peers and busiest processes
    Top(super::top::Top),
    /// Show each entity type's shards, owners and counts across the cluster
    Entities(super::entities::Entities),
    /// Stop a node in order, and wait until it has stopped
    Stop {
        #[command(flatten)]
        target: Target,
    },
    /// Write a commented config, a cookie and certificates for TLS
    Init(super::init::Init),
    /// Print a shell's script for completing these commands
    Completions { shell: clap_complete::Shell },
    /// One of the program's own.
    #[command(skip)]
    Own(ArgMatches),
}

#[derive(Debug, Default, Args)]
pub(super) struct ConfigFlags {
    /// The TOML config, which TRAPLINE_* variables and flags override [env: TRAPLINE_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The file with the cookie [default: TRAPLINE_COOKIE, or ~/.trapline/cookie]
    #[arg(long, value_name = "FILE")]
    cookie_file: Option<String>,
}

#[derive(Debug, Args)]
pub(super) struct NodeFlags {
    /// The node's name: name@host or name@host:port, where port 0 takes any free port
    #[arg(long)]
    name: Option<String>,
    /// The host:port to listen on [default: the one in the name]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Nodes to stay connected to, along with all their peers: a@host,b@host or dns:host
    #[arg(long, value_name = "NAMES")]
    seeds: Option<String>,
    /// What the node is for, in words of the program's choice: web,carts
    #[arg(long, value_name = "ROLES")]
    roles: Option<String>,
    /// Where entities are kept: sqlite:PATH or postgres://USER@HOST/DATABASE
    #[arg(long, value_name = "STORE")]
    store: Option<String>,
    /// Also connect to Erlang and Elixir nodes, over Erlang's distribution protocol
    #[arg(long)]
    erlang: bool,
    /// The host:port to serve Prometheus metrics on [default: none]
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    /// How many processes can run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    schedulers: Option<String>,
    /// A folder to load .beam files from; give it once for each
    #[arg(long, value_name = "DIR")]
    path: Vec<PathBuf>,
    /// The OTP installation whose libraries bytecode uses [default: that of erl on PATH]
    #[arg(long, value_name = "DIR")]
    otp_root: Option<String>,
    #[command(flatten)]
    pub(super) config: ConfigFlags,
    /// What to log: off, error, warn, info, debug or trace, or a list such as warn,my_app=debug
    #[arg(long, value_name = "LEVELS")]
    log: Option<String>,
    /// How to log: text or json [default: text]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<String>,
    /// Append logs to this file instead of stderr
    #[arg(long, value_name = "FILE")]
    log_file: Option<String>,
    /// All of the command's arguments, for the program's own flags among them.
    #[arg(skip)]
    matches: ArgMatches,
}

#[derive(Debug, Args)]
pub(super) struct Target {
    /// A node's name, or any host:port that reaches it
    pub(super) node: String,
    #[command(flatten)]
    pub(super) config: ConfigFlags,
}

#[derive(Debug, Args)]
pub(super) struct FunctionCall {
    /// The function, such as erlang:node
    #[arg(value_name = "MOD:FUN")]
    pub(super) function: String,
    /// Its arguments, each a term in Erlang's syntax
    #[arg(value_name = "ARG")]
    pub(super) args: Vec<String>,
}

#[derive(Debug, Args)]
pub(super) struct Message {
    /// The message, in Erlang's term syntax
    #[arg(required_unless_present = "etf")]
    pub(super) term: Option<String>,
    /// Send this file instead, undecoded, as a term in the external format
    #[arg(long, value_name = "FILE", conflicts_with = "term")]
    pub(super) etf: Option<PathBuf>,
}

/// Parses the program's arguments.
///
/// clap takes `-1_000` and `-16#FF` for flags, and its way to allow that would also swallow real
/// flags after the first term. A leading space hides the minus, and means nothing in a term.
pub(super) fn parse(
    args: impl IntoIterator<Item = OsString>,
    app: &Program,
) -> Result<Command, clap::Error> {
    let mut args: Vec<_> = args.into_iter().collect();
    if args
        .get(1)
        .is_some_and(|name| ["run", "spawn", "call", "send", "ask"].iter().any(|c| name == c))
    {
        for arg in &mut args {
            if let [b'-', b'0'..=b'9' | b'$', ..] = arg.as_encoded_bytes() {
                *arg = format!(" {}", arg.display()).into();
            }
        }
    }
    let mut parser = parser(app)?;
    if let Some(version) = app.version {
        parser = parser.version(version).display_name(program(args.first()));
    }
    let matches = parser.try_get_matches_from(args)?;
    let (name, flags) = matches.subcommand().expect("the parser requires a command");
    if app.commands.iter().any(|own| own.has(name)) {
        return Ok(Command::Own(matches));
    }
    let mut command = Command::from_arg_matches(&matches)?;
    if let Command::Start { node, .. } | Command::Run { node, .. } = &mut command {
        node.matches = flags.clone();
    }
    Ok(command)
}

/// The commands and flags that this program has.
pub(super) fn parser(app: &Program) -> Result<clap::Command, clap::Error> {
    let all = Command::augment_subcommands(clap::Command::default());
    let offered = all.get_subcommands().filter(|it| app.is_stock || it.get_name() != "demo");
    let parser = clap::Command::new("trapline")
        .version(env!("CARGO_PKG_VERSION"))
        .about(app.about.unwrap_or(ABOUT))
        .after_help(HELP_FOOTER)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(offered.cloned());
    own::add_to(parser, app)
}

/// The name that the program was run by, from its first argument.
pub(super) fn program(path: Option<&OsString>) -> String {
    let name = path.and_then(|path| Path::new(path).file_name());
    name.map_or_else(|| "trapline".to_owned(), |name| name.to_string_lossy().into_owned())
}

impl ConfigFlags {
    pub(super) fn path(&self) -> Option<PathBuf> {
        let variable = std::env::var_os("TRAPLINE_CONFIG").filter(|path| !path.is_empty());
        self.config.clone().or(variable.map(PathBuf::from))
    }

    /// The settings for talking to a node, which may be any program's.
    pub(super) fn load(&self, defaults: &NodeBuilder) -> Result<NodeBuilder, Failure> {
        Ok(self.load_node(&[], defaults, Sections::Any)?.0)
    }

    /// The node's settings and the program's. `flags` and `own_flags` override their keys.
    pub(super) fn load_all(
        &self,
        flags: &[(&str, Option<&str>)],
        own_flags: &Overrides,
        app: &Program,
    ) -> Result<Loaded, Failure> {
        let sections = Sections::only(&app.sections)?;
        let (builder, log, layers) = self.load_node(flags, &app.defaults, sections)?;
        // A program without a section has these for its settings.
        let builder = builder.provide(());
        let mut unknown = misspelt_variables(&app.sections);
        for section in &app.sections {
            unknown.extend(section.provide(&layers, own_flags, &builder.provided)?);
        }
        Ok(Loaded { builder, log, unknown })
    }

    /// Applies the file, the variables and then the flags, `others` among them.
    fn load_node(
        &self,
        others: &[(&str, Option<&str>)],
        defaults: &NodeBuilder,
        sections: Sections<'_>,
    ) -> Result<(NodeBuilder, logging::Options, Layers), Failure> {
        let read = |layers: Layers, node| -> Result<_, ConfigError> {
            Ok((layers.apply(node)?, logging::Options::from_config(&layers)?, layers))
        };
        let flags =
            Layer::flags(&[others, &[("cookie_file", self.cookie_file.as_deref())]].concat());
        // A bad flag has an exit status of its own, so the flags are first read alone.
        let _ = read(Layers(vec![flags.clone()]), NodeBuilder::new()).map_err(Failure::usage)?;

        let file = self.path().map(|path| Layer::file(&path, sections)).transpose()?;
        let layers = Layers(vec![file.unwrap_or_default(), Layer::variables()?, flags]);
        let (mut node, log, layers) = read(layers, defaults.clone())?;
        if cookie::is_in_environment() && self.cookie_file.is_none() {
            node.cookie = cookie::Source::Default;
        }
        Ok((node, log, layers))
    }
}

/// The whole config of a command that runs the program's code.
pub(super) struct Loaded {
    /// It provides the program's settings and flags.
    pub(super) builder: NodeBuilder,
    pub(super) log: logging::Options,
    pub(super) unknown: Vec<UnknownVariable>,
}

impl Loaded {
    /// Installs the logger, and logs what was amiss in the config.
    pub(super) fn begin(self, default_level: Level) -> Result<(NodeBuilder, Logger), Failure> {
        let logger = logging::install(self.log, default_level)?;
        self.unknown.iter().for_each(UnknownVariable::warn);
        Ok((self.builder, logger))
    }
}

impl NodeFlags {
    pub(super) fn load(&self, app: &Program) -> Result<Loaded, Failure> {
        let flags = [
            ("name", self.name.as_deref()),
            ("listen", self.listen.as_deref()),
            ("seeds", self.seeds.as_deref()),
            ("roles", self.roles.as_deref()),
            ("store", self.store.as_deref()),
            ("erlang", self.erlang.then_some("true")),
            ("metrics", self.metrics.as_deref()),
            ("schedulers", self.schedulers.as_deref()),
            ("otp_root", self.otp_root.as_deref()),
            ("log", self.log.as_deref()),
            ("log_format", self.log_format.as_deref()),
            ("log_file", self.log_file.as_deref()),
        ];
        let own_flags = app.flags.iter().flat_map(|own| own.given(&self.matches)).collect();
        let mut loaded = self.config.load_all(&flags, &own_flags, app)?;
        for own in &app.flags {
            own.provide(&self.matches, &loaded.builder.provided).map_err(Failure::usage)?;
        }
        if !self.path.is_empty() {
            loaded.builder = loaded.builder.path(&self.path);
        }
        Ok(loaded)
    }
}

impl FunctionCall {
    /// The module, the function and the arguments.
    pub(super) fn parse(&self) -> Result<(&str, &str, Vec<Term>), Failure> {
        let (module, function) = syntax::function(&self.function)?;
        let args =
            self.args.iter().zip(1..).map(|(arg, n)| syntax::term(arg, &format!("argument {n}")));
        Ok((module, function, args.collect::<Result<_, _>>()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::App;

    fn parse_line(line: &str, app: &App) -> Result<Command, clap::Error> {
        parse(line.split(' ').map(OsString::from), &app.program)
    }

    fn printed(line: &str, app: &App) -> String {
        parse_line(line, app).unwrap_err().to_string()
    }

    #[test]
    fn a_typo_is_not_pointed_to_the_hidden_flag() {
        let complaint = |flag| printed(&format!("trapline start --{flag}"), &App::new());
        assert!(complaint("detache").contains("'--detach'"));
        for flag in ["detache", "detached", "daemon", "background"] {
            assert!(!complaint(flag).contains("i-am"), "{flag}");
        }
    }

    #[test]
    fn a_program_has_its_own_version_and_description() {
        let app = App::new().version("2.5").about("Sells things");
        assert_eq!(printed("bin/shop --version", &app), "shop 2.5\n");
        assert!(printed("bin/shop --help", &app).starts_with("Sells things\n"));
        assert!(printed("bin/shop --version", &App::new()).starts_with("trapline "));
    }

    #[test]
    fn a_flag_or_a_command_that_is_taken_is_refused_by_name() {
        #[derive(Clone, Args)]
        struct Listen {
            #[arg(long = "listen")]
            address: Option<String>,
        }
        #[derive(Clone, Args)]
        struct Operand {
            file: String,
        }
        #[derive(Subcommand)]
        enum Stop {
            Stop,
        }
        #[derive(Subcommand)]
        enum Import {
            Import {
                #[arg(long)]
                config: String,
            },
        }
        for (app, complaint) in [
            (App::new().flags::<Listen>(), "flag `address` of `start` clashes with `--listen`"),
            (App::new().flags::<Operand>(), "`file` is an operand"),
            (App::new().commands(async |_: Stop, (), _| Ok(())), "command `stop` is taken"),
            (App::new().commands(async |_: Import, (), _| Ok(())), "clashes with `--config`"),
        ] {
            let printed = printed("shop --help", &app);
            assert!(printed.contains(complaint), "{printed}");
        }
    }

    #[test]
    fn the_commands_are_well_formed() {
        parser(&Program { is_stock: true, ..Program::default() }).unwrap().debug_assert();
    }

    #[test]
    fn negative_numbers_are_terms_and_flags_may_follow_them() {
        let line = "trapline spawn a@h m:f -1 -1_000 -16#FF -2.5e-3 --register x";
        let command = parse_line(line, &App::new()).unwrap();
        let Command::Spawn { function, register, .. } = command else { panic!("{command:?}") };
        let (_, _, args) = function.parse().unwrap();
        assert_eq!(Term::list(args).to_string(), "[-1,-1000,-255,-0.0025]");
        assert_eq!(register.as_deref(), Some("x"));
    }
}
