//! Starting and stopping `init`, and the calls that start the services after it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use trapline_builtins::blocking;
use trapline_runtime::internal::beam::{Stop, core};
use trapline_runtime::{Dest, Node, Reason};
use trapline_term::{Atom, Binary, Term, atom, atom_from_literal, atoms};

use super::{Applier, Emulator, Service, global, io, signals};
use crate::loader::Loader;
use crate::vm::{Beam, spawn_task};

/// Unlike `erl`, a node that boots beside a program has its own `user`, log handler and distribution.
const FLAGS: &str = "-progname trapline -boot no_dot_erlang -noshell -nouser -kernel \
    start_distribution false error_logger silent standard_io_encoding unicode";

/// Runs the node as `erl`. This ends when the boot script has, or the node.
pub(crate) async fn boot(beam: Arc<Beam>, node: Node, emulator: Emulator) {
    let arguments = emulator.arguments.iter().map(|it| it.as_encoded_bytes().to_vec()).collect();
    let _ = beam.kernel().emulator.set(emulator);
    for service in Service::ALL {
        beam.kernel().startup(service).has_begun.store(true, Relaxed);
        beam.release(service);
    }
    beam.code.hand_to_server();
    signals::install(&beam, &node);
    let _ = run_init(&beam, &node, arguments).await;
}

/// Starts a service beside a program.
pub(super) async fn start(mut applier: Applier, service: Service) -> Result<(), Reason> {
    let (beam, node) = (Arc::clone(&applier.beam), applier.node.clone());
    if service == Service::Kernel {
        // Processes are told apart by their leaders' ages, and `user` is none of the kernel's.
        io::user(&beam, &node);
        let files = Arc::clone(&beam);
        run_init(&beam, &node, blocking(move || arguments(&files)).await?).await?;
    } else {
        beam.kernel().startup(Service::Kernel).is_up.wait().await;
    }
    applier.group_leader = beam.kernel().init.get().copied();
    for (module, function, args) in calls(service) {
        let (module, function) = (atom_from_literal(module), atom_from_literal(function));
        let result = applier.call(module, function, args.parse().map_err(Reason::error)?).await?;
        if result.as_tuple().is_some_and(|it| it.first().is_some_and(|tag| *tag == atoms::ERROR)) {
            return Err(result.into());
        }
    }
    match service {
        Service::Kernel => {
            beam.code.hand_to_server();
            let loader = Loader::new(Arc::clone(&beam), node);
            let modules = beam.code.all_loaded().into_iter();
            modules.filter(|it| !it.file.as_ref().is_nil()).for_each(|it| loader.tell_server(it));
        }
        Service::Global => global::synchronise(&applier).await,
        Service::Elixir | Service::ElixirLogger => {}
    }
    Ok(())
}

/// Each call's module and function, and the text of its arguments.
fn calls(service: Service) -> Vec<(&'static str, &'static str, String)> {
    let server = |name: &str, module: &str| {
        let child = format!("#{{id => {name}, start => {{{module}, start_link, []}}}}");
        ("supervisor", "start_child", format!("[kernel_sup, {child}]"))
    };
    let application = |name| ("application", "ensure_all_started", format!("[{name}]"));
    let handler = "[default, trapline_logger,
        #{formatter => {logger_formatter, #{single_line => true, template => [msg]}}}]";
    match service {
        Service::Kernel => vec![
            ("code", "del_path", r#"["."]"#.into()),
            ("logger", "add_handler", handler.into()),
            server("rex", "rpc"),
        ],
        Service::Global => {
            vec![server("global_name_server", "global"), server("global_group", "global_group")]
        }
        Service::Elixir => vec![application("elixir")],
        Service::ElixirLogger => vec![application("logger")],
    }
}

/// The command line for a boot beside a program. This looks at files.
fn arguments(beam: &Beam) -> Result<Vec<Vec<u8>>, Reason> {
    let path = &beam.code.path;
    let root = path.root().filter(|root| root.join("bin/no_dot_erlang.boot").is_file());
    let root = root.ok_or_else(|| Reason::error("OTP's root has no bin/no_dot_erlang.boot"))?;
    // `-pa` puts each of its folders in front of the one before.
    let flags: [(&str, Vec<PathBuf>); _] = [
        ("-root", vec![root.to_owned()]),
        ("-bindir", vec![path.programs().unwrap_or_else(|| root.join("bin"))]),
        ("-home", std::env::home_dir().into_iter().collect()),
        ("-pa", path.own.iter().rev().flat_map(std::path::absolute).collect()),
        ("-pz", path.elixir().to_vec()),
    ];
    let flags = flags.into_iter().filter(|(_, values)| !values.is_empty());
    let words = flags.flat_map(|(flag, values)| std::iter::once(flag.into()).chain(values));
    let words = words.chain(FLAGS.split(' ').map(PathBuf::from));
    Ok(words.map(|word| word.into_os_string().into_encoded_bytes()).collect())
}

/// Starts `init`, and waits until it has run the boot script.
async fn run_init(beam: &Arc<Beam>, node: &Node, arguments: Vec<Vec<u8>>) -> Result<(), Reason> {
    let arguments = Term::list(arguments.into_iter().map(|it| Binary::from(it).into()));
    let mailbox = node.mailbox::<Term>();
    let args = Term::list([arguments]);
    let process = Applier::new(beam, node).process(atom!("init"), atom!("boot"), args, |init| {
        let _ = beam.kernel().init.set(init.pid());
        init.pcb.set_group_leader(Some(Arc::new(init.pid())));
    });
    let (init, _) = mailbox.spawn_monitor(process, |down| down.reason.into());
    let own = Term::from(mailbox.pid());
    let request = Term::tuple([atom!("notify_when_started").into(), own.clone()]);
    init.send(Term::tuple([own, request])).await;
    loop {
        let message = mailbox.receive().await.or(Err(Reason::SHUTDOWN))?;
        match message.to::<(Atom, Atom)>().map(|(from, what)| (from.as_str(), what.as_str())) {
            Ok(("init", "started")) => return Ok(()),
            Ok(("init", "ok")) => {}
            _ => return Err(message.into()),
        }
    }
}

/// Stops the node in order. `status` is an exit status, or a string that says what has gone wrong.
pub(crate) fn stop_node(beam: &Beam, node: &Node, status: Term) {
    // The system keeps only a status's low byte.
    let code = status.as_int().map_or(1, |code| code as u8);
    Stop::of(core(node)).exit_status.lock().get_or_insert(code);
    let _ = beam.kernel().stop_status.set(status);
    let stopping = node.clone();
    spawn_task(node, async move { stopping.stop().await });
}

/// Has `init` stop the applications and the kernel. It then exits, and doesn't halt the node.
pub(crate) async fn stop(beam: Arc<Beam>, node: Node) {
    let (kernel, startup) = (beam.kernel(), beam.kernel().startup(Service::Kernel));
    if !startup.has_begun.load(Relaxed) {
        return;
    }
    startup.is_up.wait().await;
    let Some(&init) = kernel.init.get() else { return };
    let status = kernel.stop_status.get_or_init(|| 0.into()).clone();
    let stop = |how| Term::tuple([atom!("stop").into(), how]);
    let mailbox = node.local_mailbox();
    mailbox.monitor(Dest::Pid(init), drop).await;
    node.addr(init).send(stop(stop(status))).await;
    let _ = mailbox.receive().await;
}
