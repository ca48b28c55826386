//! The commands and their flags, as `api/command-line.txt` promises them.

use clap::{Arg, Command};

use crate::app::Program;

#[test]
fn the_listing_of_the_command_line_is_current() {
    let stock = Program { is_stock: true, ..Program::default() };
    let mut program = super::args::parser(&stock).unwrap().disable_help_subcommand(true);
    program.build();
    let mut commands: Vec<_> = program.get_subcommands().map(lines).collect();
    commands.sort();
    crate::api_listing::check(
        "command-line.txt",
        &[lines(&program), commands.join("\n")].join("\n"),
    );
}

/// What a command requires is in its own line, since requiring more breaks its users.
fn lines(command: &Command) -> String {
    let name = command.get_name();
    let shown = || command.get_arguments().filter(|arg| !arg.is_hide_set());
    let required = shown().filter(|arg| arg.is_required_set());
    let required: String = required.map(|arg| format!(" {arg}")).collect();
    let mut lines: Vec<_> =
        shown().flat_map(forms).map(|form| format!("    {name} {form}\n")).collect();
    lines.sort();
    format!("{name}{required}\n{}", lines.concat())
}

fn forms(arg: &Arg) -> Vec<String> {
    let form = match arg.get_index() {
        Some(place) => format!("({place}) {arg}"),
        None => arg.to_string(),
    };
    let mut forms = Vec::from_iter(arg.get_short().map(|short| format!("-{short} for {form}")));
    if arg.get_action().takes_values() {
        let choices = arg.get_possible_values().into_iter();
        forms.extend(choices.map(|choice| format!("{form} takes {}", choice.get_name())));
        let defaults = arg.get_default_values().iter();
        forms.extend(defaults.map(|value| format!("{form} is {} by default", value.display())));
    }
    if !arg.is_positional() && matches!(arg.get_action(), clap::ArgAction::Append) {
        forms.push(format!("{form} can be repeated"));
    }
    forms.push(form);
    forms
}
