//! `completions`: a shell's script for completing this program's commands and flags.

use clap_complete::Shell;

use super::{Failure, args, output};
use crate::app::Program;

pub(super) fn print(shell: Shell, app: &Program) -> Result<(), Failure> {
    let program = args::program(std::env::args_os().next().as_ref()).leak();
    let mut script = Vec::new();
    let mut commands = args::parser(app)?.name(&*program).mut_subcommands(without_hidden);
    clap_complete::generate(shell, &mut commands, &*program, &mut script);
    let script = String::from_utf8_lossy(&script);
    // For bash the library spells a hyphen in the program's name in two ways, which never match.
    output::verbatim(
        &script.replace(&program.replace('-', "__subcmd__"), &program.replace('-', "__")),
    )
}

/// Copies a command without its hidden flags, which clap's generators would offer too.
fn without_hidden(command: clap::Command) -> clap::Command {
    let shown = command.get_arguments().filter(|arg| !arg.is_hide_set()).cloned();
    let about = command.get_about().cloned().unwrap_or_default();
    let inner = command.get_subcommands().filter(|inner| !inner.is_hide_set()).cloned();
    let copy = clap::Command::new(&*command.get_name().to_owned().leak()).about(about);
    copy.args(shown).subcommands(inner.map(without_hidden))
}
